"""What Pillow does not tell of a PNG."""

import struct
import zlib

_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}  # by colour type


def depth(data: bytes) -> int:
    """Bits a channel in the file."""
    return data[24]


def lacks_rows(data: bytes) -> bool:
    """Whether the pixels end early in a file that is otherwise in order. Pillow leaves the rest black."""
    width, height, bits, color = struct.unpack_from(">IIBB", data, 16)
    missing = height * (1 + (width * bits * _CHANNELS[color] + 7) // 8)  # interlacing only adds to this
    inflater, at = zlib.decompressobj(), 8
    while missing > 0 and at + 8 <= len(data):
        length, name = struct.unpack_from(">I4s", data, at)
        if name == b"IDAT":
            missing -= len(inflater.decompress(data[at + 8 : at + 8 + length], missing))
        at += length + 12
    return bool(missing > 0)
