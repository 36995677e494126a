"""The semantic check: does the text that a viewer extracts stand for the print?"""

from collections.abc import Iterator, Sequence

import numpy as np

from scanledger.processors.documents.ocr_output import PageRecord
from scanledger.processors.gate import ink as inks
from scanledger.processors.gate import words
from scanledger.processors.gate.evidence import Barcode, Box, DoubtfulWord, Fault, TextEvidence
from scanledger.processors.gate.geometry import MOST_BOXES, Pixels, bounds, marks, size_of, to_boxes, to_rects
from scanledger.processors.gate.words import Text, Word
from scanledger.schemas.checks import Check
from scanledger.schemas.profile import Profile, Thresholds

FEW_WORDS = 3
"""So few words prove nothing about a page as a whole."""
LEAST_PRINT = 200
"""Ink pixels of about two words. A logo or a scribble can look like less."""


def examine(
    greys: Pixels, found: Text, own: Text, record: PageRecord, codes: Sequence[Barcode], profile: Profile
) -> tuple[TextEvidence, list[Fault]]:
    """`found` is the output's text, and `own` the source's."""
    kept = [] if record.text == "ocr" else own.words
    read = _recognised(record)
    faults = list(_carried_over(found, kept, read))
    if "ocr" not in profile.renditions:
        return TextEvidence(record.text, len(found.words)), faults
    limits, size, ink = profile.thresholds, size_of(greys), inks.find(greys)
    text = to_rects([word.box for word in found.words if _is_searchable(word)], size)
    lines, missed, covered = inks.uncovered_print(
        greys, ink, text, to_rects([code.box for code in codes], size)
    )
    coverage = covered / (covered + missed) if missed else 1
    unread = [bounds(quad, record.width, record.height) for quad in record.unread]
    on_ink, astray = _on_ink(ink, read)
    if coverage < limits.min_text_coverage and missed >= LEAST_PRINT:
        faults.append(Fault(Check.TEXT_MISSING, to_boxes(lines, size)))
    if on_ink is not None and on_ink < limits.min_text_on_ink and len(astray) >= FEW_WORDS:
        faults.append(_fault(Check.TEXT_MISPLACED, astray))
    if _unread_share(unread, found.words, size) > limits.max_unread:
        faults.append(Fault(Check.PRINT_UNREAD, marks(unread)))
    if record.text == "ocr" and len(found.words) > FEW_WORDS and found.upright < 0.1:
        faults.append(Fault(Check.PAGE_ROTATED))
    doubtful = _doubtful(record, limits)
    seen = (round(coverage, 4), on_ink, doubtful, to_boxes(lines, size), marks(unread))
    return TextEvidence(record.text, len(found.words), *seen), faults


def _carried_over(found: Text, kept: list[Word], read: list[Word]) -> Iterator[Fault]:
    """The output must hold each of the source's words and each recognised word, in its place and once."""
    if not read and found.words == kept:
        return
    lost, extra = words.match(kept + read, found.words)
    if lost:
        yield _fault(Check.TEXT_ALTERED if found.words else Check.TEXT_MISSING, lost)
    elif extra:
        doubled = words.stacked(extra, kept + read)
        yield _fault(Check.TEXT_DOUBLED if doubled else Check.TEXT_MISPLACED, doubled or extra)
    spelt = {word.text for word in kept}
    again = words.stacked([word for word in read if word.text in spelt], kept)
    if len(again) >= FEW_WORDS:
        yield _fault(Check.TEXT_DOUBLED, again)


def _recognised(record: PageRecord) -> list[Word]:
    read = (word for line in record.lines for word in line.words)
    placed = (
        Word(words.comparable(word.text), bounds(word.quad, record.width, record.height)) for word in read
    )
    return [word for word in placed if word.text]


def _is_searchable(word: Word) -> bool:
    """A font with no Unicode mapping yields private or replacement characters."""
    return word.text.isprintable() and "\ufffd" not in word.text


def _on_ink(ink: Pixels, read: list[Word]) -> tuple[float | None, list[Word]]:
    if not read:
        return None, []
    hits = inks.on_ink(ink, to_rects([word.box for word in read], size_of(ink)))
    share = np.average(hits, weights=[len(word.text) for word in read])
    return round(float(share), 4), [word for word, hit in zip(read, hits, strict=True) if not hit]


def _unread_share(unread: list[Box], found: list[Word], size: tuple[int, int]) -> float:
    """By length of line, so that one large logo does not outweigh a page of small print."""
    if not unread:
        return 0
    rects = (to_rects(boxes, size) for boxes in (unread, [word.box for word in found]))
    lost, kept = (int((side[:, 2:] - side[:, :2]).max(axis=1).sum()) for side in rects)
    return lost / max(lost + kept, 1)


def _doubtful(record: PageRecord, limits: Thresholds) -> tuple[DoubtfulWord, ...]:
    weak = [word for line in record.lines for word in line.words if word.confidence < limits.doubtful_below]
    weak = sorted(weak, key=lambda word: word.confidence)[:MOST_BOXES]
    boxes = marks(bounds(word.quad, record.width, record.height) for word in weak)
    return tuple(DoubtfulWord(word.text, word.confidence, box) for word, box in zip(weak, boxes, strict=True))


def _fault(check: Check, culprits: list[Word]) -> Fault:
    return Fault(check, marks(word.box for word in culprits))
