"""Files that are joined on an image's id, as in CUB-200."""

from datatool.labels.files import LabelFile, Shelf
from datatool.labels.job import Job
from datatool.labels.layouts.lists import named_labels
from datatool.labels.listing import Listing, Table

_PARTS = {"1": "train", "0": "test"}


def read(shelf: Shelf, job: Job) -> Listing | None:
    images, labels = shelf.get("images.txt"), shelf.get("image_class_labels.txt")
    classes, split = shelf.get("classes.txt"), shelf.get("train_test_split.txt")
    if not (images and labels):
        return None
    rows = _rows(images)
    table = Table.of(images, [line for line, _, _ in rows])
    ids, names = [key for _, key, _ in rows], [name for _, _, name in rows]
    first_rows: dict[str, int] = {}
    for row, key in enumerate(ids):
        if names[first_rows.setdefault(key, row)] != names[row]:
            for sharer in (first_rows[key], row):
                table.reject(sharer, f"the id {key} is given to several images")

    pieces: list[tuple[str, ...]] = [(value,) if value else () for value in _join(labels, ids, table)]
    parts = [""] * len(ids)
    for row, value in enumerate(_join(split, ids, table) if split else ()):
        if value not in _PARTS:
            table.reject(row, f"{value!r} in train_test_split.txt is neither 1 nor 0")
        parts[row] = _PARTS.get(value, "")

    # A label whose id has no image is a row too, so that it is named.
    orphans = [(line, key) for line, key, _ in _rows(labels) if key not in first_rows]
    strays = Table.of(labels, [line for line, _ in orphans])
    strays.faults = dict.fromkeys(range(len(orphans)), "this id is not in images.txt")
    table = Table.joined([table, strays])
    names += [key for _, key in orphans]
    found = named_labels(pieces + [()] * len(orphans), table, classes, job)
    parts += [""] * len(orphans)
    return Listing("CUB files", names, found, parts, table, companions=[labels, classes, split])


def _rows(file: LabelFile) -> list[tuple[int, str, str]]:
    """Each line's number, its id and the rest."""
    fields = ((at, [*line.split(maxsplit=1), ""]) for at, line in file.filled_lines().items())
    return [(at, key, rest) for at, (key, rest, *_) in fields]


def _join(file: LabelFile, ids: list[str], table: Table) -> list[str]:
    values: dict[str, set[str]] = {}
    for _, key, value in _rows(file):
        if value:
            values.setdefault(key, set()).add(value)
    for row, key in enumerate(ids):
        if len(values.get(key, ())) != 1:
            table.reject(
                row, f"the id {key} has {'several lines' if key in values else 'no line'} in {file.name}"
            )
    return [min(values.get(key, [""])) for key in ids]
