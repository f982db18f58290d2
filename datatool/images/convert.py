"""One file in, one stored image out."""

import io
from typing import NamedTuple

import simplejpeg
from PIL import Image

from datatool.images import png
from datatool.images.color import is_plain, profile_transform
from datatool.images.decode import Picture, pillow_format
from datatool.images.options import BadImage
from datatool.images.recipe import Recipe
from datatool.images.render import Pixels, render


class Converted(NamedTuple):
    data: bytes
    width: int
    height: int


def convert(data: bytes, recipe: Recipe) -> Converted:
    picture = Picture(data)
    if recipe.keep_bytes and _fits(picture, recipe):
        size = picture.size
        picture.decode((1, 1))  # the cheapest way to learn that it is whole
        return Converted(data, *size)
    pixels = render(picture, recipe)
    return Converted(encode(pixels, recipe.format or picture.format, recipe.quality), *pixels.shape[1::-1])


def _fits(picture: Picture, recipe: Recipe) -> bool:
    """Whether every loader would decode the file itself to the pixels that we would store."""
    image = picture.image
    return (
        recipe.format in (None, picture.format)
        and image.mode == ("L" if recipe.color == "gray" else "RGB")
        and is_plain(picture)
        and picture.orientation == 1
        and getattr(image, "n_frames", 1) == 1
        and (picture.format != "png" or png.depth(picture.data) == 8)
        and profile_transform(picture, image.mode) is None
    )


def encode(pixels: Pixels, format: str, quality: int) -> bytes:
    file = io.BytesIO()
    try:
        if format == "jpeg" and pixels.ndim == 2:
            return bytes(simplejpeg.encode_jpeg(pixels[..., None], quality, "GRAY", "Gray", fastdct=False))
        if format == "jpeg":
            return bytes(simplejpeg.encode_jpeg(pixels, quality, "RGB", "420", fastdct=False))
        settings = {
            "png": {"compress_level": 3},  # twice as fast as the default, and a few percent larger
            "webp": {"quality": quality},
            "avif": {"quality": quality, "max_threads": 1},
            "heic": {"quality": quality},
        }
        Image.fromarray(pixels).save(file, pillow_format(format), **settings.get(format, {}))
    except (OSError, ValueError) as error:
        raise BadImage(f"cannot be written as {format.upper()}: {error}") from None
    return file.getvalue()
