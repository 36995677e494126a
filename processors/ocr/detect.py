"""Finds the lines of print, showing the detector no more pixels than the size of the print calls for."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from scanledger.processors.ocr.geometry import Box, level, skew
from scanledger.processors.ocr.models import DETECTOR
from scanledger.processors.ocr.page import Page, centres, letter_size
from scanledger.processors.ocr.runtime import load

_LETTER = 6.0
"""Pixels across a letter, as the detector sees it."""
_LEAST_PIXELS, _MOST_PIXELS = 1.5e5, 2.4e7
_TILE, _OVERLAP = 1280, 64
_THRESHOLD, _SCORE = 0.25, 0.45
_SQUEEZE = 1.0


@cache
def _detector(models: str) -> Any:
    # Each new input shape leaves kernels in a cache, which by default grows for thousands of pages.
    return load(Path(models, f"{DETECTOR}.xml"), CPU_RUNTIME_CACHE_CAPACITY=256)


def find_lines(page: Page, models: str) -> list[Box]:
    if len(page.marks) == 0:
        return []
    return _aligned(_search(page, page.marks, models))


def _search(page: Page, marks: np.ndarray, models: str) -> list[Box]:
    size = letter_size(marks)
    marks = marks[marks[:, 2:].max(1) > 0.6 * size]
    start = np.maximum(marks[:, :2].min(0) - 3 * size, -size)
    end = np.minimum((marks[:, :2] + marks[:, 2:]).max(0) + 3 * size, (page.width + size, page.height + size))
    extent = end - start
    least, most = (math.sqrt(pixels / extent.prod()) for pixels in (_LEAST_PIXELS, _MOST_PIXELS))
    scale = min(max(_LETTER / size, min(least, 2 * _LETTER / size)), most)
    shape = np.maximum(np.round(extent * scale * (_SQUEEZE, 1) / 32), 1).astype(int) * 32
    image = page.cut(Box(*(start + end) / 2, *extent, 0), *shape * 2)
    image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return list(_boxes(_heat(image, models), start, extent / shape))


def _heat(image: np.ndarray, models: str) -> np.ndarray:
    """How likely each pixel is to lie in the core of a line. Tiles bound the memory that this takes."""
    heat = np.zeros(image.shape, np.float32)
    for rows, kept_rows in _spans(image.shape[0]):
        for columns, kept_columns in _spans(image.shape[1]):
            tile = np.ascontiguousarray(image[rows, columns])
            if np.ptp(tile) > 8:
                found = _detector(models).infer(tile[None, None], share_outputs=True)[0][0, 0]
                heat[rows, columns][kept_rows, kept_columns] = found[kept_rows, kept_columns]
    return heat


def _spans(length: int) -> Iterator[tuple[slice, slice]]:
    for start in range(0, max(1, length - 2 * _OVERLAP), _TILE - 2 * _OVERLAP):
        yield slice(start, start + _TILE), slice(_OVERLAP if start else 0, None)


def _boxes(heat: np.ndarray, origin: np.ndarray, step: np.ndarray) -> Iterator[Box]:
    mask = (heat > _THRESHOLD).view(np.uint8)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask, connectivity=4)
    for label, (left, top, width, height, area) in enumerate(stats.tolist()):
        if label == 0 or area < 6:
            continue
        window = np.s_[top : top + height, left : left + width]
        rows, columns = np.nonzero(labels[window] == label)
        if heat[window][rows, columns].mean() > _SCORE:
            yield _fitted(origin + (np.column_stack([columns + left, rows + top]) + 0.5) * step, step)


def _fitted(points: np.ndarray, step: np.ndarray) -> Box:
    centre = points.mean(0)
    (xx, xy), (_, yy) = (points - centre).T @ (points - centre)
    angle = math.atan2(2 * xy, xx - yy) / 2
    angle += math.pi * (angle < -math.pi / 4)  # Steep lines all point down.
    along = level(points - centre, angle)[:, 0]
    length = np.ptp(along) + step[0]
    height = len(points) * step.prod() / length
    # The detector marks a line shrunk on every side, by a share of its area over its perimeter.
    grown = 1.5 * length * height / (length + height)
    core = Box(*centre, length, height, angle)
    return core.part(
        along.min() - grown / 2, along.max() + grown / 2, -(height + grown) / 2, (height + grown) / 2
    )


def _aligned(boxes: list[Box]) -> list[Box]:
    """A short box says little about its own angle, so it takes the page's."""
    angle = skew(boxes)
    return [_align(box, angle) for box in boxes]


def _align(box: Box, angle: float) -> Box:
    if box.steep:
        return box if box.length > 2 * box.height else Box(box.x, box.y, box.height, box.length, angle)
    trusted = box.length > 6 * box.height or (box.length > 2.5 * box.height and abs(box.angle - angle) > 0.15)
    return box if trusted else replace(box, angle=angle)
