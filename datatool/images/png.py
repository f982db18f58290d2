"""What Pillow does not tell of a PNG."""

import struct
import zlib
from collections.abc import Iterator

_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}  # by colour type


def depth(data: bytes) -> int:
    """Bits a channel in the file."""
    return data[24]


def lacks_rows(data: bytes) -> bool:
    """Whether the pixels end early in a file that is otherwise in order. Pillow leaves the rest black."""
    width, height, bits, color = struct.unpack_from(">IIBB", data, 16)
    missing = height * (1 + (width * bits * _CHANNELS[color] + 7) // 8)  # interlacing only adds to this
    inflater = zlib.decompressobj()
    for name, chunk in _chunks(data):
        if name == b"IDAT" and missing > 0:
            missing -= len(inflater.decompress(chunk[8:-4], missing))
    return bool(missing > 0)


def without_text(data: bytes) -> bytes:
    """Pillow refuses a whole file for a note in it that is very long or has a wrong checksum."""
    kept = (chunk for name, chunk in _chunks(data) if name not in (b"tEXt", b"zTXt", b"iTXt"))
    return b"".join([data[:8], *kept])


def _chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    at = 8
    while at + 8 <= len(data):
        length, name = struct.unpack_from(">I4s", data, at)
        yield name, data[at : at + length + 12]
        at += length + 12
