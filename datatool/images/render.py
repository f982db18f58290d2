"""A picture's finished pixels: resized, upright, and in one colour mode."""

from functools import partial

import numpy as np
import pic_scale
from numpy.typing import NDArray
from PIL import Image, ImageFile

from datatool.images.color import clips, flatten, is_plain, profile_transform
from datatool.images.decode import Picture
from datatool.images.geometry import geometry
from datatool.images.options import Size
from datatool.images.recipe import Recipe

ImageFile.MAXBLOCK = 8 << 20  # so that Pillow hands pixels over in one copy, and not in pieces that it joins

_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def render(picture: Picture, recipe: Recipe) -> Image.Image:
    """Grey, RGB or opaque RGBA. All that can wait is done after the reduction, on few pixels."""
    scaled, canvas = geometry(picture.size, recipe)
    image, extent = picture.decode(picture.turn(scaled))
    shown = min(scaled[0], canvas[0]), min(scaled[1], canvas[1])
    reduce = partial(_resize, extent=extent, scaled=picture.turn(scaled), shown=picture.turn(shown))
    if not is_plain(picture):
        image = reduce(flatten(image, picture, recipe.background))
    elif not (transform := profile_transform(picture, image.mode)):
        image = reduce(image)
    elif clips(transform, image):  # only then does the order of the two steps show
        image = reduce(transform.apply(image))
    else:
        image = transform.apply(reduce(image))
    if picture.orientation in _UPRIGHT:
        image = image.transpose(_UPRIGHT[picture.orientation])
    if image.size != canvas:
        page = Image.new("RGB", canvas, recipe.background)
        page.paste(image, (int((canvas[0] - image.width) / 2), int((canvas[1] - image.height) / 2)))
        image = page
    image = _in_color(image, recipe.color)
    if recipe.preprocess:
        image = _in_color(Image.fromarray(recipe.preprocess(as_array(image))), recipe.color)
    return image


def as_array(image: Image.Image) -> NDArray[np.uint8]:
    """H × W for grey, and H × W × 3 otherwise."""
    if image.mode == "L":
        return np.asarray(image)
    return np.frombuffer(image.tobytes("raw", "RGB"), np.uint8).reshape(image.height, image.width, 3)


def _in_color(image: Image.Image, color: str) -> Image.Image:
    if color == "gray":
        return image.convert("L")
    return image.convert("RGB") if image.mode == "L" else image


def _resize(image: Image.Image, extent: tuple[float, float], scaled: Size, shown: Size) -> Image.Image:
    """Lanczos to `scaled`, or to its middle alone where most of it would be cut off."""
    if scaled[0] * scaled[1] > 4 * shown[0] * shown[1]:
        left, top = ((full - part) // 2 for full, part in zip(scaled, shown, strict=True))
        across, down = extent[0] / scaled[0], extent[1] / scaled[1]
        right, bottom = (
            min((left + shown[0]) * across, image.width),
            min((top + shown[1]) * down, image.height),
        )
        return _pillow_resize(image, shown, (left * across, top * down, right, bottom))
    if extent != image.size:
        # The SIMD resizer takes whole pixels only, and would shift the picture by part of one.
        return _pillow_resize(image, scaled, (0, 0, *extent))
    if scaled == image.size:
        return image
    resized: Image.Image = pic_scale.resize(
        image, scaled, pic_scale.Resampling.LANCZOS, premultiply_alpha=False
    )
    return resized


def _pillow_resize(image: Image.Image, size: Size, box: tuple[float, float, float, float]) -> Image.Image:
    opaque = image.convert("RGB") if image.mode == "RGBA" else image
    return opaque.resize(size, Image.Resampling.LANCZOS, box)
