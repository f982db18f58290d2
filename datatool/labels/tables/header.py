"""Which row names the columns. Titles may stand above it, and there may be none."""

import re
from collections import Counter
from collections.abc import Iterable

from datatool.core.errors import DataError
from datatool.core.messages import say
from datatool.labels.class_list import class_name
from datatool.labels.files import LabelFile
from datatool.labels.job import Job
from datatool.labels.lookup import looks_like_image
from datatool.labels.tables.formats import Row
from datatool.labels.tables.names import LABEL, PATH, called, is_known, plain

_NUMBER = re.compile(r"[-+]?[0-9][0-9.,]*")
_PREAMBLE = 12  # rows


def find_header(file: LabelFile, head: list[Row], job: Job) -> tuple[list[str], int]:
    """From a file's first rows: the names of the columns, "" for one without, and the first row of data."""
    rows = [cells for _, cells in head]
    filled = [sum(map(bool, cells)) for cells in rows]
    data = next((at for at in range(_has_count(rows, job), len(rows)) if _is_data(rows[at], job)), None)
    least = min(2, max(filled))  # a title has one cell
    above = [at for at in range(len(rows))[:data] if filled[at] >= least]
    if job.options.no_header or not above:
        start = above[0] if above else data or 0
        spills = job.options.label_separator and len(set(map(len, rows[start:]))) > 1
        return [""] * (2 if spills else max(map(len, rows))), start

    at = max(above, key=lambda at: known_names(rows[at], job))
    if known_names(rows[at], job) < 2:
        at = _unnamed_header(file, head, above, data is not None)
    if at > above[0]:
        say(f"The header of {file.where} is line {head[at][0]}. The lines above it are not read")
    header, below = list(map(class_name, rows[at])), rows[at + 1 :]
    one_more = all(len(row) == len(header) + 1 and row[-1] and looks_like_image(row[0]) for row in below)
    if one_more and not is_known(header[0]):  # R and CelebA leave the first column without a name
        header.insert(0, "path")
    return header, at + 1


def has_spaced_header(file: LabelFile) -> bool:
    """Whether the file starts with column names that only spaces divide."""
    lines = [line.split() for line in file.first_lines(4)]
    if lines and len(lines[0]) == 1 and lines[0][0].isdecimal():  # CelebA starts with its number of rows
        del lines[0]
    if (
        len(lines) < 2
        or min(map(len, lines)) < 2
        or any(map(looks_like_image, lines[0]))
        or lines[0][0] == "#"
    ):
        return False
    first, *rest = lines
    named = all(map(is_known, first[:2])) and not is_known("".join(first))
    return all(len(row) - len(first) in (0, 1) for row in rest) and (named or looks_like_image(rest[0][0]))


def known_names(cells: Iterable[str], job: Job) -> int:
    """How like a header the cells are: a point for a usual name, and two for one that an option gives."""
    options = job.options
    asked = {
        plain(name) for name in (options.path_column, *options.label_column) if name and not name.isdecimal()
    }
    return sum(2 if plain(cell) in asked else is_known(cell) for cell in set(cells) if cell)


def _unnamed_header(file: LabelFile, head: list[Row], above: list[int], ends_at_data: bool) -> int:
    """The header among these rows, by its place and its look, since its names say too little."""
    rows = [cells for _, cells in head]
    filled = [sum(map(bool, cells)) for cells in rows]
    usual = min(Counter(filled).most_common(1)[0][0], max(filled[at] for at in above))
    at, *later = (at for at in above if filled[at] >= usual)
    # An empty row sets export details apart from the table, but it may also be a slip within the table.
    apart = [
        row
        for row in later[:_PREAMBLE]
        if head[row][0] > head[row - 1][0] + 1 and _is_unlike_the_rest(rows[row:])
    ]
    if apart and ends_at_data:
        return apart[-1]
    if called(PATH, rows[at]):
        return at
    if apart:
        raise DataError(
            f"{file.where}: the header could be line {head[at][0]} or line {head[apart[0]][0]}",
            hint="Name one of its columns with --path-column.",
        )
    above_images = any(looks_like_image(cell) for row in rows[at + 1 : at + 2] for cell in row)
    if not (above_images or called(LABEL, rows[at]) or _is_unlike_the_rest(rows[at:])):
        raise DataError(
            f"{file.where}: line {head[at][0]} looks like data, not like the names of the columns",
            hint="Pass --no-header. If it is the header, name a column with --path-column.",
        )
    return at


def _has_count(rows: list[list[str]], job: Job) -> bool:
    """CelebA starts with its number of rows, which is also the name of its last image."""
    lone_number = len(rows) > 1 and len(rows[0]) == 1 < len(rows[1]) and rows[0][0].isdecimal()
    return lone_number and not _is_data(rows[1], job)


def _is_data(cells: list[str], job: Job) -> bool:
    words = [cell for cell in cells[:20] if not _NUMBER.fullmatch(cell)] + cells[:1]
    return any(map(looks_like_image, cells)) or (
        known_names(cells, job) < 2 and job.share_of_images(words) > 0
    )


def _is_unlike_the_rest(rows: list[list[str]]) -> bool:
    first, rest = rows[0], [row for row in rows if row != rows[0]]
    numbers = [cell for cell in first if _NUMBER.fullmatch(cell)]
    if len(set(numbers)) == len(numbers) > 2 and first[0] not in numbers:  # classes that are named by numbers
        return True
    repeated = any(cell and cell == other for row in rest for cell, other in zip(first, row, strict=False))
    numbered = all(re.search(r"[0-9]", row[0]) for row in rows[:3])
    return not (repeated or numbers or numbered)
