"""Reading a page: the engine for its pictures and curves, and never for the text that it already has."""

from difflib import SequenceMatcher
from typing import NamedTuple

import pypdfium2 as pdfium
from pikepdf import Matrix, Page

from scanledger.processors.contract import Context
from scanledger.processors.documents import geometry, pdf_raster, survey
from scanledger.processors.documents.ocr_output import TextOrigin
from scanledger.processors.documents.raster import Raster
from scanledger.processors.documents.survey import OwnText, Survey
from scanledger.processors.ocr import engine
from scanledger.processors.ocr.reading import Line, Quad, Word

_FEWEST_PIXELS = 6  # high or wide, for a letter


class Print(NamedTuple):
    """What was read, on the display of the source page."""

    origin: TextOrigin
    engine: str = ""
    rotation: int = 0
    lines: tuple[Line, ...] = ()
    unread: tuple[Quad, ...] = ()
    before_own_text: bool = True
    replaces_old_layer: bool = False

    @property
    def length(self) -> int:
        return sum(len(word.text) for line in self.lines for word in line.words)

    def moved(self, matrix: Matrix) -> "Print":
        unread = tuple(geometry.move_all(self.unread, matrix))
        return self._replace(lines=geometry.move_lines(self.lines, matrix), unread=unread)


class Reader:
    """Reads the pages of one part."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._backgrounds: dict[object, Print] = {}

    def image(self, raster: Raster) -> Print:
        height, width = raster.pixels.shape
        if min(width, height) < _FEWEST_PIXELS:
            return Print("ocr")
        read = engine.read(raster.pixels, self._context.profile.languages, self._context.tools)
        turn_back = geometry.turn(read.rotation, width, height).inverse()
        found = Print("ocr", read.engine, read.rotation, read.lines, read.unread)
        return found.moved(turn_back @ raster.to_display)

    def pdf_page(self, page: pdfium.PdfPage, source: Page, found: Survey) -> Print:
        everything = own = OwnText(page, source, found.sheet)
        figures = found.figures()
        if found.invisible_text and figures:
            survey.hide(found.invisible_text)
            own = OwnText(page, source, found.sheet)
        if own.is_garbled:
            read = self.image(pdf_raster.of_figures(page, source, found, found.whole, with_text=True))
        elif figures:
            read = self._figures(page, source, found, geometry.union(figures))
        else:
            return Print("own", rotation=own.rotation())
        old_length = everything.length - own.length
        if read.length < old_length / 2 and not everything.is_garbled:
            # Whatever wrote the old layer read far more, as in a script that this profile lacks.
            return Print("own", rotation=everything.rotation())
        return _beside(read, own)._replace(replaces_old_layer=own is not everything)

    def _figures(self, page: pdfium.PdfPage, source: Page, found: Survey, region: geometry.Box) -> Print:
        key = found.fingerprint(source) if found.visible_text else None
        if key in self._backgrounds:
            return self._backgrounds[key]
        survey.hide(found.visible_text)
        read = self.image(pdf_raster.of_figures(page, source, found, region, with_text=False))
        if key is not None:
            self._backgrounds[key] = read
        return read


def _beside(read: Print, own: OwnText) -> Print:
    """What is left of a reading beside the page's own text."""
    if not own.length:
        return read
    lines = (Line(line.quad, tuple(w for w in line.words if not _has(own, w))) for line in read.lines)
    rest = read._replace(
        origin="mixed",
        lines=tuple(line for line in lines if line.words),
        unread=tuple(quad for quad in read.unread if own.is_garbled or not own.within(geometry.around(quad))),
    )
    return rest._replace(
        rotation=read.rotation if read.length > own.length else own.rotation(),
        before_own_text=bool(rest.lines) and geometry.around(rest.lines[0].quad)[1] < own.top(),
    )


def _has(own: OwnText, word: Word) -> bool:
    """By its letters as well as its place: a watermark or a stamp lies over words that it is not."""
    text = word.text.casefold()
    there = "".join(own.within(geometry.around(word.quad)).casefold().split())
    same = sum(block.size for block in SequenceMatcher(None, text, there).get_matching_blocks())
    return same >= 0.75 * len(text)
