"""The grey pixels that the engine reads."""

from typing import NamedTuple

import cv2
import numpy as np
from pikepdf import Matrix
from PIL import Image

from scanledger.processors.documents import geometry

MOST_PIXELS = 15_000_000
"""Half of this in each direction is still a letter page at 200 dpi."""
LONGEST_SIDE = 32_000


class Raster(NamedTuple):
    """Square pixels, the way up that the source page is displayed."""

    pixels: np.ndarray
    to_display: Matrix


def reduction(width: float, height: float) -> int:
    """A power of two, since a JPEG decodes to such sizes at a fraction of the cost."""
    factor = 1
    while width * height > MOST_PIXELS * factor**2 or max(width, height) > LONGEST_SIDE * factor:
        factor *= 2
    return factor


def decode_grey(jpeg: Image.Image) -> np.ndarray:
    factor = reduction(*jpeg.size)
    jpeg.draft("L", (max(1, jpeg.width // factor), max(1, jpeg.height // factor)))
    return grey(jpeg)


def grey(image: Image.Image) -> np.ndarray:
    if image.mode.startswith("I;16"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    image = image if image.mode == "L" else image.convert("L")
    factor = reduction(*image.size)
    return np.asarray(image.reduce(factor) if factor > 1 else image)


def as_displayed(pixels: np.ndarray, placement: Matrix) -> Raster:
    """`placement` takes a PDF image's unit square to the display, by quarter turns and mirrors only."""
    a, b, c, d = placement.a, placement.b, -placement.c, -placement.d
    if abs(b) > abs(a):
        pixels, a, d = cv2.transpose(pixels), c, b
    if a < 0 or d < 0:
        pixels = cv2.flip(pixels, -1 if a < 0 and d < 0 else int(a < 0))
    height, width = pixels.shape
    stretch = abs(d / height) / abs(a / width)
    if not 0.97 < stretch < 1.03:
        width, height = width * max(1, 1 / stretch), height * max(1, stretch)
        factor = reduction(width, height)
        pixels = cv2.resize(pixels, (max(1, round(width / factor)), max(1, round(height / factor))))
        height, width = pixels.shape
    left, top, _, _ = geometry.around(geometry.move(geometry.corners((0, 0, 1, 1)), placement))
    return Raster(pixels, Matrix(abs(a) / width, 0, 0, abs(d) / height, left, top))
