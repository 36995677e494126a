"""Cuts a line out of the page, as dark print on white with a tight fit."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from scanledger.processors.ocr.geometry import Box, runs
from scanledger.processors.ocr.page import Page

_ROWS, _MOST_COLUMNS = 64, 32000
_REACH = 1.45
"""How much higher than the detector's box a line may prove to be."""
_BLACK, _INK, _PALE, _PAPER = 20, 150, 195, 215
_WIDEST_GAP = 0.8
"""In heights of the line. A wider gap is closed up to this."""


class Fit(NamedTuple):
    """How a recogniser wants its lines. Squeezed any further, it starts to drop letters."""

    margin: float
    """Above and below the ink, as a share of its height."""
    stroke: float
    blot: float
    """Columns for each stroke, or for each separate blot of ink, whichever comes to more."""


@dataclass(frozen=True)
class Crop:
    box: Box
    """What `pixels` show."""
    pixels: np.ndarray
    top: int
    bottom: int
    """The rows that the line's own ink lies between."""
    contrast: int
    """Grey levels between ink and paper, on the page."""

    @property
    def tall(self) -> int:
        return self.bottom - self.top

    @cached_property
    def ink(self) -> np.ndarray:
        return self.pixels[self.top : self.bottom] < _INK

    @cached_property
    def inked(self) -> np.ndarray:
        """Which columns hold ink."""
        return np.asarray(self.ink.any(0))

    @cached_property
    def shade(self) -> np.ndarray:
        """The ink, and with it what is worn or smudged to a pale grey."""
        return self.pixels[self.top : self.bottom] < _PALE

    @cached_property
    def crowned(self) -> np.ndarray:
        """Which columns have a mark just above the line, that does not hang from the line before."""
        near, far = (max(0, self.top - round(self.tall * share)) for share in (0.08, 0.36))
        marked = (self.pixels[far : near + 1] < _INK).any(0)
        return np.asarray(marked & (self.pixels[far] >= _INK))

    @cached_property
    def strokes(self) -> float:
        """How many strokes a path along the line crosses: three for two letters, roughly."""
        ink = self.ink[::3]
        crossings = sorted(np.count_nonzero(row) for row in ink[:, 1:] > ink[:, :-1])
        busiest = crossings[-(len(crossings) // 3) :]
        return float(sum(busiest) / len(busiest))

    def locate(self, left: float, right: float) -> Box:
        """Where on the page these columns of the line are."""
        return self._part(left, right, self.top, self.bottom)

    def between(self, left: int, right: int) -> "Crop":
        return replace(self, box=self._part(left, right, 0, _ROWS), pixels=self.pixels[:, left:right])

    def _part(self, left: float, right: float, top: int, bottom: int) -> Box:
        columns = self.pixels.shape[1]
        along = ((column / columns - 0.5) * self.box.length for column in (left, right))
        down = ((row / _ROWS - 0.5) * self.box.height for row in (top, bottom))
        return self.box.part(*along, *down)

    def with_accents(self) -> "Crop":
        top, bottom = self._extent()
        return replace(self, top=top, bottom=bottom)

    def _extent(self) -> tuple[int, int]:
        """Takes in accents and tails that are too rare in the line to count towards its height."""
        profile = _profile(self.pixels)
        above, below = profile[: self.top][::-1], profile[self.bottom :]
        up, down = (_overhang(rows[: self.tall * 2 // 5].tolist(), profile.max()) for rows in (above, below))
        return self.top - up, self.bottom + down

    def ribbon(self, height: int, fit: Fit) -> tuple[np.ndarray, np.ndarray]:
        """The line as a recogniser takes it, and the column of the crop that each of its columns shows.

        Reading costs by the column, so wide gaps are closed up and broad letters are squeezed.
        """
        margin = round(self.tall * fit.margin)
        top, bottom = self._extent()
        band = self.pixels[max(0, min(top, self.top - margin)) : max(bottom, self.bottom + margin)]
        columns = self._without_wide_gaps()
        natural = len(columns) * height / len(band)
        needed = max(self.strokes * fit.stroke, (len(runs(self.inked)) + 1) * fit.blot)
        width = max(8, round(min(max(needed, 0.6 * natural), 1.8 * natural)))
        ribbon = cv2.resize(band.take(columns, axis=1), (width, height), interpolation=cv2.INTER_AREA)
        return ribbon, columns[((np.arange(width) + 0.5) * len(columns) / width).astype(int)]

    def _without_wide_gaps(self) -> np.ndarray:
        clear = self.pixels[self.top : self.bottom].min(0) > _PAPER
        near = cv2.dilate(
            (~clear)[None].view(np.uint8), np.ones((1, round(self.tall * _WIDEST_GAP)), np.uint8)
        )
        return np.flatnonzero(near) if near.any() else np.arange(len(clear))


def crop(page: Page, found: Box) -> Crop:
    box = replace(found, length=found.length + 0.3 * found.height, height=found.height * _REACH)
    columns = min(_MOST_COLUMNS, max(8, round(_ROWS * box.length / box.height)))
    pixels, contrast = _dark_on_white(page.cut(box, columns, _ROWS))
    return Crop(box, pixels, *_band(pixels), contrast)


def _dark_on_white(pixels: np.ndarray) -> tuple[np.ndarray, int]:
    quarter = _ROWS // 4
    dark, light = _greys(pixels[quarter:-quarter], 0.005, 0.98)
    (paper,) = _greys(np.vstack([pixels[quarter // 2 : quarter], pixels[-quarter : -quarter // 2]]), 0.5)
    if paper - dark < 0.4 * (light - paper):
        pixels, dark, paper = 255 - pixels, 255 - light, 255 - paper
    else:
        pixels = _evenly_lit(pixels)
    gain = (255 - _BLACK) / max(paper - dark, 24)
    return cv2.addWeighted(pixels, gain, pixels, 0, 255 - gain * paper), paper - dark


def _evenly_lit(pixels: np.ndarray) -> np.ndarray:
    """Lifts a shadow that falls across the line."""
    brightest = pixels[_ROWS // 6 : -_ROWS // 6].max(0, keepdims=True)
    light = cv2.morphologyEx(brightest, cv2.MORPH_CLOSE, np.ones((1, _ROWS + 1), np.uint8))
    if light.min() >= 0.8 * light.max():
        return pixels
    usual = np.median(light)
    return np.asarray((pixels * (usual / np.maximum(light, usual / 4 + 1))).clip(0, 255), np.uint8)


def _greys(pixels: np.ndarray, *shares: float) -> list[int]:
    counts = cv2.calcHist([pixels[::2]], [0], None, [256], [0, 256]).cumsum()
    return [int(counts.searchsorted(share * counts[-1])) for share in shares]


def _profile(pixels: np.ndarray) -> np.ndarray:
    """The ink in each row."""
    return cv2.reduce((pixels < _INK).view(np.uint8), 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S).ravel()


def _band(pixels: np.ndarray) -> tuple[int, int]:
    """Out from the middle to where the ink stops, or is thinnest between this line and the next."""
    profile = _profile(pixels)
    top, bottom = _ROWS // 3 + 1, 2 * _ROWS // 3
    floored = np.maximum(profile, 0.02 * profile[top:bottom].max())
    return top - int(floored[:top][::-1].argmin()), bottom + int(floored[bottom:].argmin())


def _overhang(outward: list[int], peak: int) -> int:
    """Ink with clear paper beyond it belongs to this line, and not to the next."""
    ends = [row for row, (last, ink) in enumerate(pairwise(outward), 1) if last and not ink]
    return ends[-1] if ends and max(outward[: ends[-1]]) < 0.4 * peak else 0
