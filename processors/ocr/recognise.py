"""Runs a recogniser over lines, which are laid end to end in strips of one fixed size."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from scanledger.processors.ocr.crop import Crop
from scanledger.processors.ocr.decode import Letter, decode
from scanledger.processors.ocr.geometry import runs
from scanledger.processors.ocr.models import STRIPS
from scanledger.processors.ocr.runtime import load

_FRAME = 8
"""Columns for each guess that the network makes."""
_PAD = 8


@dataclass(frozen=True)
class _Piece:
    line: int
    start: int
    end: int
    at: int
    """Where in its strip the piece lies."""


class Recogniser:
    def __init__(self, models: str, name: str) -> None:
        self._height, self._width = STRIPS[name]
        self._request = load(Path(models, f"{name}.xml"))
        self._alphabet: list[str] = json.loads(Path(models, f"{name}.json").read_bytes())

    def read(self, crops: Sequence[Crop]) -> list[list[Letter]]:
        ribbons = [crop.ribbon(self._height) for crop in crops]
        letters: list[list[Letter]] = [[] for _ in crops]
        for pieces in self._pack([pixels for pixels, _ in ribbons]):
            strip = np.full((self._height, self._width), 255, np.uint8)
            for piece in pieces:
                pixels = ribbons[piece.line][0][:, piece.start : piece.end]
                strip[:, piece.at : piece.at + pixels.shape[1]] = pixels
            odds = self._request.infer(strip[None, None], share_outputs=True)[0][0]
            for piece in pieces:
                letters[piece.line] += self._decode(odds, piece, ribbons[piece.line][1])
        return letters

    def _pack(self, ribbons: Sequence[np.ndarray]) -> Iterator[list[_Piece]]:
        """A line that overruns its strip breaks between words, and goes on in the next."""
        pieces: list[_Piece] = []
        at = _PAD
        for line, ribbon in enumerate(ribbons):
            start = 0
            while start < ribbon.shape[1]:
                end = self._break(ribbon, start, self._width - at - _PAD, must=not pieces)
                if end > start:
                    pieces.append(_Piece(line, start, end, at))
                    at += -(-(end - start) // _FRAME) * _FRAME + 2 * _PAD
                if end < ribbon.shape[1]:
                    yield pieces
                    pieces, at = [], _PAD
                start = end
        if pieces:
            yield pieces

    def _break(self, ribbon: np.ndarray, start: int, room: int, must: bool) -> int:
        if ribbon.shape[1] - start <= room:
            return int(ribbon.shape[1])
        first, last = start + max(2 * self._height, room - 8 * self._height), start + room
        last = min(last, ribbon.shape[1] - 2 * self._height)
        if last <= first:
            return start
        gaps = runs(ribbon[self._height // 6 : -self._height // 6, first:last].min(0) > 150)
        widths = gaps[:, 1] - gaps[:, 0]
        if len(gaps) and (must or widths.max() >= self._height / 5):
            return first + int(gaps[np.flatnonzero(widths >= 0.85 * widths.max())[-1]].mean())
        return last if must else start

    def _decode(self, odds: np.ndarray, piece: _Piece, columns: np.ndarray) -> Iterator[Letter]:
        odds = odds[(piece.at - _PAD) // _FRAME : -(-(piece.at + piece.end - piece.start + _PAD) // _FRAME)]
        halves = piece.start - _PAD + np.arange(2 * len(odds) + 1) * _FRAME // 2
        return decode(odds, self._alphabet, columns[halves.clip(piece.start, piece.end - 1)])


@cache
def recogniser(models: str, name: str) -> Recogniser:
    return Recogniser(models, name)
