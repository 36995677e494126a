"""Decodes barcodes. Only places that could hold one are drawn sharply and searched."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
import pypdfium2 as pdfium
import zxingcpp

from scanledger.processors.gate import pdfs, visual
from scanledger.processors.gate.evidence import Barcode, Box
from scanledger.processors.gate.geometry import (
    NOWHERE,
    Pixels,
    Rects,
    Size,
    blobs,
    block,
    bounds,
    marks,
    painted,
    size_of,
    to_rects,
)

ZOOM = 2.5
MOST_PIXELS = 9e6
WIDEST_BAR = 29
"""Pixels. Anything wider is a shadow."""
MARGINS = (30, 100)
"""Pixels round a shape, for the rest of its code and the quiet zone."""


def read(page: pdfium.PdfPage, greys: Pixels, text: Sequence[Box] = ()) -> tuple[Barcode, ...]:
    """`text` is where words were recognised. A page's own text will not do: barcodes come as fonts too."""
    places = _candidates(greys, text)
    if not len(places):
        return ()
    zoom = min(ZOOM, math.sqrt(MOST_PIXELS / greys.size))
    # A scan has no more detail than its pixels, and OpenCV enlarges much faster than pdfium.
    drawn = max(1, min(zoom, pdfs.finest_scale(page) * page.get_width() / greys.shape[1]))
    size = round(greys.shape[1] * drawn), round(greys.shape[0] * drawn)
    places = np.rint(places * drawn).astype(np.int64)
    # One drawing for all places, since pdfium decodes a very large image anew each time.
    (left, top), (right, bottom) = places[:, :2].min(axis=0).tolist(), places[:, 2:].max(axis=0).tolist()
    window = (left, top, right, bottom)
    sharp = visual.grey(pdfs.draw(page, size, window)) if drawn > 1 else greys[top:bottom, left:right]
    codes: list[Barcode] = []
    for x0, y0, x1, y1 in places.tolist():
        codes += _decode(sharp[y0 - top : y1 - top, x0 - left : x1 - left], zoom / drawn, (x0, y0), size)
    return tuple(sorted(set(codes), key=lambda code: (code.box[1], code.box[0])))


def _candidates(greys: Pixels, text: Sequence[Box]) -> Rects:
    size = size_of(greys)
    paper = cv2.morphologyEx(greys, cv2.MORPH_CLOSE, block(WIDEST_BAR, WIDEST_BAR))
    dark = cv2.compare(greys, cv2.convertScaleAbs(paper, alpha=0.8, beta=-8), cv2.CMP_LT)
    dark = cv2.subtract(dark, painted(to_rects(text, size), size))
    shapes = np.vstack([_dense_shapes(dark), _wide_bars(dark[::3, ::3].copy()) * 3])
    if not len(shapes):
        return shapes
    margin = ((shapes[:, 2:] - shapes[:, :2]).max(axis=1, keepdims=True) // 2).clip(*MARGINS)
    return blobs(painted(shapes + margin * (-1, -1, 1, 1), size))


def _dense_shapes(dark: Pixels) -> Rects:
    """Shapes with a solid core once narrow gaps are closed. Text has clear paper between its lines."""
    solid = cv2.erode(cv2.morphologyEx(dark, cv2.MORPH_CLOSE, block(5, 5)), block(17, 17))
    if not cv2.countNonZero(solid):
        return NOWHERE
    shapes = blobs(
        cv2.morphologyEx(cv2.morphologyEx(dark, cv2.MORPH_CLOSE, block(9, 9)), cv2.MORPH_OPEN, block(17, 17))
    )
    cored = [solid[top:bottom, left:right].any() for left, top, right, bottom in shapes.tolist()]
    return shapes.compress(cored, axis=0)


def _wide_bars(dark: Pixels) -> Rects:
    """Rows of long bars, in either direction, whose gaps are too wide to close."""
    rows = []
    for along in (block(1, 13), block(13, 1)):
        bars = cv2.morphologyEx(dark, cv2.MORPH_OPEN, along)
        joined = cv2.morphologyEx(bars, cv2.MORPH_CLOSE, block(9, 9))
        rows.append(blobs(cv2.morphologyEx(joined, cv2.MORPH_OPEN, block(13, 13))))
    return np.vstack(rows)


def _decode(patch: Pixels, zoom: float, corner: tuple[int, int], size: Size) -> list[Barcode]:
    found = []
    for code in zxingcpp.read_barcodes(cv2.resize(patch, None, fx=zoom, fy=zoom)):
        at = code.position
        points = (at.top_left, at.top_right, at.bottom_right, at.bottom_left)
        on_page = [n for p in points for n in (p.x / zoom + corner[0], p.y / zoom + corner[1])]
        (box,) = marks([bounds(on_page, *size)])
        found.append(Barcode(code.format.name, code.text, box))
    return found
