from typing import Any

from datatool.samples.index import read_index
from datatool.shards.table import read_dataset
from datatool.splits import balance
from datatool.storage import Location, open_folder


def info(folder: Location) -> dict[str, Any]:
    """What a dataset or an index holds."""
    opened = open_folder(folder)
    if opened.exists("index.json"):
        samples = read_index(opened)
        return {"kind": "index", **samples.summary(), "rejected": len(samples.rejected)}
    manifest, table = read_dataset(opened)
    return {
        "kind": "dataset",
        **balance(table.samples(manifest), table.parts(manifest)),
        "rejected": manifest.rejected,
        "images": manifest.images,
        "bytes": sum(shard.size for shard in manifest.shards),
        "shards": [opened.where(shard.name) for shard in manifest.shards],
    }
