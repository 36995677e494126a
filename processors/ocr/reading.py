"""What an engine read on one page, uncorrected."""

from scanledger.schemas.base import Value

Quad = tuple[float, float, float, float, float, float, float, float]
"""x and y of the text's own top-left, top-right, bottom-right and bottom-left corners, in pixels."""


class Word(Value, frozen=True):
    text: str
    quad: Quad
    confidence: float


class Line(Value, frozen=True):
    quad: Quad
    words: tuple[Word, ...]


class Reading(Value, frozen=True):
    """Coordinates are those of the image after it has been turned by `rotation`; skew stays in the quads."""

    engine: str
    rotation: int
    """Clockwise degrees (0, 90, 180 or 270) that make the image upright."""
    width: int
    height: int
    lines: tuple[Line, ...]
    """In reading order."""
    unread: tuple[Quad, ...] = ()
    """Print that was found but could not be read, as in a script that the profile lacks."""
