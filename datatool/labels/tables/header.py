"""A table from a file as people save it: find the header, and drop what is not data."""

import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from datatool.core.errors import DataError
from datatool.core.messages import notice, say
from datatool.labels.class_list import class_name
from datatool.labels.files import LabelFile
from datatool.labels.job import Job
from datatool.labels.limits import require_within
from datatool.labels.listing import Table
from datatool.labels.lookup import looks_like_image
from datatool.labels.tables import formats
from datatool.labels.tables.formats import Row
from datatool.labels.tables.names import PATH, called, is_known, plain

TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".xlsx", ".xlsm", ".parquet")
_HEAD = 60  # the rows among which the header is looked for
_NUMBER = re.compile(r"[-+]?[0-9][0-9.,]*")


def read_table(file: LabelFile, job: Job) -> Table:
    if file.suffix in (".xls", ".ods", ".numbers", ".mat", ".pkl", ".pickle", ".h5", ".xml", ".zip", ".gz"):
        raise DataError(
            f"{file.where}: {file.suffix} files are not read", hint="Save the labels as CSV or xlsx."
        )
    if file.suffix in (".xlsx", ".xlsm"):
        table = _from_workbook(file, job)
    elif file.suffix in (".parquet", ".pq"):
        table = formats.parquet_table(file)
    elif file.suffix in (".jsonl", ".ndjson", ".json"):
        table = formats.json_table(file)
    else:
        delimiter = formats.delimiter_of(file) or (" " if has_spaced_header(file) else ",")
        rows = formats.delimited_rows(file, delimiter)
        table = _from_rows(file, rows, job, delimiter if delimiter == job.options.label_separator else None)
    if not (len(table) and table.columns):
        raise DataError(f"{file.where} has no rows of data", hint="Check that it is the right file.")
    return table


def has_spaced_header(file: LabelFile) -> bool:
    """Whether the file starts with column names that only spaces divide."""
    first, *rest = [line.split() for line in file.first_lines(3)] or [[]]
    if len(first) == 1 and first[0].isdecimal() and rest:  # CelebA starts with its number of rows
        first, *rest = rest
    if len(first) < 2 or not rest or any(map(looks_like_image, first)):
        return False
    even = all(len(row) - len(first) in (0, 1) for row in rest)
    return (
        even and (any(map(looks_like_image, rest[0])) or all(map(is_known, first[:2]))) and len(rest[0]) > 1
    )


def _from_workbook(file: LabelFile, job: Job) -> Table:
    def merit(rows: list[Row]) -> tuple[bool, bool, bool]:
        cells = [cell for _, row in rows[:_HEAD] for cell in row if cell]
        return any(map(looks_like_image, cells)), _known(cells, job) > 0, len(cells) > len(rows[:_HEAD])

    sheets = {name: rows for name, rows in formats.sheets(file).items() if rows}
    best = max(map(merit, sheets.values()), default=None)
    fitting = [name for name, rows in sheets.items() if merit(rows) == best]
    if len(fitting) > 1:
        notice(f"{file.where} has several sheets that could hold labels; only {fitting[0]!r} is read")
    elif len(sheets) > 1:
        say(f"Reading the sheet {fitting[0]!r} of {file.where}")
    return _from_rows(file, iter(sheets[fitting[0]] if fitting else ()), job)


def _from_rows(file: LabelFile, rows: Iterator[Row], job: Job, spill: str | None = None) -> Table:
    """`spill` joins the cells past the last column to it: tags that were divided as the columns are."""
    rows = (row for row in rows if any(row[1]) and not row[1][0].startswith("```"))
    head = list(islice(rows, _HEAD))
    if not head:
        return Table()
    header, start = _find_header(file, head, job)
    require_within(file.where, columns=len(header))
    width, lines, faults = len(header), array("L"), {}
    last = max((place for place, name in enumerate(header) if name), default=width - 1)
    columns: list[list[str]] = [[] for _ in header]
    rows = chain(head[start:], rows)
    while block := list(islice(rows, 100_000 // width + 1)):
        for line, cells in block:
            if len(cells) != width or (spill and last < width - 1):
                if spill:
                    cells[last:] = [spill.join(cells[last:])]
                elif any(cells[width:]):
                    faults[len(lines)] = (
                        "has more cells than the header; quote the cell, or pass --label-separator"
                    )
                cells[:] = (cells + [""] * width)[:width]
            lines.append(line)
        seen: dict[str, str] = {}  # one string for cells that repeat
        for column, new in zip(columns, zip(*(cells for _, cells in block), strict=True), strict=True):
            column.extend(map(seen.setdefault, new, new))
        require_within(file.where, rows=len(lines), cells=len(lines) * width)
    table = Table.of(file, lines, _named(header, columns))
    table.faults = faults
    return table


def _find_header(file: LabelFile, head: list[Row], job: Job) -> tuple[list[str], int]:
    """The names of the columns, "" for one without, and the first row of data."""
    rows = [cells for _, cells in head]
    filled = [sum(map(bool, cells)) for cells in rows]
    wide = min(2, max(filled))  # a title has one cell
    data = next((at for at, cells in enumerate(rows) if filled[at] >= wide and _is_data(cells, job)), None)
    above = [at for at in range(len(rows) if data is None else data) if filled[at] >= wide]
    if data is not None:  # a row without labels is data too
        data = next(at for at in range(max(above, default=-1) + 1, data + 1) if _is_data(rows[at], job))
    if job.options.no_header or not above:
        start = data if data is not None and not above else above[0]
        return [""] * (
            2 if job.options.label_separator and _is_ragged(rows[start:]) else max(map(len, rows))
        ), start

    known = {at: _known(rows[at], job) for at in above}
    if any(known.values()) and (data is not None or max(known.values()) > 1 or known[above[0]]):
        at = max(above, key=lambda at: (known[at], filled[at], -at))
    elif data is not None:
        at = max(above, key=lambda at: (filled[at], at))
    else:
        usual = Counter(filled).most_common(1)[0][0]
        full = [at for at in above if filled[at] >= usual]
        # An empty row sets export details apart from the table.
        apart = (at for at in full[1:8] if head[at][0] > head[at - 1][0] + 1 and _heads(rows[at:]))
        at = full[0] if _heads(rows[full[0] :]) else next(apart, full[0])
    if not known[at] and data is None and not _heads(rows[at:]):
        raise DataError(
            f"{file.where}: line {head[at][0]} looks like data, not like the names of the columns",
            hint="Pass --no-header. If it is the header, name a column with --path-column.",
        )
    header = list(map(class_name, rows[at]))
    below = rows[at + 1 :]
    one_more = all(len(row) == len(header) + 1 and row[-1] and looks_like_image(row[0]) for row in below)
    if one_more and not _known(header[:1], job):  # R and CelebA leave the first column without a name
        header.insert(0, "path")
    return header, at + 1 + (bool(below) and _is_units(below[0]))


def _known(cells: Iterable[str], job: Job) -> int:
    """How many of the cells are names that a column is expected to have."""
    options = job.options
    asked = {
        plain(name) for name in (options.path_column, *options.label_column) if name and not name.isdecimal()
    }
    return sum(is_known(cell) or plain(cell) in asked for cell in set(cells) if cell)


def _is_data(cells: list[str], job: Job) -> bool:
    words = [cell for cell in cells[:20] if not _NUMBER.fullmatch(cell)] + cells[:1]
    return any(map(looks_like_image, cells)) or (_known(cells, job) < 2 and job.share_of_images(words) > 0)


def _heads(rows: list[list[str]]) -> bool:
    """Whether the first row is unlike those below it."""
    first, *rest = rows
    repeated = any(cell and cell == other for row in rest for cell, other in zip(first, row, strict=False))
    numbers = [cell for cell in first if _NUMBER.fullmatch(cell)]
    counting = len(numbers) > 2 and len(set(numbers)) == len(numbers) and not _NUMBER.fullmatch(first[0])
    return counting or not (repeated or numbers or re.search(r"[0-9]", first[0]))


def _is_ragged(rows: list[list[str]]) -> bool:
    return len(set(map(len, rows))) > 1


def _is_units(cells: list[str]) -> bool:
    return not cells[0] and all(re.fullmatch(r"|\(.*\)|\[[^'\"0-9]+\]", cell) for cell in cells)


def _named(header: list[str], columns: list[list[str]]) -> dict[str, list[str]]:
    """A column without a name gets its number. It goes if it is empty, or the row counter of pandas."""
    kept = [(name, cells) for name, cells in zip(header, columns, strict=True) if name or any(cells)]
    if len(kept) > 2 and kept[0][0] in ("", "Unnamed: 0") and all(map(str.isdecimal, kept[0][1])):
        others = kept[1:]
        if called(PATH, dict(others)) or any(
            name and cells and looks_like_image(cells[0]) for name, cells in others
        ):
            kept = others
    named: dict[str, list[str]] = {}
    for place, (name, cells) in enumerate(kept, 1):
        name = name or str(place)
        while name in named:
            name += f".{place}"
        named[name] = cells
    return named
