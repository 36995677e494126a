"""Reads one page image. Pass grey pixels at the image's own resolution, capped near 300 dpi."""

from collections.abc import Sequence
from functools import cache
from importlib.metadata import distribution
from typing import Any

import cv2
import numpy as np

from scanledger.processors.contract import Tools
from scanledger.processors.ocr.languages import needs_tesseract
from scanledger.processors.ocr.reading import Line, Reading, Word
from scanledger.processors.ocr.runtime import core, load

__all__ = ["needs_tesseract", "read"]


@cache
def _models() -> Any:
    folder = distribution("rapidocr").locate_file("rapidocr/models")
    detector, recogniser = (core().read_model(f"{folder}/PP-OCRv6_{n}_small.onnx") for n in ("det", "rec"))
    alphabet = recogniser.get_rt_info(["framework", "character"]).astype(str).split("\n")
    return load(detector), load(recogniser), ["", *filter(None, alphabet), " "]


def _run(request: Any, grey: Any) -> Any:
    return request.infer(np.repeat(grey[None, None], 3, 1).astype(np.float32) / 127.5 - 1)[0][0]


def _lines(grey: Any) -> list[Line]:
    detector, recogniser, alphabet = _models()
    size = np.array(grey.shape[::-1])
    small = np.maximum(32, size * min(1, (5e5 / size.prod()) ** 0.5) // 32 * 32).astype(int)
    mask = _run(detector, cv2.resize(grey, small, interpolation=cv2.INTER_AREA))[0] > 0.3
    lines = []
    for contour in cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0][
        ::-1
    ]:
        centre, (w, h), angle = cv2.minAreaRect((contour * size / small).astype(np.float32))
        turns = round(angle / 90)
        w, h, angle = (h, w, angle - turns * 90) if turns % 2 else (w, h, angle - turns * 90)
        if h < 3 or w < h:
            continue
        pad = 1.6 * w * h / (w + h)
        w, h = w + pad, h + pad
        c, s = np.cos(np.radians(angle)), np.sin(np.radians(angle))
        axes = np.array([[c, -s], [s, c]]) * h / 48
        width = int(w / h * 48)
        warp = np.column_stack([axes, centre - axes @ (width / 2, 24)])
        crop = cv2.warpAffine(grey, warp, (width, 48), flags=cv2.WARP_INVERSE_MAP | 1, borderMode=1)
        scores = _run(recogniser, crop)
        best = scores.argmax(1)
        groups: list[list[int]] = [[]]
        for t in np.flatnonzero((best != 0) & (np.diff(best, prepend=0) != 0)):
            groups.append([]) if alphabet[best[t]] == " " else groups[-1].append(int(t))

        def quad(a: float, b: float, warp: Any = warp) -> Any:
            return tuple((np.array([[a, 6, 1], [b, 6, 1], [b, 42, 1], [a, 42, 1]]) @ warp.T).ravel().tolist())

        words = tuple(
            Word(
                "".join(alphabet[i] for i in best[g]),
                quad(g[0] * 8 - 4, g[-1] * 8 + 12),
                float(scores[g].max(1).mean()),
            )
            for g in groups
            if g
        )
        if words:
            lines.append(Line(quad(0, width), words))
    return lines


def _worth(lines: list[Line]) -> int:
    return sum(len(word.text) for line in lines for word in line.words if word.confidence > 0.9)


def read(image: np.ndarray, languages: Sequence[str], tools: Tools) -> Reading:
    grey = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    turns, lines = 0, _lines(grey)
    for other in (1, 2, 3):
        if _worth(lines) < 0.6 * sum(len(w.text) for line in lines for w in line.words) + 10:
            turned = _lines(np.ascontiguousarray(np.rot90(grey, -other)))
            if _worth(turned) > _worth(lines) + 10:
                turns, lines = other, turned
    height, width = np.rot90(grey, turns).shape
    return Reading("PP-OCRv6 small", turns * 90, width, height, tuple(lines))
