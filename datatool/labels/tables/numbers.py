"""Numbers to regress."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from datatool.core.messages import say
from datatool.labels.listing import Labels, Table

NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
MISSING = {"", "nan", "na", "n/a", "null", "none"}
COMMA_NUMBER = re.compile(r"[-+]?[0-9]+,[0-9]+([eE][-+]?[0-9]+)?")
_THOUSANDS = {
    sign: re.compile(rf"[-+]?[1-9][0-9]{{0,2}}([{other}' ][0-9]{{3}})+({re.escape(sign)}[0-9]+)?")
    for sign, other in (".,", ",.")
}
_LARGEST = 3.4e38  # of a float32


def read_numbers(rows: Sequence[Sequence[str]], names: list[str], table: Table) -> Labels:
    """A row gives all its targets or none."""
    sign = _decimal_sign({cell for row in rows for cell in row})
    if sign == ",":
        say(f"The numbers in {table.where} are read with a decimal comma")
    values: list[tuple[float, ...]] = []
    for row, cells in enumerate(rows):
        numbers = [_number(cell, sign) for cell in cells]
        if all(cell.lower() in MISSING for cell in cells):
            numbers = []
        elif len(cells) != len(names):
            table.reject(row, f"has {len(cells)} numbers, and other rows have {len(names)}")
        elif None in numbers:
            at = numbers.index(None)
            trouble = (
                "could have thousands or decimals" if COMMA_NUMBER.fullmatch(cells[at]) else "is not a number"
            )
            table.reject(row, f"{cells[at]!r} in the column {names[at]!r} {trouble}")
        values.append(tuple(number for number in numbers if number is not None))
    return Labels("regression", values, names)


def _decimal_sign(cells: Iterable[str]) -> str | None:
    """The sign that the cells prove: `0,5` does, and `1,234` does not."""
    proved = set()
    for cell in cells:
        for sign, other in (".,", ",."):
            if (
                cell.count(sign) == 1
                and _number(cell, sign) is not None
                and not _THOUSANDS[other].fullmatch(cell)
            ):
                proved.add(sign)
    return proved.pop() if len(proved) == 1 else None


def _number(cell: str, sign: str | None) -> float | None:
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).replace("−", "-")
    if sign and _THOUSANDS[sign].fullmatch(cell):
        cell = re.sub(rf"[^-0-9{sign}]", "", cell)
    if sign == ",":
        cell = cell.replace(",", ".")
    return float(cell) if NUMBER.fullmatch(cell) and abs(float(cell)) <= _LARGEST else None
