"""A page image at each scale that is needed, and the marks on it that could be letters."""

import math
from functools import cached_property

import cv2
import numpy as np

from scanledger.processors.ocr.geometry import Box, quantile

_SURVEY_PIXELS = 1.2e6
_CONTRAST = 8
_SMALLEST = 3


class Page:
    def __init__(self, grey: np.ndarray) -> None:
        self.height, self.width = grey.shape
        self._levels = [_hemmed(grey.copy())]

    def turned(self, quarters: int) -> "Page":
        codes = (cv2.ROTATE_90_CLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_COUNTERCLOCKWISE)
        return Page(cv2.rotate(self._levels[0], codes[quarters % 4 - 1])) if quarters % 4 else self

    def reduced(self, most: float) -> tuple[np.ndarray, int]:
        """The page halved as often as a reduction of `most` allows, and the reduction made."""
        halvings = int(math.log2(max(1, min(most, self.width, self.height))))
        while len(self._levels) <= halvings:
            last = self._levels[-1]
            even = last[: last.shape[0] // 2 * 2, : last.shape[1] // 2 * 2]
            self._levels.append(_hemmed(cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)))
        return self._levels[halvings], 2**halvings

    def cut(self, box: Box, width: int, height: int) -> np.ndarray:
        """The pixels under a box, levelled and scaled to the size given."""
        across, down = box.length / width, box.height / height
        image, factor = self.reduced(min(across, down) * 1.4)
        cos, sin = math.cos(box.angle), math.sin(box.angle)
        x, y = box.point((across - box.length) / 2, (down - box.height) / 2)
        warp = np.array([[across * cos, -down * sin, x], [across * sin, down * cos, y]]) / factor
        warp[:, 2] -= 0.5
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, warp, (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE)

    @property
    def blots(self) -> np.ndarray:
        """Left, top, width and height of each blot of ink, down to a full stop."""
        return self._survey[0]

    @property
    def marks(self) -> np.ndarray:
        """Left, top, width and height of each blot of ink that is shaped like a letter or a word."""
        return self._survey[1]

    @cached_property
    def _survey(self) -> tuple[np.ndarray, np.ndarray]:
        pixels = self.width * self.height
        image, factor = self.reduced(2 if pixels > _SURVEY_PIXELS else 1)
        blots, marks = _blots(image)
        if factor > 1 and pixels < 8 * _SURVEY_PIXELS and len(marks) and letter_size(marks) < 4:
            return _blots(self._levels[0])
        return blots * factor, marks * factor


def _hemmed(image: np.ndarray) -> np.ndarray:
    """Smooths the outermost pixels. They are repeated past the edge, where dither would draw strokes."""
    for edge in (image[0], image[-1], image[:, 0], image[:, -1]):
        edge[:] = cv2.blur(edge[None], (63, 1))[0]
    return image


def _ink(image: np.ndarray) -> np.ndarray:
    """Ink is what strays furthest from the local mean, be that towards black or towards white."""
    smooth, mean = cv2.GaussianBlur(image, (3, 3), 0.55), cv2.blur(image, (31, 31))
    darker, lighter = cv2.subtract(mean, smooth), cv2.subtract(smooth, mean)
    dark, light = (cv2.blur(side[::3, ::3].astype(np.float32) ** 2, (41, 41)) for side in (darker, lighter))
    if (reverse := light > 1.5 * dark + _CONTRAST).any():
        mask = cv2.resize(reverse.view(np.uint8), image.shape[::-1], interpolation=cv2.INTER_NEAREST)
        cv2.copyTo(lighter, mask, darker)
    return (darker >= _CONTRAST).view(np.uint8)


def _blots(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """All but the least specks, and those of them that are marks."""
    stats = cv2.connectedComponentsWithStats(_ink(image))[2][1:]
    thin, long = stats[:, 2:4].min(1), stats[:, 2:4].max(1)
    solid = stats[:, 4] > 0.05 * thin * long
    shaped = (thin >= _SMALLEST) & (long > _SMALLEST + 1) & (long < 30 * thin) & solid
    return stats[thin > 1, :4].astype(float), stats[shaped, :4].astype(float)


def letter_size(marks: np.ndarray) -> float:
    """About the width of a letter, whichever way the page is turned. Specks and pictures count for little."""
    thin, long = marks[:, 2:].min(1), marks[:, 2:].max(1)
    # Where letters have run together, the thin way across the mark is the height of a word.
    widths = np.where(long > 1.8 * thin, 0.75 * thin, thin)
    return quantile(widths, np.minimum(widths, 3 * np.median(widths)), 0.5)


def centres(marks: np.ndarray) -> np.ndarray:
    return np.asarray(marks[:, :2] + marks[:, 2:] / 2)
