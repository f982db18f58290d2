"""A picture's ICC profile, also where the file only names its colour space."""

import struct
from contextlib import suppress

from PIL import ExifTags, Image

_Triple = tuple[float, float, float]
_D50 = (0.9642, 1.0, 0.8249)


def matrix_profile(primaries: list[_Triple], curve: list[float]) -> bytes:
    """The smallest profile. `primaries` are XYZ at D50; `curve` is a gamma, or ICC's g, a, b, c, d."""

    def fixed(values: _Triple | list[float]) -> bytes:
        return b"".join(struct.pack(">i", round(value * 65536)) for value in values)

    tone = b"para" + struct.pack(">4xH2x", 0 if len(curve) == 1 else 3) + fixed(curve)
    tags = dict.fromkeys([b"rTRC", b"gTRC", b"bTRC"], tone)
    for name, xyz in zip([b"rXYZ", b"gXYZ", b"bXYZ", b"wtpt"], [*primaries, _D50], strict=True):
        tags[name] = b"XYZ \0\0\0\0" + fixed(xyz)
    table, body, start = struct.pack(">I", len(tags)), b"", 132 + 12 * len(tags)
    for name, data in tags.items():
        table += name + struct.pack(">II", start + len(body), len(data))
        body += data
    header = struct.pack(">I4xI", start + len(body), 0x04000000) + b"mntrRGB XYZ " + bytes(12) + b"acsp"
    return (header.ljust(68, b"\0") + fixed(_D50)).ljust(128, b"\0") + table + body


ADOBE_RGB = matrix_profile(
    [(0.6097, 0.3111, 0.0195), (0.2053, 0.6257, 0.0609), (0.1492, 0.0632, 0.7446)], [563 / 256]
)
DISPLAY_P3 = matrix_profile(
    [(0.5151, 0.2412, -0.0011), (0.2920, 0.6922, 0.0419), (0.1571, 0.0666, 0.7841)],
    [2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045],
)


def profile_of(image: Image.Image) -> bytes | None:
    if (profile := image.info.get("icc_profile")) and isinstance(profile, bytes):
        return profile
    if (image.info.get("nclx_profile") or {}).get("color_primaries") == 12:
        return DISPLAY_P3
    # Cameras that are set to Adobe RGB say so only by the index R03.
    if b"R03\0" in (image.info.get("exif") or b""):
        with suppress(Exception):  # a broken EXIF block says nothing
            if image.getexif().get_ifd(ExifTags.IFD.Interop).get(1) == "R03":
                return ADOBE_RGB
    return None
