"""The semantic check: does the text that a viewer extracts stand for the print?"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from scanledger.processors.documents.ocr_output import PageRecord
from scanledger.processors.gate import ink, words
from scanledger.processors.gate.evidence import Barcode, DoubtfulWord, Fault, TextEvidence
from scanledger.processors.gate.geometry import MOST_BOXES, Pixels, bounds, marks, size_of, to_boxes, to_rects
from scanledger.processors.gate.sources import SourcePage
from scanledger.processors.gate.words import Text, Word
from scanledger.schemas.checks import Check
from scanledger.schemas.profile import Thresholds

FEW_WORDS = 3
"""So few words prove nothing about a page as a whole."""
LEAST_INK = 150
LEAST_LETTERS = 16
"""Pixels and letters of the least print that can fail a page. A logo or a scribble may pass for less."""


def recognised(record: PageRecord) -> list[Word]:
    read = (word for line in record.lines for word in line.words)
    placed = (
        Word(words.comparable(word.text), bounds(word.quad, record.width, record.height)) for word in read
    )
    return [word for word in placed if word.text]


def layer_faults(found: Text, source: SourcePage, read: list[Word], record: PageRecord) -> Iterator[Fault]:
    """The output must hold the source's own words and the recognised ones: each once, in its place."""
    kept = [] if record.text == "ocr" else source.text().words
    if not read and found.words == kept:
        return
    lost, extra = words.match(kept + read, found.words)
    if lost:
        yield _fault(Check.TEXT_ALTERED if found.words else Check.TEXT_MISSING, lost)
    elif extra := words.outside(extra, source.annotated()):
        doubled = words.stacked(extra, kept + read)
        yield _fault(Check.TEXT_DOUBLED if doubled else Check.TEXT_MISPLACED, doubled or extra)
    if len(again := words.repeated(read, kept)) >= FEW_WORDS:
        yield _fault(Check.TEXT_DOUBLED, again)
    if record.text == "ocr" and len(read) > FEW_WORDS and found.upright < 0.1:
        yield Fault(Check.PAGE_ROTATED)


def against_print(
    greys: Pixels,
    found: Text,
    read: list[Word],
    record: PageRecord,
    codes: Sequence[Barcode],
    limits: Thresholds,
) -> tuple[TextEvidence, list[Fault]]:
    size, inked = size_of(greys), ink.find(greys)
    text = to_rects([word.box for word in found.words if _is_searchable(word)], size)
    lines, missed, covered = ink.uncovered_print(greys, inked, text, to_rects([c.box for c in codes], size))
    on_ink, astray = _on_ink(inked, read)
    unread, letters = _unread_letters(record), sum(len(word.text) for word in found.words)
    coverage, unread_share = 1 - _share(missed, covered), _share(unread, letters)
    uncovered_areas = to_boxes(lines, size)
    unread_areas = marks(bounds(quad, record.width, record.height) for quad in record.unread)
    faults = []
    if coverage < limits.min_text_coverage and missed >= LEAST_INK:
        faults.append(Fault(Check.TEXT_MISSING, uncovered_areas))
    if on_ink is not None and on_ink < limits.min_text_on_ink and len(astray) >= FEW_WORDS:
        faults.append(_fault(Check.TEXT_MISPLACED, astray))
    if unread_share > limits.max_unread and unread >= LEAST_LETTERS:
        faults.append(Fault(Check.PRINT_UNREAD, unread_areas))
    seen = (
        round(coverage, 4),
        on_ink,
        unread_share,
        uncovered_areas,
        unread_areas,
        _doubtful(record, limits),
    )
    return TextEvidence(record.text, len(found.words), *seen), faults


def _share(part: float, rest: float) -> float:
    return round(part / (part + rest), 4) if part else 0


def _is_searchable(word: Word) -> bool:
    """A font with no Unicode mapping yields private or replacement characters."""
    return not words.UNMAPPED.search(word.text)


def _on_ink(inked: Pixels, read: list[Word]) -> tuple[float | None, list[Word]]:
    if not read:
        return None, []
    hits = ink.on_ink(inked, to_rects([word.box for word in read], size_of(inked)))
    share = np.average(hits, weights=[len(word.text) for word in read])
    return round(float(share), 4), [word for word, hit in zip(read, hits, strict=True) if not hit]


def _unread_letters(record: PageRecord) -> float:
    """A letter is about half as wide as its line is high. So a large logo counts for little."""
    sides = ((math.dist(quad[:2], quad[2:4]), math.dist(quad[:2], quad[6:])) for quad in record.unread)
    return sum(2 * length / height for length, height in sides if height)


def _doubtful(record: PageRecord, limits: Thresholds) -> tuple[DoubtfulWord, ...]:
    weak = [word for line in record.lines for word in line.words if word.confidence < limits.doubtful_below]
    weak = sorted(weak, key=lambda word: word.confidence)[:MOST_BOXES]
    boxes = marks(bounds(word.quad, record.width, record.height) for word in weak)
    return tuple(DoubtfulWord(word.text, word.confidence, box) for word, box in zip(weak, boxes, strict=True))


def _fault(check: Check, culprits: list[Word]) -> Fault:
    return Fault(check, marks(word.box for word in culprits))
