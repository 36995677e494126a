"""The semantic check: does the text that a viewer extracts stand for the print?"""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress

from scanledger.processors.documents.ocr_output import PageRecord
from scanledger.processors.gate import ink, words
from scanledger.processors.gate.evidence import Box, DoubtfulWord, Fault, TextEvidence
from scanledger.processors.gate.geometry import (
    MOST_BOXES,
    Pixels,
    Rects,
    bounds,
    marks,
    size_of,
    to_boxes,
    to_rects,
)
from scanledger.processors.gate.placement import Placement
from scanledger.processors.gate.sources import SourcePage
from scanledger.processors.gate.words import Text, Word
from scanledger.schemas.checks import Check
from scanledger.schemas.profile import Thresholds

FEW_WORDS = 3
"""So few words prove nothing about a page as a whole."""
LEAST_LETTERS = 12
"""The least print that can fail a page. A logo or a scribble may pass for less.
Half as much fails a page where nothing at all was read."""


def recognised(record: PageRecord) -> list[Word]:
    read = (word for line in record.lines for word in line.words)
    placed = (
        Word(words.comparable(word.text), bounds(word.quad, record.width, record.height)) for word in read
    )
    return [word for word in placed if word.text]


def layer_faults(found: Text, source: SourcePage, read: list[Word], record: PageRecord) -> Iterator[Fault]:
    """The output must hold the source's own words and the recognised ones: each once, in its place."""
    kept = [] if record.text == "ocr" else source.text(visible_only=record.replaced_layer).words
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
    greys: Pixels, found: Text, record: PageRecord, explained: Sequence[Box], limits: Thresholds
) -> tuple[TextEvidence, list[Fault]]:
    greys = ink.dark_on_light(greys)
    size, inked = size_of(greys), ink.find(greys)
    searchable = [word for word in found.words if not words.UNMAPPED.search(word.text)]
    text = to_rects([word.box for word in searchable], size)
    letters, on_ink, faults = _placed(Placement(inked), searchable, text, record, limits)
    lines, missed = ink.uncovered_print(greys, inked, text, to_rects(explained, size))
    unread, unread_areas = _unread(greys, record)
    evidence = TextEvidence(
        origin=record.text,
        words=len(found.words),
        coverage=_share(letters, missed) if missed else 1,
        on_ink=on_ink,
        unread=_share(unread, letters),
        uncovered_areas=to_boxes(lines, size),
        unread_areas=unread_areas,
        doubtful=_doubtful(record, limits),
    )
    least = LEAST_LETTERS if letters else LEAST_LETTERS / 2
    if missed >= least and _share(letters, missed) < limits.min_text_coverage:
        faults.append(Fault(Check.TEXT_MISSING, evidence.uncovered_areas))
    if unread >= least and _share(unread, letters) > limits.max_unread:
        faults.append(Fault(Check.PRINT_UNREAD, evidence.unread_areas))
    return evidence, faults


def _placed(
    placement: Placement, found: list[Word], rects: Rects, record: PageRecord, limits: Thresholds
) -> tuple[int, float | None, list[Fault]]:
    """How many letters lie on ink, and what share. A source's own text may be hidden on purpose."""
    hits = placement.on_ink(rects)
    letters, astray = _letters(compress(found, hits)), list(compress(found, ~hits))
    if record.text != "ocr" or not found:
        return letters, None, []
    share = _share(letters, _letters(astray))
    if share < limits.min_text_on_ink and len(astray) >= FEW_WORDS:
        return letters, share, [_fault(Check.TEXT_MISPLACED, astray)]
    return letters, share, [Fault(Check.TEXT_MISPLACED)] if placement.out_of_step(rects[hits]) else []


def _share(part: float, rest: float) -> float:
    return round(part / (part + rest), 4) if part else 0


def _letters(some: Iterable[Word]) -> int:
    return sum(len(word.text) for word in some)


def _unread(greys: Pixels, record: PageRecord) -> tuple[float, tuple[Box, ...]]:
    """The letters that the engine gave up on, and where. A logo counts for few, an ornament for none."""
    boxes = [bounds(quad, record.width, record.height) for quad in record.unread]
    rects = to_rects(boxes, size_of(greys)).clip(0).tolist()
    is_print = [not ink.is_ornament(greys[top:bottom, left:right]) for left, top, right, bottom in rects]
    sides = ((math.dist(q[:2], q[2:4]), math.dist(q[:2], q[6:])) for q in compress(record.unread, is_print))
    return sum(2 * length / height for length, height in sides if height), marks(compress(boxes, is_print))


def _doubtful(record: PageRecord, limits: Thresholds) -> tuple[DoubtfulWord, ...]:
    weak = [word for line in record.lines for word in line.words if word.confidence < limits.doubtful_below]
    weak = sorted(weak, key=lambda word: word.confidence)[:MOST_BOXES]
    boxes = marks(bounds(word.quad, record.width, record.height) for word in weak)
    return tuple(DoubtfulWord(word.text, word.confidence, box) for word, box in zip(weak, boxes, strict=True))


def _fault(check: Check, culprits: list[Word]) -> Fault:
    return Fault(check, marks(word.box for word in culprits))
