"""MXNet's `.lst`: a number, one or more labels and a path."""

import re
from collections.abc import Mapping

from datatool.labels.files import LabelFile, Shelf
from datatool.labels.job import Job
from datatool.labels.layouts.lists import listing_of, part_files
from datatool.labels.listing import Listing, Table
from datatool.labels.tables.numbers import NUMBER


def read(shelf: Shelf, job: Job) -> Listing | None:
    files = part_files(shelf, ".lst") or dict.fromkeys(shelf.ending(".lst")[:2], "")
    if not files or list(files.values()) == ["", ""] or not all(map(is_lst, files)):
        return None
    return read_files(files, shelf, job)


def is_lst(file: LabelFile) -> bool:
    return any(map(_split, file.first_lines()))


def read_files(files: Mapping[LabelFile, str], shelf: Shelf, job: Job) -> Listing:
    """The files, each with its part or ""."""
    tables, names, pieces = [], [], []
    for file in files:
        lines = {at: line for at, line in enumerate(file.lines(), 1) if line}
        tables.append(table := Table.of(file, list(lines)))
        for row, line in enumerate(lines.values()):
            if not (fields := _split(line)):
                table.reject(row, "is not a number, a label and a path")
            names.append(fields[-1] if fields else line)
            pieces.append(tuple(fields[1:-1]))
    return listing_of("MXNet lists", Table.joined(tables), names, pieces, files, shelf, job)


def _split(line: str) -> list[str]:
    fields = [field.strip() for field in re.split(r"\t+", line)] if "\t" in line else line.split(maxsplit=2)
    return fields if len(fields) > 2 and all(map(NUMBER.fullmatch, fields[:-1])) else []
