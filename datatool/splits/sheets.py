"""Rows of a file that a user may have saved from a spreadsheet, and the samples that its paths mean."""

from collections.abc import Iterable, Iterator, Sequence

from datatool.labels.files import LabelFile
from datatool.labels.lookup import Lookup, split_suffix
from datatool.labels.tables import formats
from datatool.labels.tables.formats import Row

HEAD = 60  # the rows among which a header is looked for


def is_workbook(file: LabelFile) -> bool:
    return file.suffix in (".xlsx", ".xlsm")


def filled_rows(file: LabelFile) -> Iterator[Row]:
    """Each row that holds anything, with its line. Of a workbook, the longest sheet is read."""
    rows: Iterable[Row]
    if is_workbook(file):
        sheets = sorted(formats.sheets(file).values(), key=len, reverse=True)
        rows = sheets[0] if sheets else []
    else:
        rows = formats.delimited_rows(file, formats.delimiter_of(file) or ",")
    return (row for row in rows if any(row[1]) and not row[1][0].startswith("```"))


def cell(cells: list[str], place: int) -> str:
    return cells[place] if place < len(cells) else ""


class Finder:
    def __init__(self, paths: Sequence[str]) -> None:
        self.positions = {path: at for at, path in enumerate(paths)}
        self._lookup = Lookup(list(paths))

    def find(self, name: str) -> list[int]:
        """The sample of this path or else all that it could mean, as label files are matched."""
        if name in self.positions:
            return [self.positions[name]]
        suffix = split_suffix(name)[1]
        paths = (candidate.path for candidate in self._lookup.candidates(name)) if name else ()
        return [self.positions[path] for path in paths if suffix in ("", split_suffix(path)[1])]
