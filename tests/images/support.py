import io

import numpy as np
from PIL import Image

from datatool.images.convert import convert
from datatool.images.options import ImageOptions
from datatool.images.recipe import Recipe


def saved(image, format="PNG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def stored(data, **options):
    return convert(data, Recipe.of(ImageOptions(**options))).data


def pixels(data, **options):
    """What is stored for these bytes, as Pillow reads it back."""
    return np.asarray(Image.open(io.BytesIO(stored(data, **{"format": "png", **options})))).astype(int)


def psnr(one, other):
    error = np.mean((np.asarray(one, float) - np.asarray(other, float)) ** 2)
    return 10 * np.log10(255**2 / max(error, 1e-9))
