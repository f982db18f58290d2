import os
from typing import Any

from datatool.cache.options import CacheOptions
from datatool.core.options import RunOptions, take
from datatool.images.options import ImageOptions
from datatool.images.recipe import Recipe
from datatool.samples.index import read_index
from datatool.shards.packing import PackOptions, open_packing
from datatool.shards.placement import ShardOptions
from datatool.splits import deal
from datatool.splits.file import read_splits
from datatool.splits.options import SplitOptions
from datatool.storage import Location, open_folder


def pack(
    index: Location, output: Location, *, splits: Location | None = None, **options: Any
) -> dict[str, Any]:
    """Write the samples of an index as the dataset `output`, and do only what changed.

    Without `splits`, the parts are those that `split` gives with no option.
    """
    images, shards, cache, run = take(options, ImageOptions, ShardOptions, CacheOptions, RunOptions)
    pack_options = PackOptions(Recipe.of(images), shards, cache, run)
    samples = read_index(open_folder(index))
    parts = deal(samples, SplitOptions()) if splits is None else read_splits(os.fspath(splits), samples)
    with open_packing(samples, os.fspath(output), pack_options) as packing:
        outcome = packing.build(parts)
        if not run.dry_run:
            packing.commit(outcome)
        return packing.report(outcome)
