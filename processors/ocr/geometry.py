"""A turned rectangle around a line of print."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from scanledger.processors.ocr.reading import Quad


@dataclass(frozen=True, slots=True)
class Box:
    """`x` and `y` are the centre. The print runs along `angle`, in radians clockwise from left-to-right."""

    x: float
    y: float
    length: float
    height: float
    angle: float

    @property
    def steep(self) -> bool:
        return abs(math.sin(self.angle)) > math.sqrt(0.5)

    def point(self, along: float, down: float) -> tuple[float, float]:
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        return self.x + along * cos - down * sin, self.y + along * sin + down * cos

    def part(self, left: float, right: float, top: float, bottom: float) -> "Box":
        """The edges are measured from the centre."""
        x, y = self.point((left + right) / 2, (top + bottom) / 2)
        return Box(x, y, float(right - left), float(bottom - top), self.angle)

    def flipped(self) -> "Box":
        return replace(self, angle=self.angle + math.pi)

    def quad(self) -> Quad:
        along, down = self.length / 2, self.height / 2
        corners = ((-along, -down), (along, -down), (along, down), (-along, down))
        a, b, c, d, e, f, g, h = (round(float(n), 1) for corner in corners for n in self.point(*corner))
        return a, b, c, d, e, f, g, h

    def holds(self, points: np.ndarray, margin: float) -> np.ndarray:
        along, down = level(points - (self.x, self.y), self.angle).T
        return np.asarray((abs(along) < self.length / 2 + margin) & (abs(down) < self.height / 2 + margin))


def level(points: np.ndarray, angle: float) -> np.ndarray:
    """Turns points so that print running along `angle` runs left to right."""
    cos, sin = math.cos(angle), math.sin(angle)
    return np.asarray(points @ np.array([[cos, -sin], [sin, cos]]))


def quantile(values: np.ndarray, weights: np.ndarray, share: float) -> float:
    order = np.argsort(values)
    total = np.cumsum(weights[order])
    return float(values[order][np.searchsorted(total, share * total[-1])])


def skew(boxes: Sequence[Box]) -> float:
    """The angle that most of the print runs along."""
    across = [(box.angle, box.length**2 / box.height) for box in boxes if not box.steep]
    if not across:
        return 0.0
    angles, weights = np.array(across).T
    return quantile(angles, weights, 0.5)


def runs(flags: np.ndarray) -> np.ndarray:
    """The start and end of each run of true values, one run a row."""
    padded = np.concatenate(([False], flags, [False]))
    return np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2)
