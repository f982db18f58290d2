"""`splits.csv`."""

from collections.abc import Sequence

from datatool.core.errors import DataError, Problem
from datatool.core.formats import csv_bytes, csv_rows
from datatool.samples.table import Samples
from datatool.storage import read_file


def splits_csv(paths: Sequence[str], parts: Sequence[str]) -> bytes:
    return csv_bytes(["path", "part"], zip(paths, parts, strict=True))


def read_kept(location: str, samples: Samples) -> dict[int, str]:
    parts = {path: part for path, part in list(csv_rows(read_file(location)))[1:]}
    return {at: parts[path] for at, path in enumerate(samples.paths) if path in parts}


def read_splits(location: str, samples: Samples) -> list[str]:
    parts = read_kept(location, samples)
    if lacking := [Problem(path) for at, path in enumerate(samples.paths) if at not in parts]:
        raise DataError(f"{location} lacks samples of the index", lacking)
    return list(parts.values())


def read_listed(location: str, samples: Samples) -> set[int]:
    listed = set(read_file(location).decode().splitlines())
    return {at for at, path in enumerate(samples.paths) if path in listed}
