"""Validation rows that the user names outright. They count as parts that the source gives."""

from dataclasses import replace

from datatool.core.errors import DataError, Problem, plural
from datatool.core.messages import notice
from datatool.samples.table import Samples
from datatool.splits.file import read_listed
from datatool.splits.groups import column
from datatool.splits.options import SplitOptions

_YES = ("1", "1.0", "true", "t", "yes", "y", "x", "val", "valid", "validation")
_NO = ("0", "0.0", "false", "f", "no", "n", "", "train", "training")


def with_named_val(samples: Samples, options: SplitOptions) -> Samples:
    if options.val_list is not None:
        origin, named = options.val_list, read_listed(options.val_list, samples)
    elif options.val_column is not None:
        origin, named = f"the column {options.val_column}", _marked(samples, options.val_column)
    else:
        return samples
    given = samples.given_parts
    if in_test := [Problem(samples.paths[at]) for at in sorted(named) if given[at] == "test"]:
        notice(
            f"{origin} names {plural(len(in_test), 'sample')} of the given test, which stays as it is",
            in_test,
        )
    parts = ["test" if part == "test" else "val" if at in named else "train" for at, part in enumerate(given)]
    for part in ("val", "train"):
        if part not in parts:
            raise DataError(f"{origin} leaves {part} empty", hint="It should name some samples, but not all.")
    return replace(samples, given_parts=parts)


def _marked(samples: Samples, name: str) -> set[int]:
    cells = [cell.strip().lower() for cell in column(samples, name, "--val-column")]
    unclear = [
        Problem(path, cell)
        for path, cell, part in zip(samples.paths, cells, samples.given_parts, strict=True)
        if cell not in _YES and cell not in _NO and part != "test"
    ]
    if unclear:
        raise DataError(
            f"the column {name} says neither yes nor no for {plural(len(unclear), 'sample')}",
            unclear,
            "Mark validation rows with 1, true, yes or val, and the others with 0, false, no, train or nothing.",
        )
    return {at for at, cell in enumerate(cells) if cell in _YES}
