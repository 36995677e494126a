"""Finds what the detector passes over in a row of print: a lone colon, a quantity, a smudged amount."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from scanledger.processors.ocr.crop import Crop, crop
from scanledger.processors.ocr.decode import Letter
from scanledger.processors.ocr.geometry import Box, level, skew
from scanledger.processors.ocr.gutters import Row
from scanledger.processors.ocr.page import Page, centres
from scanledger.processors.ocr.words import Span

_MOST_BLOTS = 2000
"""More than this outside the lines is a picture, or grain."""
_COLON_CONFIDENCE = 0.85


def strays(page: Page, rows: Sequence[Row]) -> tuple[list[Row], list[Crop]]:
    """Colons, which the recogniser cannot tell from dirt on their own, and other marks for it to read."""
    colons: list[Row] = []
    others: list[Crop] = []
    boxes = [cut.locate(0, len(cut.inked)) for cut, _ in rows]
    for line, row, group in _groups(page, rows):
        start, end = group[:, :2].min(0), (group[:, :2] + group[:, 2:]).max(0)
        (x, y), (width, height) = ((start + end) / 2).tolist(), (end - start).tolist()
        if not 0.45 * row.height < height < 1.6 * row.height:
            continue
        around = Box(x, y, max(width, 0.4 * row.height), 1.4 * max(row.height, height), row.angle)
        found = replace(crop(page, around), top=15, bottom=49)
        if found.contrast < 0.25 * line.contrast or not _stands_alone(found):
            continue
        if _is_colon(group, row.height):
            colons.append((found, [_colon(found)]))
        elif not any(_overlap(box, replace(around, height=0.6 * height)) for box in boxes):
            others.append(found)
    return colons, others


def _groups(page: Page, rows: Sequence[Row]) -> Iterator[tuple[Crop, Box, np.ndarray]]:
    """Blots that lie together outside the words, each with the nearest line of their row and its box."""
    read = [(cut, cut.locate(words[0].left, words[-1].right), words) for cut, words in rows if words]
    blots = page.blots
    for _, box, _ in read:
        blots = blots[~box.holds(centres(blots), 0.1 * box.height)]
    angle = skew([box for _, box, _ in read])
    lines = [
        (cut, box)
        for cut, box, words in read
        if abs(box.angle - angle) < 0.05 and any(len(word.text) > 1 for word in words)
    ]
    if not lines or len(blots) > _MOST_BLOTS:
        return
    ends = np.array([box.quad()[::2] for _, box in lines])
    blots = blots[(blots[:, 0] > ends.min()) & (blots[:, 0] < ends.max())]
    distances = np.array([_distances(box, blots) for _, box in lines])
    nearest = np.where(np.isfinite(distances.min(0)), distances.argmin(0), -1)
    for number in np.unique(nearest[nearest >= 0]).tolist():
        (cut, box), near = lines[number], blots[nearest == number]
        near = near[near[:, 0].argsort()]
        apart = near[1:, 0] - np.maximum.accumulate(near[:-1, 0] + near[:-1, 2]) > 0.7 * box.height
        yield from ((cut, box, group) for group in np.split(near, np.flatnonzero(apart) + 1))


def _distances(line: Box, blots: np.ndarray) -> np.ndarray:
    """How far each blot is from the end of the line, if it lies in the same row."""
    along, down = level(centres(blots) - (line.x, line.y), line.angle).T
    return np.where(abs(down) < 0.55 * line.height, abs(along) - line.length / 2, np.inf)


def _overlap(box: Box, other: Box) -> bool:
    along, down = abs(level(np.array([other.x - box.x, other.y - box.y]), box.angle))
    return bool(2 * along < box.length + other.length - box.height and 2 * down < box.height + other.height)


def _stands_alone(found: Crop) -> bool:
    """A piece of a rule, a picture or a signature runs on beyond its row."""
    return bool(found.pixels[[11, -12]].min() > 150)


def _is_colon(blots: np.ndarray, tall: float) -> bool:
    """Two like dots, one above the other."""
    if len(blots) != 2:
        return False
    sizes, (across, down) = blots[:, 2:], abs(np.diff(centres(blots), axis=0)[0])
    dots = sizes.max() < min(0.5 * tall, 2.5 * sizes.min())
    return bool(dots and across < 0.12 * tall and 0.25 * tall < down < 0.8 * tall)


def _colon(found: Crop) -> Span:
    middle, half = len(found.inked) // 2, found.tall // 6
    return Span([Letter(":", middle, _COLON_CONFIDENCE, 1, "")], middle - half, middle + half)
