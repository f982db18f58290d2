"""Where bytes live: sources that are only read, and folders that are written atomically."""

import os

from datatool.core.errors import UsageError
from datatool.storage.folder import Folder, Source
from datatool.storage.local import LocalFolder

Location = str | os.PathLike[str]


def is_remote(location: Location) -> bool:
    return "://" in os.fspath(location)


def is_url(name: str) -> bool:
    return name[:8].lower().startswith(("http://", "https://"))


def open_folder(location: Location) -> Folder:
    place = os.fspath(location)
    if not place:
        raise UsageError("a path is empty", hint="Is a variable not set?")
    if not is_remote(place):
        return LocalFolder(place)
    if place.startswith("s3://"):
        from datatool.storage.bucket import BucketFolder

        return BucketFolder(place)
    if is_url(place):
        from datatool.storage.web import WebFolder

        return WebFolder(place)
    raise UsageError(f"datatool cannot open {place.partition('://')[0]}://", hint="Give a path, or s3://.")


def open_source(location: Location) -> Source:
    """A folder of images, or an .npz file that stands in for one."""
    if os.fspath(location).lower().endswith(".npz"):
        from datatool.storage.arrays import ArraySource

        return ArraySource(os.fspath(location))
    return open_folder(location)


def open_parent(location: Location) -> tuple[Folder, str]:
    """The folder that holds a lone file, and the file's name in it."""
    parent, name = os.path.split(os.fspath(location))
    return open_folder(parent or "."), name


def read_file(location: Location) -> bytes:
    folder, name = open_parent(location)
    return folder.read(name)


def write_file(location: Location, data: bytes) -> None:
    """Write a lone file atomically. Its mtime is new even where its bytes are not."""
    folder, name = open_parent(location)
    folder.write(name, data)
