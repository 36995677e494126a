"""Cuts a line out of the page, as dark print on white with a tight fit."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from scanledger.processors.ocr.geometry import Box, runs
from scanledger.processors.ocr.page import Page

_ROWS = 64
_REACH = 1.35
"""How much higher than the detector's box a line may prove to be."""
_MARGIN = {32: 0.06, 48: 0.14}
_STROKE = {32: 10.5, 48: 12.0}
_LIMITS = (0.6, 1.8)
_GAP = 0.8
_INK = 150


@dataclass(frozen=True)
class Crop:
    box: Box
    """What `pixels` show."""
    pixels: np.ndarray
    top: int
    bottom: int
    """The rows that the line's own ink lies between."""

    @cached_property
    def ink(self) -> np.ndarray:
        return self.pixels[self.top : self.bottom] < _INK

    @cached_property
    def inked(self) -> np.ndarray:
        """Which columns hold ink."""
        return np.asarray(self.ink.any(0))

    @cached_property
    def strokes(self) -> float:
        """How many strokes a path along the line crosses: about two for each letter."""
        crossings = (self.ink[:, 1:] > self.ink[:, :-1]).sum(1)
        return float(np.sort(crossings)[-max(1, len(crossings) // 3) :].mean())

    def locate(self, left: float, right: float) -> Box:
        """Where on the page these columns of the line are."""
        rows, columns = self.pixels.shape
        along = (np.array([left, right]) / columns - 0.5) * self.box.length
        down = (np.array([self.top, self.bottom]) / rows - 0.5) * self.box.height
        return self.box.part(*along, *down)

    def between(self, left: int, right: int) -> "Crop":
        along = (np.array([left, right]) / self.pixels.shape[1] - 0.5) * self.box.length
        box = self.box.part(*along, -self.box.height / 2, self.box.height / 2)
        return Crop(box, self.pixels[:, left:right], self.top, self.bottom)

    def ribbon(self, height: int) -> tuple[np.ndarray, np.ndarray]:
        """The line as a recogniser takes it, and the column of the crop that each of its columns shows.

        Reading costs by the column, so wide gaps are closed up and broad letters are squeezed.
        """
        tall = self.bottom - self.top
        margin = round(tall * _MARGIN[height])
        band = self.pixels[max(0, self.top - margin) : self.bottom + margin]
        kept = np.ones(band.shape[1], bool)
        half = round(tall * _GAP / 2)
        for start, end in runs(band[margin : margin + tall].min(0) > 215).tolist():
            kept[start + half * (start > 0) : max(start, end - half * (end < len(kept)))] = False
        columns = np.flatnonzero(kept) if kept.any() else np.arange(len(kept))
        natural = len(columns) * height / len(band)
        width = max(8, round(np.clip(self.strokes * _STROKE[height], *np.multiply(_LIMITS, natural))))
        ribbon = cv2.resize(band[:, columns], (width, height), interpolation=cv2.INTER_AREA)
        return ribbon, columns[((np.arange(width) + 0.5) * len(columns) / width).astype(int)]


def crop(page: Page, found: Box) -> Crop:
    box = Box(found.x, found.y, found.length + 0.3 * found.height, found.height * _REACH, found.angle)
    pixels = _dark_on_white(page.cut(box, min(32000, round(_ROWS * box.length / box.height)), _ROWS))
    return Crop(box, pixels, *_band(pixels))


def _dark_on_white(pixels: np.ndarray) -> np.ndarray:
    core = pixels[_ROWS // 4 : -_ROWS // 4]
    counts = np.cumsum(cv2.calcHist([core], [0], None, [256], [0, 256]))
    dark, light = np.searchsorted(counts, counts[-1] * np.array([0.02, 0.98]))
    around = np.concatenate([pixels[_ROWS // 8 : _ROWS // 4], pixels[-_ROWS // 4 : -_ROWS // 8]])
    paper = float(np.median(around[:, ::4]))
    if paper - dark < 0.5 * (light - paper):
        pixels, dark, paper = 255 - pixels, 255 - light, 255 - paper
    gain = 255 / max(paper - dark, 24)
    return cv2.addWeighted(pixels, gain, pixels, 0, 255 - gain * paper)


def _band(pixels: np.ndarray) -> tuple[int, int]:
    profile = (pixels < _INK).sum(1)
    middle = _ROWS // 2
    floor = 0.02 * profile[middle - 8 : middle + 8].max()
    return middle - _edge(profile[:middle][::-1], floor), middle + _edge(profile[middle:], floor)


def _edge(outward: np.ndarray, floor: float) -> int:
    """Rows from the middle to where the ink stops, or is thinnest between this line and the next."""
    least = _ROWS // 6
    return least + int(np.argmin(np.maximum(outward[least:], floor)))
