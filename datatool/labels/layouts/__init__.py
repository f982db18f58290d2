"""A module a layout, and the search for the one that a source or `--labels` has.

A layout of files is a function `read(shelf, job)`. It returns None where the shelf does not hold its files.
"""

import os
import posixpath
from collections import Counter
from collections.abc import Iterator

from datatool.core.errors import DataError, Problem, UsageError
from datatool.labels.files import LabelFile, Shelf
from datatool.labels.job import Job
from datatool.labels.layouts import arrays, cub, fold_files, folder_tables, folders, lists, mxnet, table
from datatool.labels.listing import Listing
from datatool.labels.tables.header import TABLE_SUFFIXES
from datatool.storage import open_folder, open_parent
from datatool.storage.owner import contains

_SETS = (cub.read, fold_files.read, lists.read, mxnet.read)  # known by the names of their files
_BESIDE_IMAGES = (folder_tables.read, arrays.read)  # a file in each folder, at any depth
_SET_FILES = ("images.txt", "labels.txt", "image_class_labels.txt")


def find_listing(job: Job, others: list[str]) -> Listing:
    """`others` are the files of the source that are not images."""
    options = job.options
    if options.labels is not None:
        return _given(options.labels, job)
    assert job.source
    if not options.class_folders:
        files = [
            LabelFile(job.source, name, options.encoding, name[: name.rfind("/") + 1]) for name in others
        ]
        shelves = [Shelf(files, folder) for folder in _label_folders(job.images, files)]
        tries = [(read, shelf) for shelf in shelves for read in _SETS]
        for read, shelf in [*tries, *((read, Shelf(files)) for read in _BESIDE_IMAGES)]:
            if listing := read(shelf, job):
                return listing
        if options.task != "unlabelled" and (listing := _stray(shelves, job)):
            return listing
    if options.path_column or options.label_column or options.part_column:
        raise UsageError(
            f"columns are named, and {job.source.location} has no table in use", hint="Pass --labels FILE."
        )
    return folders.read(job)


def _given(location: str, job: Job) -> Listing:
    parent, name = open_parent(location)
    encoding = job.options.encoding
    if parent.exists(name) or not (names := _walk(location)):
        home = _home(parent.location, job)
        file = LabelFile(parent, name, encoding, home or "")
        if file.suffix != ".txt" and file.suffix != ".lst":
            return _one_file(file, Shelf([]), job)
        shelf = Shelf(LabelFile(parent, other, encoding, home or "") for other in parent.names())
        listing = (
            (cub.read(shelf, job) or fold_files.read(shelf, job)) if name.lower() in _SET_FILES else None
        )
        return listing or _one_file(file, shelf, job)

    store, home = open_folder(location), _home(location, job) or ""
    files = [LabelFile(store, name, encoding, home + name[: name.rfind("/") + 1]) for name in names]
    shelf = Shelf(files)
    for read in (*_SETS, *_BESIDE_IMAGES):
        if listing := read(shelf, job):
            return listing
    return _choose(_candidates(shelf), shelf, job, location)


def _walk(location: str) -> list[str]:
    try:
        names = open_folder(location).walk()
    except (FileNotFoundError, NotADirectoryError):
        return []
    if not names and os.path.isdir(location):
        raise DataError(f"{location} holds no label files", hint="Check the path.")
    return names


def _home(folder: str, job: Job) -> str | None:
    """Where in the source a folder lies, if it does."""
    if not (job.source and contains(job.source.location, folder)):
        return None
    outer, inner = (
        place if "://" in place else os.path.realpath(place) for place in (job.source.location, folder)
    )
    return f"{inner[len(outer.rstrip('/')) :].replace(os.sep, '/').strip('/')}/".lstrip("/")


def _one_file(file: LabelFile, shelf: Shelf, job: Job) -> Listing:
    if file.suffix == ".npy":
        return arrays.read_file(file, job)
    if file.suffix == ".npz":
        raise UsageError(f"--labels takes an .npy file, not {file.where}", hint="Give an .npz as the source.")
    if file.suffix == ".lst" and mxnet.is_lst(file):
        return mxnet.read_files({file: ""}, shelf, job)
    if file.suffix in (".txt", ".lst", ".list") and lists.is_list(file, job):
        return lists.read_files({file: ""}, shelf, job)
    return table.read_files({file: ""}, job)


def _label_folders(images: list[str], files: list[LabelFile]) -> Iterator[str]:
    """Where labels of the whole source may lie: above most images, or in a folder of their own there."""
    if not files:
        return
    holds: Counter[str] = Counter()
    for folder, count in Counter(path.rpartition("/")[0] for path in images).items():
        while folder:
            holds[f"{folder}/"] += count
            folder = posixpath.dirname(folder)
    above = {"", *(folder for folder, count in holds.items() if count * 2 > len(images))}
    for home in sorted({file.home for file in files}, key=lambda home: (home.count("/"), home)):
        if home in above or (not holds[home] and home[: home.rfind("/", 0, -1) + 1] in above):
            yield home


def _candidates(shelf: Shelf) -> list[LabelFile]:
    files = shelf.ending(*TABLE_SUFFIXES, ".lst", ".npy")
    texts = [file for file in shelf.ending(".txt", ".json") if not file.stem.lower().startswith("readme")]
    files += texts if len(texts) <= 20 else []  # more are notes on single images
    return [file for file in files if "submission" not in file.stem.lower()]


def _choose(files: list[LabelFile], shelf: Shelf, job: Job, where: str) -> Listing:
    """The one label file among these, or the tables of the parts."""
    tables = [file for file in files if file.suffix in TABLE_SUFFIXES]
    if len(files := tables or files) == 1:
        return _one_file(files[0], shelf, job)
    if parts := table.by_part(tables):
        return table.read_files(parts, job)
    trouble = "several files that could be the labels" if files else "no label files"
    raise DataError(
        f"{where} holds {trouble}", [Problem(file.name) for file in files], "Name one with --labels FILE."
    )


def _stray(shelves: list[Shelf], job: Job) -> Listing | None:
    """Label files with names of the user's own. They count where the folders give no classes."""
    assert job.source
    candidates = {file: shelf for shelf in shelves for file in _candidates(shelf)}
    if not candidates:
        return None
    classes = {name for names in folders.classes_by_folder(job).values() for name in names}
    cells = {file: table.glance(file, job) for file in candidates}
    naming = [
        file for file, columns in cells.items() if any(_names_images(column, job) for column in columns)
    ]
    asked = job.options.label_column or job.options.path_column
    if len(classes) > 1 and not asked:
        # Folders such as images_001 are not classes, which shows in a table that does not know them.
        naming = [file for file in naming if len(cells[file]) > 1 and not _tells(cells[file], classes)]
        if not naming:
            return None
        trouble, way = "both class folders and a file of other labels", "--class-folders for the folders"
    elif naming:
        return _choose(naming, candidates[naming[0]], job, job.source.location)
    elif naming := [file for file in candidates if file.suffix in (*TABLE_SUFFIXES, ".npy")]:
        trouble, way = "a file that could be labels, but does not name its images", "--task unlabelled"
    else:
        return None
    raise DataError(
        f"{job.source.location} holds {trouble}",
        [Problem(file.name) for file in naming],
        f"Pass --labels {naming[0].where} to read it, or {way}.",
    )


def _names_images(cells: list[str], job: Job) -> bool:
    """Small numbers may fit images by chance, so most of a column must fit, or most of the images."""
    some = len(cells[:: len(cells) // 200 + 1])
    hits = job.count_images(cells)
    return hits > 0 and hits * 2 >= min(some, len(job.images) * some / len(cells))


def _tells(columns: list[list[str]], classes: set[str]) -> bool:
    """Whether a column holds the classes that the folders give."""
    folded = {name.casefold() for name in classes}
    return any(len(folded & {cell.casefold() for cell in set(cells)}) * 2 > len(folded) for cells in columns)
