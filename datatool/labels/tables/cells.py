"""What label cells mean: a class, tags, yes and no, or numbers. Where that is open, the user says."""

import ast
import json
import re
import warnings
from collections import Counter
from collections.abc import Collection
from functools import cache
from typing import NoReturn

from datatool.core.errors import DataError, Problem
from datatool.core.messages import notice
from datatool.labels.class_list import WHOLE, class_name
from datatool.labels.job import Job
from datatool.labels.listing import Labels, Table
from datatool.labels.options import SEPARATORS
from datatool.labels.tables.flags import is_flags, is_mostly_flags, is_nhot, read_flags, read_nhot
from datatool.labels.tables.names import LABEL, called, plain
from datatool.labels.tables.numbers import COMMA_NUMBER, MISSING, NUMBER, read_numbers

_FORMULA_ERROR = re.compile(r"#(N/A|NV|[A-Z/0]{3,8}[!?])")
_WHOLE_FLOAT = re.compile(r"-?[0-9]{1,15}\.0+|-?[0-9](\.[0-9]+)?[eE]\+?0?[0-9]")
Pieces = list[tuple[str, ...]]


def read_labels(columns: dict[str, list[str]], table: Table, job: Job) -> Labels:
    """The labels that these columns of a table hold."""
    if job.options.task == "unlabelled" or not any(map(any, columns.values())):
        return Labels.none(len(table))
    if len(columns) > 1:
        return _from_columns(columns, table, job)
    [(name, cells)] = columns.items()
    return _from_column(name, cells, table, job)


def _from_columns(columns: dict[str, list[str]], table: Table, job: Job) -> Labels:
    task = job.options.task
    if task != "regression" and is_mostly_flags(columns.values()):
        return read_flags(columns, table, job.options)
    rows = list(zip(*columns.values(), strict=True))
    some = [cell for cells in rows[:1000] for cell in cells if cell]
    numeric = sum(bool(NUMBER.fullmatch(cell) or COMMA_NUMBER.fullmatch(cell)) for cell in some) * 2 > len(
        some
    )
    if task == "regression" or (numeric and not task):
        return read_numbers(rows, list(columns), table)
    if numeric:
        return read_flags(columns, table, job.options)
    if not task:
        _ask(
            table,
            ", ".join(columns),
            "holds neither 0 and 1 nor numbers",
            some,
            "Pass one --label-column, or --task multi to take each cell as a tag.",
        )
    return _as_classes([tuple(filter(None, cells)) for cells in rows], task, table)


def _from_column(name: str, cells: list[str], table: Table, job: Job) -> Labels:
    options, task = job.options, job.options.task
    pieces = _split(cells, options.label_separator)
    if pieces is not None:
        if options.label_separator and not any(len(row) > 1 for row in pieces) and task != "regression":
            notice(f"no cell of the column {name!r} holds the separator {options.label_separator!r}")
        if task != "regression" and is_nhot(pieces):
            return read_nhot(pieces, task)
        return read_pieces(name, pieces, table, job, task="multi")
    distinct = set(cells) - {""}
    if task == "multi" and is_flags(distinct) and not called(LABEL, [name]) and not job.classes:
        return read_flags({name: cells}, table, options)
    if not (job.classes and distinct <= set(job.classes.lines)):
        if task != "single" and (sign := _likely_separator(name, distinct, task)):
            word = next(word for word, meant in SEPARATORS.items() if meant == sign)
            hint = f"Pass --label-separator {word} to divide the cells, or --task single to take each whole."
            hint += " For numbers with a decimal comma, pass --task regression." * (sign == ",")
            _ask(table, name, "seems to hold several labels in a cell", [c for c in cells if sign in c], hint)
        if not task and not job.classes:
            task = _task_of(name, cells, distinct, table)
    alone: dict[str, tuple[str, ...]] = {cell: (cell,) if cell else () for cell in (*distinct, "")}
    rows = [alone[cell] for cell in cells]
    if task == "regression":
        return read_numbers(rows, [name], table)
    labels = _as_classes(rows, task or "single", table)
    labels.add_up = task == "multi"
    return labels


def read_pieces(name: str, pieces: Pieces, table: Table, job: Job, task: str | None = None) -> Labels:
    """The labels of rows that are already divided. `task` is for classes, where the user gives none."""
    asked, distinct = job.options.task, {piece for row in pieces for piece in row}
    if asked == "unlabelled" or not distinct:
        return Labels.none(len(pieces))
    if asked == "regression" or (not asked and _has_fractions(distinct)):
        width = Counter(map(len, filter(None, pieces))).most_common(1)[0][0]
        return read_numbers(pieces, [name] if width == 1 else [f"{name}_{at}" for at in range(width)], table)
    return _as_classes(pieces, asked or task or ("multi" if max(map(len, pieces)) > 1 else "single"), table)


def _as_classes(rows: Pieces, task: str, table: Table) -> Labels:
    distinct = {piece for row in rows for piece in row}
    names = {piece: class_name(piece) for piece in distinct}
    told = {
        name for name in names.values() if name.lower() not in MISSING and not _FORMULA_ERROR.fullmatch(name)
    }
    if told and all(
        WHOLE.fullmatch(name) or _is_whole_float(name) for name in told
    ):  # pandas writes 3 as 3.0
        names = {
            piece: str(int(float(name))) if _is_whole_float(name) else "" if name.lower() in MISSING else name
            for piece, name in names.items()
        }
    elif {name.lower() for name in told} <= {"true", "false"}:  # each program has its own letter case
        names = {piece: name.capitalize() for piece, name in names.items()}
    if errors := set(filter(_FORMULA_ERROR.fullmatch, distinct)):
        for row, pieces in enumerate(rows):
            if not errors.isdisjoint(pieces):
                table.reject(row, "its label is a spreadsheet's error")
    if any(piece != name for piece, name in names.items()):
        rows = [tuple(filter(None, map(names.__getitem__, row))) for row in rows]
    return Labels(task, rows)


def _split(cells: list[str], separator: str | None) -> Pieces | None:
    """The pieces of each cell, or None where a cell is one label."""
    if all(cell.startswith("[") and cell.endswith("]") for cell in cells if cell):
        lists = list(map(cache(_items), cells))
        if None not in lists:
            return [items or () for items in lists]
    if separator is None:
        return None
    sign, strip = None if separator == " " else separator, cache(str.strip)  # one string a tag, not one a use
    return [tuple(filter(None, map(strip, cell.split(sign)))) for cell in cells]


def _items(cell: str) -> tuple[str, ...] | None:
    """The items of a list as JSON, Python or NumPy prints it."""
    if all(map(NUMBER.fullmatch, numbers := cell[1:-1].replace(",", " ").split())):
        return tuple(numbers)
    for parse in (json.loads, lambda text: ast.literal_eval(re.sub(r"'\s+'", "', '", text))):
        try:
            with warnings.catch_warnings(action="ignore"):
                items = parse(cell)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        if isinstance(items, list) and all(isinstance(item, str | int | float) for item in items):
            texts = (str(int(item) if isinstance(item, bool) else item).strip() for item in items)
            return tuple(text.encode(errors="replace").decode() for text in texts if text)
    return None


def _likely_separator(name: str, cells: set[str], task: str | None) -> str | None:
    """A sign that seems to divide tags. `brown bear` and `polar bear` show none."""
    for sign in "|;, ":
        divided = [[piece.strip() for piece in cell.split(sign)] for cell in cells if sign in cell]
        pieces = {piece for row in divided for piece in row}
        if not divided:
            continue
        numbers = all(map(NUMBER.fullmatch, pieces))
        if task == "regression":  # here a sign may also stand within one number
            if numbers and len(divided) == len(cells) and not all(map(COMMA_NUMBER.fullmatch, cells)):
                return sign
            continue
        never_in_names = sign in "|;" or (sign == "," and not any(", " in cell for cell in cells))
        stand_alone = sum(
            not cells.isdisjoint((*row, sign.join(row[:-1]), sign.join(row[1:]))) for row in divided
        )
        recombined = len(pieces) <= len(divided) or stand_alone * 2 >= len(divided)
        if never_in_names or numbers or recombined or plain(name) == "tags":
            return sign
    return None


def _task_of(name: str, cells: list[str], distinct: set[str], table: Table) -> str:
    if _has_fractions(distinct):
        return "regression"
    numbers = [float(cell) for cell in distinct if NUMBER.fullmatch(cell)]
    if len(numbers) * 5 >= len(distinct) * 4 and not _are_class_ids(name, numbers):
        hint = "Pass --task regression for amounts, or --task single for classes."
        _ask(table, name, "holds whole numbers that could be amounts or classes", cells, hint)
    if len(distinct) > 50 and len(distinct) > 0.9 * len(cells):
        hint = "Choose another --label-column, or pass --task single or --task unlabelled."
        _ask(table, name, "has another label in nearly every row", cells, hint)
    return "single"


def _are_class_ids(name: str, numbers: list[float]) -> bool:
    """By the column's name, or else because they are a few small numbers. A `target` may be either."""
    least, most = min(numbers), max(numbers)
    if plain(name) == "target":
        named_so = 0 <= least <= 1 and most - least < len(numbers)
    else:
        named_so = plain(name).endswith("id") or bool(called(LABEL, [name]))
    return named_so or (-1 <= least <= 1 and most <= min(20, max(2 * len(numbers), 9)))


def _is_whole_float(text: str) -> bool:
    return bool(_WHOLE_FLOAT.fullmatch(text)) and float(text).is_integer()


def _has_fractions(distinct: Collection[str]) -> bool:
    """Whether most values are numbers, and not all of those are whole."""
    numbers = [float(cell) for cell in distinct if NUMBER.fullmatch(cell)]
    return len(numbers) * 2 > len(distinct) and any(number % 1 > 0 for number in numbers)


def _ask(table: Table, column: str, trouble: str, cells: list[str], hint: str) -> NoReturn:
    examples = [Problem(cell) for cell in list(dict.fromkeys(filter(None, cells)))[:3]]
    raise DataError(f"the column {column!r} of {table.where} {trouble}, such as:", examples, hint)
