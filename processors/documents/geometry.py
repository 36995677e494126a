"""Frames of reference. `a @ b` applies `a` first. On a display, y grows downwards."""

from collections.abc import Iterable
from typing import NamedTuple, cast

import numpy as np
from pikepdf import Matrix

from scanledger.processors.ocr.reading import Line, Quad, Word

Box = tuple[float, float, float, float]
"""The least x and y, then the greatest."""


class Sheet(NamedTuple):
    """A page's visible box in its own coordinates, and its /Rotate."""

    box: Box
    rotation: int = 0

    @property
    def size(self) -> tuple[float, float]:
        """As displayed."""
        width, height = self.box[2] - self.box[0], self.box[3] - self.box[1]
        return (height, width) if self.rotation % 180 else (width, height)

    @property
    def to_display(self) -> Matrix:
        left, bottom, right, top = self.box
        return Matrix(1, 0, 0, -1, -left, top) @ turn(self.rotation, right - left, top - bottom)

    def turned(self, degrees: int) -> "Sheet":
        return Sheet(self.box, (self.rotation + degrees) % 360)


def turn(degrees: int, width: float, height: float) -> Matrix:
    """Where the points of a display of this size go when it is turned clockwise."""
    return {
        0: Matrix(),
        90: Matrix(0, 1, -1, 0, height, 0),
        180: Matrix(-1, 0, 0, -1, width, height),
        270: Matrix(0, -1, 1, 0, 0, width),
    }[degrees]


def move(quad: Quad, matrix: Matrix) -> Quad:
    return move_all([quad], matrix)[0]


def move_all(quads: Iterable[Quad], matrix: Matrix) -> list[Quad]:
    a, b, c, d, e, f = matrix.shorthand
    x, y = np.array(list(quads), float).reshape(-1, 2).T
    moved = np.column_stack([a * x + c * y + e, b * x + d * y + f]).round(2).reshape(-1, 8)
    return cast(list[Quad], list(map(tuple, moved.tolist())))


def move_lines(lines: Iterable[Line], matrix: Matrix) -> tuple[Line, ...]:
    lines = list(lines)
    unmoved = (quad for line in lines for quad in (line.quad, *(word.quad for word in line.words)))
    quads = iter(move_all(unmoved, matrix))
    return tuple(
        Line(next(quads), tuple(Word(word.text, next(quads), word.confidence) for word in line.words))
        for line in lines
    )


def corners(box: Box) -> Quad:
    left, top, right, bottom = box
    return left, top, right, top, right, bottom, left, bottom


def around(quad: Quad) -> Box:
    return min(quad[::2]), min(quad[1::2]), max(quad[::2]), max(quad[1::2])


def union(boxes: list[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def overlap(one: Box, other: Box) -> Box | None:
    box = max(one[0], other[0]), max(one[1], other[1]), min(one[2], other[2]), min(one[3], other[3])
    return box if box[0] < box[2] and box[1] < box[3] else None


def area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


def operands(matrix: Matrix) -> str:
    return " ".join(f"{value:.5f}".rstrip("0").rstrip(".") for value in matrix.shorthand)
