"""Runs a recogniser over lines, which are laid end to end in strips of one fixed size."""

import json
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from scanledger.processors.ocr.crop import Crop, Fit
from scanledger.processors.ocr.decode import Letter, decode
from scanledger.processors.ocr.models import CAREFUL, QUICK, STRIPS, WHOLE
from scanledger.processors.ocr.runtime import load

_FITS = {QUICK: Fit(0.1, 9.8, 16.5), CAREFUL: Fit(0.08, 11.5, 19), WHOLE: Fit(0.08, 11.5, 19)}
_FRAME = 8
"""Columns for each guess that the network makes."""
_PAD = 8
_OVERLAP = 8
"""Frames that are read twice where a line runs on from one strip to the next."""


class _Piece(NamedTuple):
    """Frames `start` to `end` of a line, which lie in their strip from frame `at`."""

    line: int
    start: int
    end: int
    at: int


class Recogniser:
    def __init__(self, models: str, name: str) -> None:
        self._height, self._width = STRIPS[name]
        self._fit = _FITS[name]
        self._request = load(Path(models, f"{name}.xml"))
        self._alphabet: list[str] = json.loads(Path(models, f"{name}.json").read_bytes())

    def read(self, crops: Sequence[Crop]) -> list[list[Letter]]:
        ribbons = [_framed(*crop.ribbon(self._height, self._fit)) for crop in crops]
        letters, odds = [], np.empty(0)
        for piece, more in self._run([pixels for pixels, _ in ribbons]):
            odds = _spliced(odds, more) if piece.start else more.copy()
            columns = ribbons[piece.line][1]
            if piece.end * _FRAME == len(columns):
                letters.append(
                    list(decode(odds, self._alphabet, np.append(columns[:: _FRAME // 2], columns[-1])))
                )
        return letters

    def _run(self, ribbons: Sequence[np.ndarray]) -> Iterator[tuple[_Piece, np.ndarray]]:
        for pieces in self._pack([ribbon.shape[1] // _FRAME for ribbon in ribbons]):
            strip = np.full((self._height, self._width), 255, np.uint8)
            for line, start, end, at in pieces:
                strip[:, at * _FRAME : (at + end - start) * _FRAME] = ribbons[line][
                    :, start * _FRAME : end * _FRAME
                ]
            odds = self._request.infer([strip[None, None], self._apart(pieces)], share_outputs=True)[0][0]
            yield from ((piece, odds[piece.at : piece.at + piece.end - piece.start]) for piece in pieces)

    def _apart(self, pieces: Sequence[_Piece]) -> np.ndarray:
        """Lets a line attend to itself alone. Beside a script that is passed over, it would lose letters."""
        mask = np.full((self._width // _FRAME,) * 2, -1e4, np.float32)
        for _, start, end, at in pieces:
            mask[at : at + end - start, at : at + end - start] = 0
        return mask[None, None]

    def _pack(self, lengths: Sequence[int]) -> Iterator[list[_Piece]]:
        frames = self._width // _FRAME
        pieces: list[_Piece] = []
        at = 0
        for line, length in enumerate(lengths):
            start = 0
            while length - start > frames - at:
                if frames - at >= 3 * _OVERLAP:
                    pieces.append(_Piece(line, start, start + frames - at, at))
                    start += frames - at - _OVERLAP
                yield pieces
                pieces, at = [], 0
            pieces.append(_Piece(line, start, length, at))
            at += length - start
        if pieces:
            yield pieces


def _framed(pixels: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With paper at both ends, to a whole number of frames."""
    before, after = _PAD, _PAD + -len(columns) % _FRAME
    padded = np.full((len(pixels), before + len(columns) + after), 255, np.uint8)
    padded[:, before:-after] = pixels
    return padded, columns.take(np.arange(-before, len(columns) + after), mode="clip")


def _spliced(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Joins two readings near the middle of their overlap, at a frame where both see no letter."""
    clear = (first[-_OVERLAP:, 0] + first[-_OVERLAP:, -1]) * (second[:_OVERLAP, 0] + second[:_OVERLAP, -1])
    off_centre = np.abs(np.arange(_OVERLAP) - (_OVERLAP - 1) / 2)
    seam = 1 + int(np.argmax((clear - 0.2 * off_centre)[1:-1]))
    return np.concatenate([first[: seam - _OVERLAP], second[seam:]])


@cache
def recogniser(models: str, name: str) -> Recogniser:
    return Recogniser(models, name)
