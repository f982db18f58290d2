"""The five modes, as arithmetic."""

from typing import NamedTuple

from datatool.images.options import MAX_PIXELS, MAX_SIDE, BadImage, Size
from datatool.images.recipe import Recipe

_MAX_WEBP_SIDE = 16_383


class Geometry(NamedTuple):
    scaled: Size  # the whole picture after resizing
    canvas: Size  # the result: `scaled`, cut or padded around its centre


def geometry(size: Size, recipe: Recipe) -> Geometry:
    scaled = canvas = size
    if box := recipe.size:
        across, down = box[0] / size[0], box[1] / size[1]
        if recipe.mode != "stretch":
            across = down = (max if recipe.mode in ("short", "crop") else min)(across, down)
        if not recipe.upscale:
            across, down = min(across, 1), min(down, 1)
        scaled = canvas = max(1, round(size[0] * across)), max(1, round(size[1] * down))
        if recipe.mode == "crop":
            canvas = min(box[0], scaled[0]), min(box[1], scaled[1])
        elif recipe.mode == "pad":
            canvas = box
    side = _MAX_WEBP_SIDE if recipe.format == "webp" else MAX_SIDE
    if max(canvas) > side or canvas[0] * canvas[1] > MAX_PIXELS:
        raise BadImage(
            f"{size[0]} x {size[1]} pixels would become {canvas[0]} x {canvas[1]}, past the limit of "
            f"{side:,} a side and {MAX_PIXELS:,} pixels; --mode long, crop or pad bounds both sides"
        )
    return Geometry(scaled, canvas)
