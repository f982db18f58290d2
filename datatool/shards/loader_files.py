"""The files that other people's loaders look for."""

from datatool.core.formats import json_bytes
from datatool.shards.manifest import Manifest

LOADER_FILE_NAME = r"(train|val|test|fold[0-9]+)\.wids\.json"  # those that come and go with the parts


def loader_files(manifest: Manifest) -> dict[str, bytes]:
    files = {}
    for part in manifest.parts:
        shards = [
            {"url": shard.name, "nsamples": shard.count, "filesize": shard.size}
            for shard in manifest.shards
            if shard.part == part
        ]
        files[f"{part}.wids.json"] = json_bytes({"wids_version": 1, "name": part, "shardlist": shards})
    return files
