"""Which folders are ours. An output is marked, and one with someone else's files is refused."""

import json
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from datatool.core.errors import DataError, Problem
from datatool.core.formats import json_bytes
from datatool.storage.folder import PRIVATE, Folder, Source, is_clutter

_MARK = f"{PRIVATE}/owner.json"
# A CI cache or a copy may leave hidden folders out, so the file written last tells the kind too.
_LAST_FILES = {
    "dataset": "manifest.json",
    "index": "index.json",
    "mirror": "resized.json",
    "export": "export.json",
}


def kind_of(folder: Folder) -> str | None:
    """dataset, index, mirror or export for a folder that datatool wrote, else None."""
    with suppress(OSError, ValueError, KeyError):
        return str(json.loads(folder.read(_MARK))["kind"])
    for kind, name in _LAST_FILES.items():
        with suppress(OSError, ValueError, KeyError, TypeError):
            if json.loads(folder.read(name))["format"] == f"datatool-{kind}":
                return kind
    return None


def is_derived(folder: Folder, source: Source) -> bool:
    """Whether a folder inside a source is an output, and so no part of it.

    Resized images from elsewhere do count: `small/train` and `small/val` make up the source `small`.
    """
    with suppress(OSError, ValueError, KeyError):
        mark = json.loads(folder.read(_MARK))
        return bool(mark["kind"] != "mirror" or contains(source.location, resolve(folder, mark["source"])))
    return False


def require_free(folder: Folder, kind: str, welcome: Collection[str] = ()) -> None:
    """Refuse a folder that is neither empty nor an earlier output of this kind."""
    found = kind_of(folder)
    names = [name for name in folder.names() if not is_clutter(name) and name not in welcome]
    if names and found != kind:
        holds = f"a datatool {found}" if found else "files that datatool did not write"
        raise DataError(
            f"{folder.location} holds {holds}",
            [Problem(name) for name in names[:5]],
            "Give -o a new or empty folder.",
        )


@contextmanager
def claim(
    folder: Folder, kind: str, welcome: Collection[str] = (), source: str | None = None
) -> Iterator[None]:
    """Make the folder ours, and this run its only writer."""
    require_free(folder, kind, welcome)
    with folder.exclusive():
        require_free(folder, kind, welcome)  # the run that we waited for may have filled it
        folder.update(_MARK, json_bytes({"kind": kind, "source": source and refer(folder, source)}))
        yield


def refer(folder: Folder, location: str) -> str:
    """A location as a folder notes it: relative where it can be, so that both may move together."""
    if "://" in location:
        return location
    real = os.path.realpath(location)
    if "://" not in folder.location:
        with suppress(ValueError):  # on another drive
            return os.path.relpath(real, os.path.realpath(folder.location)).replace(os.sep, "/")
    return real


def resolve(folder: Folder, reference: str) -> str:
    """The location that `refer` noted."""
    if "://" in reference or os.path.isabs(reference):
        return reference
    return os.path.normpath(os.path.join(os.path.realpath(folder.location), reference))


def contains(outer: str, inner: str) -> bool:
    """Whether `inner` is `outer` or lies below it."""
    outer, inner = (
        (place if "://" in place else os.path.realpath(place).replace(os.sep, "/")).rstrip("/") + "/"
        for place in (outer, inner)
    )
    return inner.startswith(outer)
