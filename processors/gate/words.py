"""The text that a viewer finds on a PDF page, and where it finds each word."""

import ctypes
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as raw

from scanledger.processors.gate.evidence import Box

SOFT_HYPHENS = "\x02\ufffe"
"""What pdfium puts for a hyphen and the line break after it."""
WORD = re.compile(rf"[^\s{SOFT_HYPHENS}]+[{SOFT_HYPHENS}]?|[{SOFT_HYPHENS}]")
CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff]")
UNMAPPED = re.compile(r"[\ue000-\uf8ff\ufffd]{2}")
"""What a font with no Unicode mapping yields."""
RIGHT_TO_LEFT = re.compile(r"[\u0590-\u08ff]")
HYPHENS = str.maketrans(dict.fromkeys(SOFT_HYPHENS + "\xad", "-"))
MIRRORED = str.maketrans(")]}>»", "([{<«")


class Word(NamedTuple):
    text: str
    box: Box


class Text(NamedTuple):
    string: str
    words: list[Word]
    upright: float = 1
    """The share of a sample of the words that stand upright on the displayed page."""


def extract(page: pdfium.PdfPage) -> Text:
    with closing(page.get_textpage()) as layer:
        chars = _characters(layer)
        spans = list(WORD.finditer(chars))
        if not spans:
            return Text("", [])
        boxes = _boxes(page, layer, spans)
        upright = _upright(page, layer, spans[:: len(spans) // 20 + 1])
    words = map(Word, (comparable(span[0]) for span in spans), boxes)
    string = re.sub(f"[{SOFT_HYPHENS}]", "-\n", _paired(chars))
    return Text(CONTROLS.sub("", string), [word for word in words if word.text], upright)


def hide_invisible(page: pdfium.PdfPage) -> None:
    """Keeps an OCR layer from being extracted, for as long as the page stays open."""
    for text in page.get_objects([raw.FPDF_PAGEOBJ_TEXT]):
        if raw.FPDFTextObj_GetTextRenderMode(text) == raw.FPDF_TEXTRENDERMODE_INVISIBLE:
            raw.FPDFPageObj_SetIsActive(text, False)


def annotated(page: pdfium.PdfPage, only_fields: bool = False) -> list[Box]:
    """Where form fields and annotations lie. What they say is not part of the page's text."""
    rects = []
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation, rect = raw.FPDFPage_GetAnnot(page, index), raw.FS_RECTF()
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        wanted = kind == raw.FPDF_ANNOT_WIDGET if only_fields else kind != raw.FPDF_ANNOT_LINK
        if wanted and raw.FPDFAnnot_GetRect(annotation, rect):
            rects.append([(rect.left, rect.top), (rect.right, rect.bottom)])
        raw.FPDFPage_CloseAnnot(annotation)
    return _displayed(page, np.array(rects)) if rects else []


def comparable(text: str) -> str:
    """One spelling for what fonts and viewers write in several ways."""
    if text.isascii() and text.isprintable():
        return text.replace(" ", "")
    return "".join(unicodedata.normalize("NFKC", CONTROLS.sub("", _paired(text).translate(HYPHENS))).split())


def match(expected: Sequence[Word], found: Sequence[Word]) -> tuple[list[Word], list[Word]]:
    """The expected words that are not found in their place, and the found words that nothing explains."""
    spare = _by_text(found)
    inexact = [word for word in expected if not _take(spare[word.text], word.box)]
    extra = [word for same in spare.values() for word in same]
    if not inexact:
        return [], extra
    # A viewer may join or split words, so look for the rest among whatever lies in their place.
    boxes = np.array([word.box for word in found]).reshape(-1, 4)
    lost, explained = [], set()
    for word in inexact:
        there = [found[index] for index in np.flatnonzero(_touching(boxes, word.box)).tolist()]
        if _spells(word.text, there, extra):
            explained.update(there)
        else:
            lost.append(word)
    return lost, [word for word in extra if word not in explained]


def repeated(words: Sequence[Word], others: Sequence[Word]) -> list[Word]:
    """The words that the others already spell in the same place."""
    spare = _by_text(others)
    return [word for word in words if _take(spare[word.text], word.box)]


def stacked(words: Sequence[Word], others: Sequence[Word]) -> list[Word]:
    """The words whose middle lies in one of the others."""
    boxes = np.array([other.box for other in others]).reshape(-1, 4)
    middles = (((left + right) / 2, (top + bottom) / 2) for _, (left, top, right, bottom) in words)
    return [word for word, middle in zip(words, middles, strict=True) if _touching(boxes, middle * 2).any()]


def outside(words: Sequence[Word], areas: Sequence[Box]) -> list[Word]:
    """The words that are level with none of the areas. A value may overrun its field sideways."""
    rows = np.array([(-np.inf, top, np.inf, bottom) for _, top, _, bottom in areas]).reshape(-1, 4)
    return [word for word in words if not _touching(rows, word.box).any()]


def holding(areas: Sequence[Box], words: Sequence[Word]) -> list[Box]:
    """The areas that a word lies on."""
    boxes = np.array([word.box for word in words] if areas else []).reshape(-1, 4)
    return [area for area in areas if _touching(boxes, area).any()]


def _touching(boxes: np.ndarray, box: Box) -> np.ndarray:
    return np.asarray(((boxes[:, :2] <= box[2:]) & (boxes[:, 2:] >= box[:2])).all(axis=1))


def _by_text(words: Sequence[Word]) -> defaultdict[str, list[Word]]:
    grouped = defaultdict(list)
    for word in words:
        grouped[word.text].append(word)
    return grouped


def _take(candidates: list[Word], box: Box) -> bool:
    for index, (_, (left, top, right, bottom)) in enumerate(candidates):
        if left <= box[2] and right >= box[0] and top <= box[3] and bottom >= box[1]:
            del candidates[index]
            return True
    return False


def _spells(text: str, there: list[Word], extra: list[Word]) -> bool:
    letters = "".join(word.text for word in there)
    if RIGHT_TO_LEFT.search(letters):  # Viewers disagree on the order and the brackets of such runs.
        return set(text.translate(MIRRORED)) <= set(letters.translate(MIRRORED))
    return text in letters or text in "".join(word.text for word in there if word in extra)


def _characters(layer: pdfium.PdfTextPage) -> str:
    """One character for each of pdfium's indexes. The bulk call is faster, but leaves some out."""
    count = layer.count_chars()
    chars: str = layer.get_text_range() if count > 0 else ""
    if len(chars) == count:
        return chars
    return "".join(chr(min(raw.FPDFText_GetUnicode(layer, index), 0x10FFFF)) for index in range(count))


def _paired(text: str) -> str:
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _boxes(page: pdfium.PdfPage, layer: pdfium.PdfTextPage, spans: list[re.Match[str]]) -> list[Box]:
    """Each word reaches from its first character to its last."""
    rects = (raw.FS_RECTF * (2 * len(spans)))()
    handle, locate = layer.raw, raw.FPDFText_GetLooseCharBox
    for index, span in enumerate(spans):
        locate(handle, span.start(), rects[2 * index])
        locate(handle, span.end() - 1, rects[2 * index + 1])
    corners = np.nan_to_num(np.frombuffer(rects, np.float32)).reshape(-1, 4, 2)
    return _displayed(page, corners)


def _displayed(page: pdfium.PdfPage, corners: np.ndarray) -> list[Box]:
    """A box on the displayed page for each row of points in the page's own coordinates."""
    origin, right, down = (_on_page(page, x, y) for x, y in ((0, 0), (1, 0), (0, 1)))
    shown = (corners - origin) @ np.linalg.pinv(np.array([right - origin, down - origin]))
    return list(map(tuple, np.hstack([shown.min(axis=1), shown.max(axis=1)]).tolist()))


def _on_page(page: pdfium.PdfPage, x: int, y: int) -> np.ndarray:
    """Where a corner of the displayed page lies in the page's own coordinates."""
    page_x, page_y = ctypes.c_double(), ctypes.c_double()
    raw.FPDF_DeviceToPage(page, 0, 0, 1, 1, 0, x, y, page_x, page_y)
    return np.array([page_x.value, page_y.value])


def _upright(page: pdfium.PdfPage, layer: pdfium.PdfTextPage, spans: list[re.Match[str]]) -> float:
    turn = math.radians(page.get_rotation())
    angles = [raw.FPDFText_GetCharAngle(layer, span.start()) + turn for span in spans]
    return sum(math.cos(angle) > 0.5 for angle in angles) / len(angles)
