"""Rows of text from CSV, JSON Lines, xlsx and Parquet."""

import csv
import io
import json
import math
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from datatool.core.errors import DataError, import_extra
from datatool.labels.files import LabelFile
from datatool.labels.limits import require_within
from datatool.labels.listing import Table
from datatool.labels.lookup import looks_like_image
from datatool.storage.damage import reading

Row = tuple[int, list[str]]  # with its line

_END = "\ufdd0"  # a noncharacter, which no text holds
_GUARDED = re.compile(r"'+[=+\-@\t\r]")


def delimiter_of(file: LabelFile) -> str | None:
    """The sign that cuts the first lines into the most even rows, or None where none does."""
    lines = list(islice(filter(str.strip, file.text()), 60))
    if lines and (told := re.fullmatch(r'"?sep=([,;|\t])"?[ \n]*', lines[0])):
        return told[1]

    only_names = all(looks_like_image(line.strip()) for line in lines)

    def merit(sign: str) -> tuple[float, ...]:
        rows = list(csv.reader(lines, delimiter=sign, skipinitialspace=True))
        cut = [row for row in rows if len(row) > 1]
        if len(cut) < (len(rows) if only_names else len(rows) // 5) or not cut:
            return ()
        named = sum(any(looks_like_image(cell.strip()) for cell in row) for row in cut)
        even = Counter(map(len, cut)).most_common(1)[0][1]
        return len(cut) + named, even, -lines[-1].find(sign) if sign in lines[-1] else -math.inf

    best = max(",;\t|", key=merit)
    return best if merit(best) else None


def delimited_rows(file: LabelFile, delimiter: str) -> Iterator[Row]:
    lines = chain(file.text(newline=""), [_END])
    reader = csv.reader(
        map(str.strip, lines) if delimiter == " " else lines, delimiter=delimiter, skipinitialspace=True
    )
    line = 1
    for cells in reader:
        if cells == [_END]:
            return
        if reader.line_num > line and _swallowed_rows(cells, delimiter):
            raise DataError(
                f"{file.where}: a quote on line {line} is not closed", hint='Remove the ", or close it.'
            )
        yield (
            line,
            [cell[1:] if "'" in cell and _GUARDED.match(cell) else cell for cell in map(str.strip, cells)],
        )
        line = reader.line_num + 1


def _swallowed_rows(cells: list[str], delimiter: str) -> bool:
    """Whether a cell of several lines ran to the file's end, or over a row that starts as its own does."""
    later = (line.partition(delimiter) for cell in cells[1:] for line in cell.splitlines()[1:])
    over_a_row = looks_like_image(cells[0]) and any(
        sign and looks_like_image(name) for name, sign, _ in later
    )
    return over_a_row or cells[-1].endswith(_END)


def sheets(file: LabelFile) -> dict[str, list[Row]]:
    """The rows of each sheet that is not hidden."""
    import pandas as pd

    data = io.BytesIO(file.read())
    with reading(file.where, "an xlsx workbook"):
        require_within(file.where, bytes=sum(part.file_size for part in zipfile.ZipFile(data).infolist()))
        book = pd.ExcelFile(data, engine="openpyxl")
        found = {}
        for sheet in book.book.worksheets:
            if sheet.sheet_state == "visible":
                require_within(file.where, cells=(sheet.max_row or 0) * (sheet.max_column or 0))
                frame = pd.read_excel(book, sheet.title, header=None, dtype=object, na_filter=False)
                # An empty cell is "" here, so that what pandas calls missing is a formula's error.
                rows = frame.where(frame.notna(), "#N/A").to_numpy().tolist()
                found[sheet.title] = [(line, list(map(cell_text, row))) for line, row in enumerate(rows, 1)]
    return found


def parquet_table(file: LabelFile) -> Table:
    parquet = import_extra("pyarrow.parquet", "parquet", f"Reading {file.where}")
    import pandas as pd

    data = io.BytesIO(file.read())
    with reading(file.where, "a Parquet file"):
        about = parquet.read_metadata(data)
        unpacked = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
        rows, columns = about.num_rows, about.num_columns
        require_within(file.where, bytes=unpacked, rows=rows, columns=columns, cells=rows * columns)
        frame = pd.read_parquet(data, dtype_backend="pyarrow")  # whole numbers stay whole beside nulls
        frame = frame.reset_index(drop=not any(frame.index.names))
        cells = {
            cell_text(name): ["" if value is pd.NA else cell_text(value) for value in column.tolist()]
            for name, column in frame.items()
        }
    return Table.of(file, range(1, len(frame) + 1), cells)


def json_table(file: LabelFile) -> Table:
    """An object a line, one array of objects, or one object from paths to labels."""
    columns: dict[str, list[str]] = {}
    lines: list[int] = []
    faults = {}
    for row, (line, record) in enumerate(_records(file)):
        lines.append(line)
        if not isinstance(record, dict):
            faults[row], record = "is not a JSON object", {}
        for name, value in record.items():
            cells = columns.setdefault(cell_text(name), [])
            cells[row:] = [""] * (row - len(cells))
            cells.append(cell_text(value))
        require_within(file.where, rows=row, columns=len(columns), cells=row * len(columns))
    if faults and len(faults) * 2 > len(lines):
        raise DataError(
            f"{file.where} is not JSON Lines: line {lines[min(faults)]} is not an object",
            hint='Write one a line, such as {"file_name": "1.jpg", "label": "cat"}.',
        )
    table = Table.of(
        file, lines, {name: cells + [""] * (len(lines) - len(cells)) for name, cells in columns.items()}
    )
    table.faults = faults
    return table


def _records(file: LabelFile) -> Iterator[tuple[int, object]]:
    whole = _parse(file.text().read())
    if isinstance(whole, dict) and whole and all(map(looks_like_image, whole)):
        whole = [{"path": path, "label": label} for path, label in whole.items()]
    if isinstance(whole, list):
        return enumerate(whole, 1)
    lines = enumerate(file.lines(), 1)
    return (
        (at, _parse(line.rstrip(","))) for at, line in lines if line and not line.startswith(("//", "```"))
    )


def _parse(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def cell_text(value: Any) -> str:
    """A typed value as a CSV would hold it."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict) and value.keys() == {"bytes", "path"}:  # an image, as Hugging Face keeps it
        value = value["path"]
    if isinstance(value, bytes):  # some writers of Parquet do not mark their text; an image is left out
        with suppress(UnicodeError):
            value = value.decode()
    if value is None or isinstance(value, bytes) or (isinstance(value, float) and math.isnan(value)):
        return ""
    text = (
        json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, list | dict) else str(value)
    )
    return text.strip() if text.isascii() else text.strip().encode(errors="replace").decode()
