"""Finds the lines of print, showing the detector no more pixels than the size of the print calls for."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import compress
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from scanledger.processors.ocr.geometry import Box, level
from scanledger.processors.ocr.models import DETECTOR
from scanledger.processors.ocr.outline import outlined, tidied
from scanledger.processors.ocr.page import Page, centres, letter_size
from scanledger.processors.ocr.runtime import load

_LETTER = 6.5
"""Pixels across a letter, as the detector sees it."""
_SQUEEZE = 0.7
"""Lines are told apart by height, so a page can lose some of its width."""
_SMALL, _LARGE, _MOST = 1.5e5, 1.2e6, 4e7
"""Sizes of the detector's input, in pixels."""
_GRID = (64, 128)
"""Inputs are stretched to whole steps of width and height: each new shape costs time and stays in memory."""
_TILE_WIDTH, _TILE_HEIGHT, _OVERLAP = 640, 1024, 64


@cache
def _detector(models: str) -> Any:
    # Each new input shape leaves kernels in a cache, which by default grows for thousands of pages.
    return load(Path(models, f"{DETECTOR}.xml"), CPU_RUNTIME_CACHE_CAPACITY=256)


def find_lines(page: Page, models: str) -> list[Box]:
    if len(page.marks) == 0:
        return []
    size = letter_size(page.marks)
    area = _around(page, page.marks, size)
    pixels = area.length * area.height
    scale = max(_LETTER / size, min(math.sqrt(_SMALL / pixels), 3 * _LETTER / size))
    # Grain and halftone dots pass for tiny print, which is dear to search for.
    if pixels * scale**2 > _LARGE and not _has_print(page, page.marks, [], models):
        scale = math.sqrt(_LARGE / 2 / pixels)
    boxes = _unmerged(page, _search(page, area, scale, models), scale, models)
    return tidied(_with_small_print(page, boxes, _LETTER / scale, models))


def _unmerged(page: Page, found: list[Box], scale: float, models: str) -> list[Box]:
    """Looks more closely where tightly set lines have come out as one."""
    points = centres(page.marks)
    merged = [box for box in found if _spans_lines(box, page.marks, points)]
    if not merged:
        return found
    corners = np.array([box.quad() for box in merged]).reshape(-1, 2)
    (left, top), (right, bottom) = corners.min(0) - 16 / scale, corners.max(0) + 16 / scale
    finer = _search(page, Box(0, 0, 0, 0, 0).part(left, right, top, bottom), 1.6 * scale, models)
    kept, beyond = [box for box in found if box not in merged], _outside(finer, merged)
    return kept + _outside([box for box in finer if box not in beyond], kept)


def _spans_lines(box: Box, marks: np.ndarray, points: np.ndarray) -> bool:
    inside = box.holds(points, -0.1 * box.height)
    if np.count_nonzero(inside) < 6:
        return False
    heights = np.sort(marks[inside, 2 if box.steep else 3])
    return bool(level(points[inside], box.angle)[:, 1].std() > 0.45 * heights[len(heights) * 3 // 4])


def _with_small_print(page: Page, found: list[Box], suited: float, models: str) -> list[Box]:
    """Searches again for overlooked print, smaller than the size that the first search `suited`."""
    sound = [box for box in found if box.height > 1.5 * suited]
    marks = page.marks[page.marks[:, 2:].min(1) < 0.85 * suited]
    marks = marks[~_covered(centres(marks), sound, 0.3)]
    if len(marks) == 0 or not _has_print(page, marks, sound, models):
        return found
    size = letter_size(marks)
    finer = _search(page, _around(page, marks, size), _LETTER / size, models)
    finer = _outside([box for box in finer if box.length > 1.5 * box.height], sound)
    return sound + finer + _outside([box for box in found if box not in sound], finer)


def _outside(boxes: list[Box], others: list[Box]) -> list[Box]:
    points = np.array([(box.x, box.y) for box in boxes]).reshape(-1, 2)
    return list(compress(boxes, ~_covered(points, others, 0)))


def _covered(points: np.ndarray, boxes: list[Box], margin: float) -> np.ndarray:
    covered = np.zeros(len(points), bool)
    for box in boxes:
        covered |= box.holds(points, margin * box.height)
    return covered


def _has_print(page: Page, marks: np.ndarray, known: list[Box], models: str) -> bool:
    """Looks closely at a few of the places where the marks crowd together."""
    size = letter_size(marks)
    side = 150 * size / _LETTER
    cells, counts = np.unique(centres(marks) // (side / 2), axis=0, return_counts=True)
    crowded = (cells[counts >= 6] + 0.5) * side / 2
    for x, y in crowded[len(crowded) // 6 :: len(crowded) // 3 + 1].tolist():
        lines = _search(page, Box(x, y, side, side, 0), _LETTER / size, models)
        if any(line.length > 3 * line.height and line.height < 6 * size for line in _outside(lines, known)):
            return True
    return False


def _around(page: Page, marks: np.ndarray, size: float) -> Box:
    marks = marks[marks[:, 2:].max(1) > 0.6 * size]
    start = np.maximum(marks[:, :2].min(0) - 3 * size, -size)
    end = np.minimum((marks[:, :2] + marks[:, 2:]).max(0) + 3 * size, (page.width + size, page.height + size))
    (x, y), (width, height) = ((start + end) / 2).tolist(), (end - start).tolist()
    return Box(x, y, width, height, 0)


def _search(page: Page, area: Box, scale: float, models: str) -> list[Box]:
    extent = np.array([area.length, area.height])
    scale = min(scale, math.sqrt(_MOST / extent.prod()))
    extent[1] = max(extent[1], _GRID[1] / scale)  # A single line is given a margin, and not stretched.
    area = replace(area, height=extent[1])
    shape = np.maximum(extent * scale * (_SQUEEZE, 1) / _GRID + 0.7, 1).astype(int) * _GRID
    image = cv2.resize(page.cut(area, *shape * 2), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return list(outlined(_heat(image, models), (area.x, area.y) - extent / 2, extent / shape))


def _heat(image: np.ndarray, models: str) -> np.ndarray:
    """How likely each pixel is to lie in the core of a line. Tiles bound the memory that this takes."""
    heat = np.zeros(image.shape, np.float32)
    for rows, kept_rows in _spans(image.shape[0], _TILE_HEIGHT):
        for columns, kept_columns in _spans(image.shape[1], _TILE_WIDTH):
            tile = np.ascontiguousarray(image[rows, columns])
            if np.ptp(tile) > 8:
                found = _detector(models).infer(tile[None, None], share_outputs=True)[0][0, 0]
                heat[rows, columns][kept_rows, kept_columns] = found[kept_rows, kept_columns]
    return heat


def _spans(length: int, tile: int) -> Iterator[tuple[slice, slice]]:
    for start in range(0, max(1, length - 2 * _OVERLAP), tile - 2 * _OVERLAP):
        yield slice(start, start + tile), slice(_OVERLAP if start else 0, None)
