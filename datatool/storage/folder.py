"""What the rest of the program may ask of storage. Names are relative, with `/`.

Sources and folders pickle, so that workers read and write for themselves. Their faults are `OSError`s.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import IO, NamedTuple

PRIVATE = ".datatool"  # in each output: all that belongs to one machine
WAITING = f"{PRIVATE}/new"  # finished work, until the commit

_CLUTTER = {"__macosx", "__pycache__", "@eadir", "$recycle.bin", "thumbs.db", "desktop.ini"}


def is_clutter(name: str) -> bool:
    """Hidden files, and what file managers and archivers leave behind."""
    return name.startswith(".") or name.lower() in _CLUTTER


class Stamp(NamedTuple):
    """What is known of a file without reading it."""

    size: int
    version: str  # changes whenever the content may have
    changed: float = 0.0  # when, where a second change in the same instant could keep the version


class Draft(NamedTuple):
    """A file without a name. It is thrown away unless `keep` gives it one."""

    file: IO[bytes]
    keep: Callable[[str], None]


class Source(ABC):
    def __init__(self, location: str) -> None:
        self.location = location

    def where(self, name: str) -> str:
        """The name as the user would type it."""
        return f"{self.location.rstrip('/')}/{name}"

    @abstractmethod
    def walk(self, skip: str | None = None) -> list[str]:
        """Every file at any depth, sorted, without clutter, datatool's outputs or the folder `skip`."""

    @abstractmethod
    def stamps(self, names: Sequence[str]) -> list[Stamp | None]:
        """A stamp for each name, or None where there is no such file."""

    @abstractmethod
    def read(self, name: str) -> bytes: ...

    def read_soon(self, name: str) -> None:  # noqa: B027
        """A hint, so that the storage may fetch a file while the caller works on another."""

    def exists(self, name: str) -> bool:
        return self.stamps([name])[0] is not None

    def why_missing(self, name: str) -> str:
        return "no such file"


class Folder(Source):
    renames: bool  # whether a move is quick and atomic

    @abstractmethod
    def names(self, subfolder: str = "") -> list[str]:
        """The files and folders right in a folder, hidden ones too. A missing folder has none."""

    @abstractmethod
    def open(self, name: str) -> IO[bytes]: ...

    @abstractmethod
    def read_range(self, name: str, offset: int, length: int) -> bytes:
        """Fewer bytes where the file ends early."""

    @abstractmethod
    def draft(self) -> AbstractContextManager[Draft]: ...

    @abstractmethod
    def move(self, name: str, new_name: str) -> None: ...

    @abstractmethod
    def remove(self, name: str) -> None:
        """Remove a file, if it is there, and the folders that this leaves empty."""

    @abstractmethod
    def flush(self) -> None:
        """Make the names given so far outlast a power cut."""

    @abstractmethod
    def exclusive(self) -> AbstractContextManager[None]:
        """Keep other runs out, as far as this storage can."""

    @contextmanager
    def create(self, name: str) -> Iterator[IO[bytes]]:
        """A file that gets its name only when it is whole and on the disk."""
        with self.draft() as draft:
            yield draft.file
            draft.keep(name)

    def write(self, name: str, data: bytes) -> None:
        with self.create(name) as file:
            file.write(data)

    def update(self, name: str, data: bytes) -> bool:
        """Write only if the bytes differ, and tell whether they did."""
        [stamp] = self.stamps([name])
        if stamp and stamp.size == len(data) and self.read(name) == data:
            return False
        self.write(name, data)
        return True
