from typing import Any

from datatool.core.options import take
from datatool.samples.index import read_index
from datatool.splits import balance, deal
from datatool.splits.file import splits_csv
from datatool.splits.options import SplitOptions
from datatool.storage import Location, open_folder, write_file


def split(index: Location, output: Location, **options: Any) -> dict[str, Any]:
    """Deal the samples of an index into parts, and write them to the CSV file `output`."""
    dry_run = options.pop("dry_run", None)
    [split_options] = take(options, SplitOptions)
    samples = read_index(open_folder(index))
    parts = deal(samples, split_options)
    if not dry_run:
        write_file(output, splits_csv(samples.paths, parts))
    return balance(samples, parts)
