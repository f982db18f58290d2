import io
import struct

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms

from datatool.images.options import BadImage
from tests.images.support import pixels, psnr, saved, stored
from tests.support import picture

RAMP = np.tile(np.arange(256), (4, 1))
D50 = (0.9642, 1.0, 0.8249)
ADOBE_RGB = [(0.6097, 0.3111, 0.0195), (0.2053, 0.6257, 0.0609), (0.1492, 0.0632, 0.7446)]  # XYZ, at D50


def rgb_profile(primaries, gamma):
    """The smallest ICC profile there is: three primaries and a curve."""

    def xyz(values):
        return b"XYZ \0\0\0\0" + struct.pack(">3i", *(round(value * 65536) for value in values))

    curve = b"curv\0\0\0\0" + struct.pack(">IHH", 1, round(gamma * 256), 0)
    tags = {b"wtpt": xyz(D50), b"rTRC": curve, b"gTRC": curve, b"bTRC": curve}
    tags |= dict(zip([b"rXYZ", b"gXYZ", b"bXYZ"], map(xyz, primaries), strict=True))
    table, body, start = struct.pack(">I", len(tags)), b"", 132 + 12 * len(tags)
    for name, data in tags.items():
        table += name + struct.pack(">II", start + len(body), len(data))
        body += data
    header = struct.pack(">I4xI", start + len(body), 0x02100000) + b"mntrRGB XYZ " + bytes(12) + b"acsp"
    return (header.ljust(68, b"\0") + xyz(D50)[8:]).ljust(128, b"\0") + table + body


@pytest.mark.parametrize("format", ["PNG", "TIFF", "PPM"])
def test_a_16_bit_ramp_is_still_a_ramp(format):
    data = saved(Image.fromarray((RAMP * 257).astype(np.uint16)), format)
    assert (pixels(data) == RAMP[..., None]).all()
    assert (pixels(data, color="gray") == RAMP).all()


@pytest.mark.parametrize("suffix", [".png", ".tiff", ".ppm"])
def test_16_bit_colour_is_brought_to_8(suffix):
    rgb = np.stack([RAMP, 255 - RAMP, RAMP // 2], axis=2)
    data = cv2.imencode(suffix, (rgb[..., ::-1] * 257).astype(np.uint16))[1].tobytes()
    assert (pixels(data) == rgb).all()
    assert stored(data, format="png") != data


@pytest.mark.parametrize("white", [1, 255])
def test_float_pixels_are_scaled_by_their_range(white):
    assert (
        pixels(saved(Image.fromarray((RAMP * white / 255).astype(np.float32)), "TIFF"))[..., 0] == RAMP
    ).all()


@pytest.mark.parametrize("values", [(RAMP * 8 - 1000).astype(np.int32), (RAMP * 100).astype(np.float32)])
def test_values_without_a_known_white_are_refused_and_not_clipped(values):
    with pytest.raises(BadImage, match="black and white are unknown"):
        stored(saved(Image.fromarray(values), "TIFF"))


def test_a_cmyk_jpeg_has_the_right_colours():
    data = saved(picture(3, (256, 192)).convert("CMYK"), "JPEG", quality=98)
    assert psnr(pixels(data), picture(3, (256, 192))) > 40
    assert psnr(pixels(data, size=24), picture(3, (256, 192)).resize((32, 24), Image.LANCZOS)) > 38


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("options", [{}, {"size": 8}])
def test_adobe_rgb_becomes_srgb(format, options):
    profile = rgb_profile(ADOBE_RGB, 2.2)
    data = saved(Image.new("RGB", (64, 64), (100, 180, 90)), format, icc_profile=profile)
    # By the published matrices: linear red is 1.3983 R - 0.3983 G, and blue is 1.0429 B - 0.0429 G.
    red, green, blue = ((value / 255) ** 2.2 for value in (100, 180, 90))
    linear = np.array([max(0, 1.3983 * red - 0.3983 * green), green, 1.0429 * blue - 0.0429 * green])
    expected = 255 * np.where(linear > 0.0031, 1.055 * linear ** (1 / 2.4) - 0.055, 12.92 * linear)
    assert np.abs(pixels(data, **options)[4, 4] - expected).max() <= 6


def test_an_srgb_or_broken_profile_changes_nothing():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    for profile in (srgb, b"not a profile", srgb[:200]):
        assert (pixels(saved(picture(0), icc_profile=profile), size=48) == np.asarray(picture(0))).all()


def test_a_lab_tiff_becomes_srgb():
    assert psnr(pixels(saved(picture(2).convert("LAB"), "TIFF")), picture(2)) > 35


@pytest.mark.parametrize(
    ("mode", "format"),
    [("RGBA", "PNG"), ("LA", "PNG"), ("P", "PNG"), ("RGBA", "GIF"), ("RGBA", "WEBP"), ("RGBA", "TIFF")],
)
def test_clear_pixels_take_the_background(mode, format):
    image = Image.new("RGBA", (32, 16), (0, 0, 0, 0))
    image.paste((0, 0, 0, 255), (16, 0, 32, 16))
    data = saved(image.convert(mode), format)
    assert np.abs(pixels(data, format="jpeg")[8, [2, 29]] - [(255, 255, 255), (0, 0, 0)]).max() <= 2
    assert (pixels(data, background="0,200,0")[8, 2] == (0, 200, 0)).all()


@pytest.mark.parametrize(
    ("image", "key"), [(Image.new("RGB", (4, 4), (1, 2, 3)), (1, 2, 3)), (Image.new("L", (4, 4), 7), 7)]
)
def test_a_colour_that_is_marked_clear_takes_the_background(image, key):
    assert (pixels(saved(image, transparency=key), background="red") == (255, 0, 0)).all()


@pytest.mark.parametrize("format", ["jpeg", "png"])
def test_gray_is_stored_with_one_channel(format):
    image = Image.open(io.BytesIO(stored(saved(picture(0)), color="gray", format=format)))
    assert image.mode == "L" and psnr(image, picture(0).convert("L")) > 35
