"""Each image read once, by the workers, into a table of sketches. Thumbnails wait on the disk."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from datatool.audit.hashes import SPECTRA_SHAPE
from datatool.audit.places import Place, read_place
from datatool.audit.sketch import Sketch
from datatool.audit.store import Store, cache_folder, store_path
from datatool.cache.memo import Memo
from datatool.core.errors import plural
from datatool.core.hashing import digest, digest_value
from datatool.core.messages import progress, say
from datatool.images.options import MAX_FILE_BYTES, BadImage
from datatool.storage import is_remote, open_folder
from datatool.storage.folder import Source, Stamp
from datatool.storage.owner import contains
from datatool.workers import Crash, Pool

BLANK_CONTRAST = 10  # grey levels

_ROW = np.dtype(
    [
        ("content", "S32"),  # the hash of the file's bytes; empty where it does not decode
        ("look", "S32"),  # the hash of its thumbnail
        ("offset", np.int64),
        ("length", np.int32),
        ("width", np.int32),
        ("height", np.int32),
        ("highlight", np.uint8),
        ("contrast", np.uint8),
        ("sharpness", np.float32),
    ]
)


class Survey:
    """A row a sample, by position."""

    def __init__(self, count: int, spool: IO[bytes]) -> None:
        self.rows = np.zeros(count, _ROW)
        self.spectra = np.zeros((count, *SPECTRA_SHAPE), np.int8)
        self.unreadable: dict[int, str] = {}  # why
        self.absent: set[int] = set()  # those of them that have no file
        self._spool = spool

    def add(self, position: int, content: str, sketch: Sketch) -> None:
        *measures, spectra, thumbnail = sketch
        offset = self._spool.seek(0, os.SEEK_END)
        self.rows[position] = (content, digest(thumbnail), offset, self._spool.write(thumbnail), *measures)
        self.spectra[position] = np.frombuffer(spectra, np.int8).reshape(SPECTRA_SHAPE)

    def readable(self) -> NDArray[np.int64]:
        return np.flatnonzero(self.rows["content"] != b"")

    def blank(self) -> NDArray[np.bool_]:
        return self.rows["contrast"] < BLANK_CONTRAST

    def thumbnail(self, position: int) -> bytes:
        self._spool.seek(self.rows["offset"][position])
        return self._spool.read(self.rows["length"][position])


class _Seen(NamedTuple):
    content: str
    sketch: Sketch
    decoded: bool


@contextmanager
def open_survey(source: Source | None, places: Sequence[Place], pool: Pool) -> Iterator[Survey]:
    with SpooledTemporaryFile(64 << 20) as spool:
        survey = Survey(len(places), spool)
        if source:
            keeping = not contains(source.location, cache_folder())  # a source is only read
            with closing(Store(store_path(), keeping)) as store, _stamp_memo(source, keeping) as memo:
                decoded = _fill(survey, source, places, pool, store, memo)
            known = len(places) - len(survey.unreadable) - decoded
            say(f"Looked at {plural(len(places), 'image')}" + f", {known:,} of them known" * bool(known))
        yield survey


@contextmanager
def _stamp_memo(source: Source, keeping: bool) -> Iterator[Memo | None]:
    """The content hash of each of this source's files, so that unchanged ones are not even read."""
    location = source.location if is_remote(source.location) else os.path.realpath(source.location)
    memo = None
    with suppress(OSError):
        memo = Memo(open_folder(cache_folder()), digest_value(location))
    try:
        yield memo
    finally:
        if memo and keeping:
            with suppress(OSError):
                memo.save()


def _fill(
    survey: Survey, source: Source, places: Sequence[Place], pool: Pool, store: Store, memo: Memo | None
) -> int:
    """Tell how many images had to be decoded."""
    files = list(dict.fromkeys(place.file for place in places))
    stamps: dict[str, Stamp | None] = dict(zip(files, source.stamps(files), strict=True))
    unknown, decoded = [], 0
    for position, place in enumerate(places):
        stamp = stamps[place.file]
        if stamp is None and place.checksum:
            survey.unreadable[position] = f"its shard {place.file} is missing; build the dataset again"
        elif stamp is None:
            survey.unreadable[position] = source.why_missing(place.file)
            survey.absent.add(position)
        elif (place.length or stamp.size) > MAX_FILE_BYTES:
            survey.unreadable[position] = f"past the limit of {MAX_FILE_BYTES >> 30} GiB a file"
        elif memo and (content := memo.recall(_name(place), stamp)) and (sketch := store.get(content)):
            survey.add(position, content, sketch)
        else:
            unknown.append(position)
    for position, seen in _look_at_all(source, places, unknown, pool, store.path):
        if isinstance(seen, str):
            survey.unreadable[position] = seen
            continue
        survey.add(position, seen.content, seen.sketch)
        if memo:
            memo.note(_name(places[position]), stamps[places[position].file], seen.content)
        if seen.decoded:
            store.put(seen.content, seen.sketch)
            decoded += 1
    return decoded


def _name(place: Place) -> str:
    return f"{place.file}@{place.offset}" if place.checksum else place.file


def _look_at_all(
    source: Source, places: Sequence[Place], positions: list[int], pool: Pool, store: str
) -> Iterator[tuple[int, _Seen | str]]:
    """As they finish, since `Pool.map` would hold every thumbnail in memory."""
    if not positions:
        return
    size = max(1, min(64, len(positions) // (16 * pool.width)))
    batches = [positions[start : start + size] for start in range(0, len(positions), size)]
    with progress("Looking", len(positions)) as advance:
        while batches:
            tasks, batches = ({at: places[at] for at in batch} for batch in list(batches)), []
            for task, done in pool.run(partial(_look, source, store), tasks):
                if isinstance(done, Crash) and len(task) > 1:
                    batches += [[at] for at in task]
                    continue
                yield from zip(task, [done.reason] if isinstance(done, Crash) else done, strict=True)
                advance(len(task))


def _look(source: Source, store_path: str, places: dict[int, Place]) -> list[_Seen | str]:
    """A worker that happens to see the store knows moved files by it. Any other decodes them."""
    from datatool.audit.drawing import draw_sketch

    def look(place: Place) -> _Seen | str:
        try:
            data, content = read_place(source, place)
            known = store.get(content)
            return _Seen(content, known or draw_sketch(data), decoded=not known)
        except BadImage as bad:
            return bad.reason

    with closing(Store(store_path)) as store:
        return [look(place) for place in places.values()]
