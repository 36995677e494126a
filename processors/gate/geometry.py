"""Pictures, and boxes on them."""

from collections.abc import Iterable, Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from scanledger.processors.gate.evidence import Box

Pixels = np.ndarray[Any, Any]
Size = tuple[int, int]
"""Width and height."""
Rects = NDArray[np.int64]
"""Rows of left, top, right and bottom, in pixels."""

NOWHERE: Rects = np.zeros((0, 4), np.int64)
MOST_BOXES = 200
"""A reviewer gains nothing from more marks on one page."""


def size_of(pixels: Pixels) -> Size:
    return pixels.shape[1], pixels.shape[0]


def block(width: int, height: int) -> Pixels:
    return np.ones((height, width), np.uint8)


def blobs(mask: Pixels) -> Rects:
    """The bounds of each connected shape, also of those inside another's hole."""
    outlines, family = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    outer = [cv2.boundingRect(outline) for index, outline in enumerate(outlines) if family[0, index, 3] < 0]
    rects = np.array(outer, np.int64).reshape(-1, 4)
    rects[:, 2:] += rects[:, :2]
    return rects


def painted(rects: Rects, size: Size) -> Pixels:
    mask = np.zeros(size[::-1], np.uint8)
    for left, top, right, bottom in rects.clip(0).tolist():
        mask[top:bottom, left:right] = 255
    return mask


def to_rects(boxes: Sequence[Box], size: Size) -> Rects:
    return np.asarray(np.rint(np.array(boxes).reshape(-1, 4).clip(-1, 2) * (size * 2)), np.int64)


def to_boxes(rects: Rects, size: Size) -> tuple[Box, ...]:
    return marks((rects[:MOST_BOXES] / (size * 2)).tolist())


def marks(boxes: Iterable[Sequence[float]]) -> tuple[Box, ...]:
    """Boxes as the evidence keeps them: few, short and on the page."""
    rows = np.array(list(boxes)[:MOST_BOXES]).reshape(-1, 4).clip(0, 1).round(4).tolist()
    return tuple((left, top, right, bottom) for left, top, right, bottom in rows)


def bounds(points: Sequence[float], width: float, height: float) -> Box:
    """The box round points given as x, y, x, y and so on, on a page of this size."""
    xs, ys = points[::2], points[1::2]
    return min(xs) / width, min(ys) / height, max(xs) / width, max(ys) / height
