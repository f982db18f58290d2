"""All that a check keeps of one image."""

from typing import NamedTuple

VERSION = 1  # raise it with any change to what a sketch holds, or to how it is drawn


class Sketch(NamedTuple):
    width: int
    height: int
    highlight: int  # the grey level that all but the brightest hundredth stay below
    contrast: int  # from the darkest grey level to the brightest
    sharpness: float  # near 1 where some edge is one pixel wide, and less as the edges widen
    spectra: bytes
    thumbnail: bytes  # a square JPEG, whatever the picture's shape
