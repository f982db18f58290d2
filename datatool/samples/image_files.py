"""Which of a source's files are meant as images."""

import re
from collections.abc import Iterable
from contextlib import suppress

from datatool.storage.folder import Folder, Source

# A file so named is a sample even if it is damaged, so that the damage is reported.
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".png", ".webp", ".avif", ".tif", ".tiff", ".bmp", ".gif", ".ppm", ".pgm", ".pbm"),
    *(".pnm", ".heic", ".heif", ".jpe", ".jfif", ".mpo"),
)
# Never opened to find out. Camera raw files begin as TIFF does, but hold only a thumbnail that way.
_OTHER_SUFFIXES = (
    *(".txt", ".csv", ".tsv", ".json", ".jsonl", ".xml", ".md", ".yaml", ".yml", ".lst", ".npy", ".npz"),
    *(".cr2", ".nef", ".arw", ".dng", ".orf", ".rw2", ".pef", ".srw"),
)
_SIGNATURES = {
    "jpeg": rb"\xff\xd8\xff",
    "png": rb"\x89PNG",
    "webp": rb"RIFF....WEBP",
    "avif": rb"....ftyp(avi[fs]|m[is]f1....(....){0,6}avi[fs])",
    "heic": rb"....ftyp(he[iv][cxms]|m[is]f1)",
    "tiff": rb"II[*+]\0|MM\0[*+]",
    "gif": rb"GIF8[79]a",
    "bmp": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "ppm": rb"P[1-6f]\s+[0-9#]",
}
_SIGNATURE = re.compile(b"|".join(b"(?P<%b>%b)" % (k.encode(), v) for k, v in _SIGNATURES.items()), re.DOTALL)


def format_of(data: bytes) -> str | None:
    """The image format that a file's first bytes announce."""
    match = _SIGNATURE.match(data)
    return match.lastgroup if match else None


def find_images(source: Source, names: Iterable[str]) -> list[str]:
    """The images among the names: by suffix or, where that says nothing, by their first bytes."""
    return [name for name in names if name.lower().endswith(IMAGE_SUFFIXES) or _begins_as_image(source, name)]


def _begins_as_image(source: Source, name: str) -> bool:
    if isinstance(source, Folder) and not name.lower().endswith(_OTHER_SUFFIXES):
        with suppress(OSError), source.open(name) as file:
            return format_of(file.read(64)) is not None
    return False
