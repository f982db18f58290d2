"""`splits.csv`: its writer, and its readers, which also take it back from a spreadsheet."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain, islice
from typing import NamedTuple

from datatool.core.errors import DataError, Problem, plural
from datatool.core.formats import csv_bytes, csv_rows
from datatool.core.messages import notice, say
from datatool.labels.files import LabelFile
from datatool.labels.lookup import tidy
from datatool.labels.parts import part_in_cell, part_named
from datatool.labels.tables.formats import Row
from datatool.labels.tables.names import PATH, called, plain
from datatool.samples.table import PART, Samples
from datatool.splits.sheets import HEAD, Finder, cell, filled_rows

_HEADER = b"path,part\n"
_PART_COLUMN = (r"part", r"split|subset|set|partition", r"k?fold(id)?")


class Assignment(NamedTuple):
    line: int
    path: str
    part: str


def splits_csv(paths: Sequence[str], parts: Sequence[str]) -> bytes:
    return csv_bytes(["path", "part"], zip(paths, parts, strict=True))


def is_splits_file(location: str) -> bool:
    """Whether a file holds paths and parts and nothing else, so that writing over it loses no labels."""
    file = LabelFile.at(location, None)
    with suppress(DataError, csv.Error):
        data = file.read()
        if data.startswith(_HEADER) or not data.strip():
            return True
        rows = islice(filled_rows(file), HEAD)
        return any([plain(name) for name in cells if name] == ["path", "part"] for _, cells in rows)
    return False


def read_splits(location: str, samples: Samples) -> list[str]:
    """The part of every sample. The file must name each of them, and no others."""
    parts, strays = _match(location, samples)
    rejected = {problem.path for problem in samples.rejected}
    lacking = [Problem(path, "has no part") for at, path in enumerate(samples.paths) if at not in parts]
    unknown = [
        Problem(row.path, f"line {row.line}: not in the index") for row in strays if row.path not in rejected
    ]
    if lacking or unknown:
        faults = [f"gives no part to {plural(len(lacking), 'sample')} of the index"] * bool(lacking)
        faults += [f"names {plural(len(unknown), 'path')} that the index lacks"] * bool(unknown)
        raise DataError(
            f"{location} {', and '.join(faults)}",
            lacking + unknown,
            f"Run datatool split again; with --keep {location} the other samples stay where they are.",
        )
    return [parts[at] for at in range(len(samples))]


def read_kept(location: str, samples: Samples) -> dict[int, str]:
    """The parts that a `--keep` file gives, by the sample's position."""
    parts, strays = _match(location, samples)
    gone = [Problem(row.path, f"line {row.line}") for row in strays]
    if gone and not parts:
        raise DataError(
            f"{location} names none of the samples, whose paths look like {samples.paths[0]}",
            gone[:5],
            "Check that it is the right file. Its paths must start where the index's do.",
        )
    if gone:
        notice(f"{location} names {plural(len(gone), 'sample')} that the index no longer has", gone)
    if parts:
        say(f"Keeping the parts of {plural(len(parts), 'sample')}, and placing {len(samples) - len(parts):,}")
    else:
        notice(f"{location} gives no sample a part, so nothing is kept")
    return parts


def read_assignments(location: str) -> list[Assignment]:
    """The rows that give a part, each path once."""
    file = LabelFile.at(location, None)
    found: dict[str, Assignment] = {}
    faults = []
    for row in _as_written(file) or _as_edited(file):
        first = found.setdefault(row.path, row)
        if not PART.fullmatch(row.part):
            faults.append(Problem(row.path, f"line {row.line}: {row.part!r} is not a part"))
        elif not row.path:
            faults.append(Problem(f"line {row.line}", "has a part, but no path"))
        elif first.part != row.part:
            faults.append(
                Problem(row.path, f"line {row.line}: {row.part}, but {first.part} on line {first.line}")
            )
    if faults:
        raise DataError(
            f"{location} has {plural(len(faults), 'bad row')}",
            faults,
            "Give each path one part: train, val, test, or fold0, fold1 and so on.",
        )
    return list(found.values())


def _as_written(file: LabelFile) -> list[Assignment]:
    """Our own file is read exactly, since a path may start with a space. Any other gives no rows."""
    data, known = file.read(), cache(PART.fullmatch)
    if not data.startswith(_HEADER):
        return []
    rows = []
    with suppress(ValueError, csv.Error):
        for line, (path, part) in enumerate(islice(csv_rows(data), 1, None), 2):
            if not (match := known(part)) or not path:
                return []
            rows.append(Assignment(line, path, match.string))  # one string a part, not one a row
        return rows
    return []


def _as_edited(file: LabelFile) -> Iterator[Assignment]:
    rows = filled_rows(file)
    head = list(islice(rows, HEAD))
    start, path_at, part_at, numbered = _find_columns(file, head)
    part_of = cache(part_in_cell if numbered else part_named)
    for line, cells in chain(head[start:], rows):
        if text := cell(cells, part_at):
            yield Assignment(line, cell(cells, path_at), part_of(text) or text)


def _find_columns(file: LabelFile, head: list[Row]) -> tuple[int, int, int, bool]:
    """The first row of data, the places of the paths and the parts, and whether a bare number is a fold."""
    for at, (_, cells) in enumerate(head):
        paths, parts = called(PATH, cells), called(_PART_COLUMN, cells)
        if paths and parts:
            return (
                at + 1,
                cells.index(paths[0]),
                cells.index(parts[0]),
                bool(re.search("fold", plain(parts[0]))),
            )
        filled = [place for place, text in enumerate(cells) if text]
        if len(filled) == 2 and PART.fullmatch(cells[filled[1]].lower()):  # it has no header
            return at, filled[0], filled[1], False
    raise DataError(
        f"{file.where} is not a splits file: it lacks the columns path and part",
        hint="Make one with: datatool split INDEX -o FILE",
    )


def _match(location: str, samples: Samples) -> tuple[dict[int, str], list[Assignment]]:
    """The parts by position, and the rows that name no sample."""
    rows, finder = read_assignments(location), Finder(samples.paths)
    parts = {finder.positions[row.path]: row.part for row in rows if row.path in finder.positions}
    strays = []
    for row in rows:
        if row.path not in finder.positions:
            # A namesake in another folder is another sample, since rows may name files that are gone.
            depth = tidy(row.path).count("/")
            found = [at for at in finder.find(row.path) if samples.paths[at].count("/") == depth]
            if len(found) != 1 or parts.setdefault(found[0], row.part) != row.part:
                strays.append(row)
    return parts, strays
