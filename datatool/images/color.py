"""Any mode, depth and profile to 8-bit sRGB or grey."""

import io
from functools import lru_cache
from itertools import product

import numpy as np
from PIL import Image, ImageCms, TiffImagePlugin

from datatool.images import png
from datatool.images.decode import Picture
from datatool.images.options import BadImage
from datatool.images.profiles import profile_of

_FEW = 0.1  # the share of pixels


def is_plain(picture: Picture) -> bool:
    """Opaque 8-bit RGB or grey: such pixels may be resized before their profile is applied."""
    return picture.image.mode in ("RGB", "L") and not picture.image.has_transparency_data


def flatten(image: Image.Image, picture: Picture, background: tuple[int, int, int]) -> Image.Image:
    """Opaque sRGB or grey from pixels that are not plain."""
    alpha = _alpha(image, picture)
    if image.mode.startswith(("I", "F")):
        image = _eight_bits(image)
    image.info.pop("transparency", None)
    if image.mode != "CMYK":
        image = image.convert("L" if image.mode in ("1", "L", "LA") else "RGB")
    if transform := profile_transform(picture, image.mode):
        image = transform.apply(image)
    if alpha is None:
        return image.convert("RGB") if image.mode == "CMYK" else image
    return Image.composite(image.convert("RGB"), Image.new("RGB", image.size, background), alpha)


def clips(transform: ImageCms.ImageCmsTransform, image: Image.Image) -> bool:
    """Whether many colours lie outside sRGB: in a sample of the pixels, one channel ends at zero."""
    sample = transform.apply(image.resize((48, 48), Image.Resampling.NEAREST))
    counts = sample.histogram()
    zeros = [counts[0], counts[256], counts[512]]
    return max(zeros) - min(zeros) > _FEW * sample.width * sample.height


def profile_transform(picture: Picture, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None where the profile is absent, broken, made for another mode, or as good as sRGB."""
    profile = profile_of(picture.image)
    return _transform(profile, mode) if profile else None


@lru_cache(maxsize=64)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    result = "RGBA" if mode == "RGBA" else "RGB"
    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, result)
    except ImageCms.PyCMSError:
        return None
    # Most profiles are one of the many spellings of sRGB. A chart of colours finds those.
    chart = Image.fromarray(np.array([list(product(range(0, 256, 17), repeat=3))], np.uint8)).convert(mode)
    change = np.asarray(transform.apply(chart), int) - np.asarray(chart.convert(result))
    return transform if np.abs(change).max() > 1 else None


def _alpha(image: Image.Image, picture: Picture) -> Image.Image | None:
    if not image.has_transparency_data:
        return None
    if picture.format != "png" or image.mode in ("1", "P", "LA", "RGBA"):
        return image.convert("RGBA").getchannel("A")
    # One colour is clear. PNG names it at the file's depth, which Pillow's pixels may not have.
    key, depth = np.array(image.info["transparency"]), png.depth(picture.data)
    if depth < 8:
        key = key * 255 // (2**depth - 1)
    elif depth == 16 and image.mode == "RGB":
        key >>= 8
    return Image.fromarray((np.atleast_3d(np.asarray(image)) != key).any(axis=2).astype(np.uint8) * 255)


def _eight_bits(image: Image.Image) -> Image.Image:
    """By the range of the type, never of the picture, so that pictures stay comparable."""
    values = np.nan_to_num(np.asarray(image, np.float32))
    tags = dict(image.tag_v2) if isinstance(image, TiffImagePlugin.TiffImageFile) else {}
    [bits, *_] = tags.get(TiffImagePlugin.BITSPERSAMPLE, [16])
    if image.mode == "F":  # floats and 32-bit integers have no range of their own, only customs
        white = 1 if values.max() <= 1.5 else 255
    elif bits == 32:
        white = 255 if values.max() <= 255 else 65535
    else:
        white = 2**bits - 1
    if values.min() < -white / 2 or values.max() > white * 1.5 or (image.mode != "F" and values.min() < 0):
        raise BadImage(
            f"its values run from {values.min():g} to {values.max():g}, so black and white are unknown; "
            "save it with 8 or 16 unsigned bits"
        )
    if tags.get(TiffImagePlugin.PHOTOMETRIC_INTERPRETATION) == 0:  # zero is white
        values = white - values
    return Image.fromarray(np.clip(np.rint(values * (255 / white)), 0, 255).astype(np.uint8))
