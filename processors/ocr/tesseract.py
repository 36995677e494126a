"""Reads the scripts that PP-OCRv6 lacks. The image and its text pass through pipes and memory only."""

import math
import os
import subprocess
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from ocrmypdf.hocrtransform import HocrParser, OcrElement

from scanledger.processors.ocr.detect import find_lines
from scanledger.processors.ocr.geometry import Box, skew
from scanledger.processors.ocr.orient import is_sideways
from scanledger.processors.ocr.page import Page, letter_size
from scanledger.processors.ocr.reading import Line, Reading, Word

TIMEOUT = 180.0
_LETTER = 20
"""Pixels across a letter, as Tesseract sees it."""
_MOST_SIDE, _MOST_PIXELS = 32000, 1e8
_LEAST, _CLEAR = 0.3, 0.8


def read(page: Page, languages: Sequence[str], models: str, prefix: str) -> Reading:
    boxes = find_lines(page, models)
    sideways = is_sideways(boxes) and not any(code.endswith("_vert") for code in languages)

    def turned(turns: int) -> Reading:
        view = page.turned(turns)
        return _read(view, find_lines(view, models) if turns else boxes, turns, languages, prefix)

    first = turned(int(sideways))
    clear, letters = _clear_letters(first)
    if not boxes or clear > max(15, 0.7 * letters):
        return first
    second = turned(sideways + 2)
    if _clear_letters(second)[0] > 2 * clear + 5:
        return second
    return turned(0) if sideways and clear <= 5 else first


def _clear_letters(reading: Reading) -> tuple[int, int]:
    words = [word for line in reading.lines for word in line.words]
    return sum(len(word.text) for word in words if word.confidence > _CLEAR), sum(len(w.text) for w in words)


def _read(page: Page, boxes: list[Box], turns: int, languages: Sequence[str], prefix: str) -> Reading:
    lines = tuple(_lines(page, skew(boxes), languages, prefix)) if boxes else ()
    clear = [word.quad for line in lines for word in line.words if word.confidence > 0.6]
    centres = np.array(clear).reshape(-1, 4, 2).mean(1)
    unread = [b.quad() for b in boxes if b.length > 4 * b.height and not b.holds(centres, 0).any()]
    return Reading(_version(prefix), turns * 90, page.width, page.height, lines, tuple(unread))


def _lines(page: Page, angle: float, languages: Sequence[str], prefix: str) -> Iterator[Line]:
    """Tesseract is shown the page levelled, and at the size of print that it was trained on."""
    cos, sin = math.cos(angle), abs(math.sin(angle))
    width, height = page.width * cos + page.height * sin, page.width * sin + page.height * cos
    frame = Box(page.width / 2, page.height / 2, width, height, angle)
    scale = min(
        _LETTER / letter_size(page.marks),
        _MOST_SIDE / max(width, height),
        math.sqrt(_MOST_PIXELS / width / height),
    )

    def placed(element: OcrElement) -> Box:
        assert element.bbox is not None
        along = np.array([element.bbox.left, element.bbox.right]) / scale - width / 2
        return frame.part(*along, *np.array([element.bbox.top, element.bbox.bottom]) / scale - height / 2)

    image = page.cut(frame, math.ceil(width * scale), math.ceil(height * scale))
    for line in _recognise(image, languages, prefix).lines:
        sure = [word for word in line.words if (word.confidence or 0) >= _LEAST and word.text.strip()]
        if words := tuple(Word(word.text, placed(word).quad(), word.confidence or 0) for word in sure):
            yield Line(placed(line).quad(), words)


def _recognise(image: np.ndarray, languages: Sequence[str], prefix: str) -> OcrElement:
    # OCRmyPDF's own runner writes the text to named files, and makes a timeout an empty page.
    arguments = ["stdin", "stdout", "-l", "+".join(languages), "--dpi", "300", "-c", "tessedit_create_hocr=1"]
    with os.fdopen(os.memfd_create("hocr"), "wb", buffering=0) as hocr:
        hocr.write(_run(prefix, arguments, cv2.imencode(".pgm", image)[1].tobytes()))
        return HocrParser(f"/proc/self/fd/{hocr.fileno()}").parse()


@cache
def _version(prefix: str) -> str:
    return _run(prefix, ["--version"], b"").decode().splitlines()[0].capitalize()


def _run(prefix: str, arguments: list[str], image: bytes) -> bytes:
    environment = {"OMP_THREAD_LIMIT": "1", "TESSDATA_PREFIX": str(Path(prefix, "share/tessdata"))}
    command = [str(Path(prefix, "bin/tesseract")), *arguments]
    done = subprocess.run(
        command, input=image, capture_output=True, env=environment, timeout=TIMEOUT, check=True
    )
    if b"Failed loading language" in done.stderr:  # It would carry on with the other languages.
        raise RuntimeError(f"The Tesseract in {prefix} lacks one of the profile's languages.")
    return done.stdout
