"""A column a class, and n-hot rows."""

from collections.abc import Iterable, Sequence

from datatool.core.errors import DataError, Problem
from datatool.labels.class_list import class_name, name_fault
from datatool.labels.listing import Labels, Table
from datatool.labels.options import LabelOptions

YES = {"1", "1.0", "1.00", "1,0", "+1", "true", "yes", "y", "x"}
_NO = {"0", "0.0", "0.00", "0,0", "false", "no", "n"}
_MINUS = {"-1", "-1.0", "-1.00", "-1,0"}
_BLANK = {"", "nan", "na", "n/a"}
_FLAGS = YES | _NO | _MINUS | _BLANK


def is_flags(cells: Iterable[str]) -> bool:
    return all(cell.lower() in _FLAGS for cell in set(cells))


def is_mostly_flags(columns: Iterable[list[str]]) -> bool:
    """Whether other values are so rare that they are slips, not amounts."""
    cells = [cell.lower() for column in columns for cell in column[:1000] if cell]
    return sum(cell in _FLAGS for cell in cells) >= 0.9 * len(cells) and not any(
        "." in cell for cell in set(cells) - _FLAGS
    )


def read_flags(columns: dict[str, list[str]], table: Table, options: LabelOptions) -> Labels:
    names = list(map(class_name, columns))
    for name in names:
        if fault := name_fault(name) or (names.count(name) > 1 and f"two columns are named {name!r}"):
            raise DataError(f"{table.where}: {fault}", hint="Rename the column.")
    spelled = {cell: cell.lower() for cells in columns.values() for cell in set(cells)}
    found = set(spelled.values())
    yes = YES | _MINUS if options.uncertain == "yes" else YES
    yes, blank = ({cell for cell, lower in spelled.items() if lower in kind} for kind in (yes, _BLANK))
    odd = {cell for cell, lower in spelled.items() if lower not in _FLAGS}
    # Beside an outright no, a row of blanks has no labels, but a single blank could mean anything.
    has_no = bool(found & (_NO | _MINUS))
    unclear = {cell for cell, lower in spelled.items() if lower in _MINUS and found & _NO} | (
        blank if has_no else set()
    )

    values: list[tuple[str, ...]] = []
    seen: dict[tuple[str, ...], tuple[str, ...]] = {}
    doubts: dict[tuple[str, str], int] = {}
    single = True
    for row, cells in enumerate(zip(*columns.values(), strict=True)):
        labels = tuple(name for name, cell in zip(names, cells, strict=True) if cell in yes)
        values.append(seen.setdefault(labels, labels))
        if blank.issuperset(cells) or row in table.faults:
            continue
        single = single and len(labels) == 1
        if not (odd.isdisjoint(cells) and unclear.isdisjoint(cells)):
            for name, cell in zip(names, cells, strict=True):
                if cell in odd:
                    table.reject(row, f"{cell!r} in the column {name!r} is neither 0 nor 1")
                elif cell in unclear:
                    doubts.setdefault((name, cell), row)
    if doubts and not options.uncertain:
        raise DataError(
            f"{table.where} has class columns with more than yes and no",
            [
                Problem(name, f"holds {cell or 'a blank'} ({table.place(row)})")
                for (name, cell), row in doubts.items()
            ],
            "Pass --uncertain yes or --uncertain no to say what -1 means. A blank is then no.",
        )
    return Labels(options.task or ("single" if single else "multi"), values, names)


def is_nhot(rows: Sequence[Sequence[str]]) -> bool:
    """Whether these lists are rows of 0 and 1, and not class ids."""
    widths = {len(row) for row in rows if row}
    return (
        len(widths) == 1
        and widths != {1}
        and all(is_flags(row) and row[0][-1].isdigit() for row in rows if row)
    )
