"""Draws a box around each line that the detector marked."""

import math
from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from scanledger.processors.ocr.geometry import Box, level, skew

_CORE, _SURE = 0.25, 0.45


def outlined(heat: np.ndarray, origin: np.ndarray, step: np.ndarray) -> Iterator[Box]:
    """`heat` begins at `origin` on the page, and each of its pixels is `step` wide and high."""
    mask = (heat > _CORE).view(np.uint8)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask, connectivity=4)
    for label, (left, top, width, height, area) in enumerate(stats.tolist()):
        if label == 0 or area < 6:
            continue
        window = np.s_[top : top + height, left : left + width]
        rows, columns = np.nonzero(labels[window] == label)
        if heat[window][rows, columns].mean() > _SURE:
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
    core = Box(centre[0], centre[1], length, height, angle)
    return core.part(
        along.min() - grown / 2, along.max() + grown / 2, -(height + grown) / 2, (height + grown) / 2
    )


def tidied(boxes: list[Box]) -> list[Box]:
    angle = skew(boxes)
    boxes = [_align(box, angle) for box in boxes]
    flat = [box for box in boxes if abs(box.angle - angle) < 0.02]
    return _joined(flat, angle) + [box for box in boxes if abs(box.angle - angle) >= 0.02]


def _joined(boxes: list[Box], angle: float) -> list[Box]:
    """Pieces of a line that overlap would each read the letter between them."""
    joined: list[Box] = []
    rows = np.full(len(boxes), np.inf)
    places = level(np.array([(box.x, box.y) for box in boxes]).reshape(-1, 2), angle).tolist()
    for (_, row), box in sorted(zip(places, boxes, strict=True), key=lambda pair: pair[0]):
        for i in np.flatnonzero(abs(rows - row) < 0.2 * box.height)[-1:]:
            if longer := _extended(joined[i], box):
                joined[i] = longer
                break
        else:
            rows[len(joined)] = row
            joined.append(box)
    return sorted(joined, key=lambda box: box.y)


def _extended(box: Box, following: Box) -> Box | None:
    along, down = level(np.array([following.x - box.x, following.y - box.y]), box.angle).tolist()
    if along - following.length / 2 > box.length / 2 or not 0.7 < following.height / box.height < 1.4:
        return None
    share = following.length / (box.length + following.length)
    middle, half = down * share, (box.height + share * (following.height - box.height)) / 2
    return box.part(
        -box.length / 2, max(box.length / 2, along + following.length / 2), middle - half, middle + half
    )


def _align(box: Box, angle: float) -> Box:
    """A short box says little about its own angle, so it takes the page's."""
    if box.steep:
        return box if box.length > 2 * box.height else Box(box.x, box.y, box.height, box.length, angle)
    trusted = box.length > 6 * box.height or (box.length > 2.5 * box.height and abs(box.angle - angle) > 0.15)
    # On a chart most lines may be slanted labels, while the figures on its axis are level.
    is_level = abs(angle) > 0.5 and abs(box.angle) < abs(box.angle - angle)
    return box if trusted else replace(box, angle=0 if is_level else angle)
