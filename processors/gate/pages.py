"""The gate's first step: both checks on each page of a range."""

import hashlib
from collections.abc import Iterator
from contextlib import closing
from typing import BinaryIO

import cv2
import msgspec
import pypdfium2 as pdfium

from scanledger.processors import contract
from scanledger.processors.documents.ocr_output import PageRecord, read_pages
from scanledger.processors.gate import barcodes, pdfs, semantic, visual, words
from scanledger.processors.gate.evidence import CheckedPage, Fault, PageEvidence, TextEvidence
from scanledger.processors.gate.geometry import Pixels
from scanledger.processors.gate.sources import Source, SourcePage, open_source
from scanledger.schemas.checks import Check, Note
from scanledger.schemas.profile import Profile

PAGES_PER_OPENING = 25
"""pdfium keeps every font and stream that it has read until the document is closed."""


def check(
    source: BinaryIO, pdf: BinaryIO, ocr: BinaryIO, checked_out: BinaryIO, request: contract.Check
) -> None:
    cv2.setNumThreads(1)  # Other ranges have the other cores.
    records = read_pages(ocr, request.pages)
    with open_source(source, request.pages.last) as original:
        numbers = range(request.pages.first, min(request.pages.last, original.pages) + 1)
        for start in range(0, len(numbers), PAGES_PER_OPENING):
            if start:
                original.forget()
            with pdfs.open_output(pdf) as output:
                for number in numbers[start : start + PAGES_PER_OPENING]:
                    record = next(records, PageRecord(number, "none", 1, 1))
                    checked = _check_page(original, output, number, record, request.context.profile)
                    checked_out.write(msgspec.json.encode(checked) + b"\n")
    checked_out.flush()


def _check_page(
    source: Source, output: pdfium.PdfDocument, number: int, record: PageRecord, profile: Profile
) -> CheckedPage:
    with closing(source.page(number, record.rotation)) as original:
        try:
            page = output[number - 1]
        except pdfium.PdfiumError:
            thumbnail = visual.thumbnail(visual.grey(original.draw((768, 768))))
            return CheckedPage(PageEvidence(number, (Fault(Check.MISSING_PAGES),)), thumbnail)
        with closing(page):
            return _compare(original, page, number, record, profile)


def _compare(
    original: SourcePage, page: pdfium.PdfPage, number: int, record: PageRecord, profile: Profile
) -> CheckedPage:
    width, height = page.get_size()
    size, fits = pdfs.grid(page, original.pixels), original.fits(width, height)
    before, after = original.draw(size), pdfs.draw(page, size)
    changed, fault = visual.compare(before, after, fits=fits, exact_colour=original.colour_is_defined)
    greys, found, read = visual.grey(after), words.extract(page), semantic.recognised(record)
    prose = [word.box for word in read if len(word.text) > 2 and word.text.isalpha()]
    codes = barcodes.read(page, greys, prose)
    text, faults = TextEvidence(record.text, len(found.words)), list[Fault]()
    if "ocr" in profile.renditions:
        # Each viewer lays out a field's value in its own way, so its text need only be in the field.
        fields = words.holding(words.annotated(page, only_fields=True), found.words)
        explained = [*fields, *(code.box for code in codes)]
        text, faults = semantic.against_print(greys, found, record, explained, profile.thresholds)
    if record.page != number:
        faults.append(Fault(Check.TEXT_MISPLACED))
    failed = (*filter(None, [fault]), *semantic.layer_faults(found, original, read, record), *faults)
    notes = () if failed else tuple(_notes(greys, text))
    evidence = PageEvidence(number, failed, notes, width, height, record.rotation, changed, text, codes)
    thumbnail = visual.thumbnail(greys)
    source_thumbnail = visual.thumbnail(visual.grey(before)) if fault else thumbnail
    digest = hashlib.sha256(greys.data).digest()
    return CheckedPage(evidence, source_thumbnail, thumbnail, digest, found.string)


def _notes(greys: Pixels, text: TextEvidence) -> Iterator[Note]:
    if not text.words and visual.is_blank(greys):
        yield Note.BLANK_PAGE
    elif not text.words and text.coverage is not None:
        yield Note.NO_TEXT
    if text.unread_areas or text.uncovered_areas:
        yield Note.PARTLY_READ
