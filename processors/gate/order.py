"""Compares pages with one another: which were moved or lost, and which repeat an earlier one."""

import hashlib
import re
from collections.abc import Iterable

import cv2
import numpy as np
from msgspec.structs import replace

from scanledger.processors.gate.evidence import CheckedPage, Fault, PageEvidence
from scanledger.schemas.checks import Check, Note

VISUAL = {Check.MISSING_PAGES, Check.PAGE_BLANKED, Check.PAGE_RESIZED, Check.PAGE_ROTATED, Check.PAGE_DIFFERS}
SAME_LOOK = 1.5
"""Mean grey levels between the thumbnails of one page drawn twice."""
RESCANNED_LOOK = 0.8
"""Correlation between the thumbnails of one sheet scanned twice."""
FEWEST_LETTERS = 40
"""Pages that share less, such as a header over different photos, are not duplicates for that."""


class Sequence:
    """Built from one pass over the pages, of which it keeps a thumbnail each."""

    def __init__(self, pages: Iterable[CheckedPage]) -> None:
        self.numbers: list[int] = []
        self._sources: list[bytes] = []
        self._differing: dict[int, bytes] = {}
        self._first_with: dict[bytes, int] = {}
        self._duplicate_of: dict[int, int] = {}
        for page in pages:
            self._add(page)
        self._shows = self._moved()
        self._lost = self._unshown()

    def annotate(self, page: PageEvidence) -> PageEvidence:
        if earlier := self._duplicate_of.get(page.page):
            page = replace(page, duplicate_of=earlier, notes=(*page.notes, Note.DUPLICATED_PAGE))
        failed = [fault for fault in page.failed if fault.code != Check.MISSING_PAGES]
        if page.page in self._shows:
            failed = [Fault(Check.PAGES_OUT_OF_ORDER)]
        if page.page in self._lost:
            failed.insert(0, Fault(Check.MISSING_PAGES))
        return replace(page, failed=tuple(failed), shows_source_page=self._shows.get(page.page))

    def _add(self, page: CheckedPage) -> None:
        number = page.evidence.page
        self.numbers.append(number)
        self._sources.append(page.source_thumbnail)
        if any(fault.code in VISUAL for fault in page.evidence.failed):
            self._differing[number] = page.output_thumbnail
        elif Note.BLANK_PAGE not in page.evidence.notes:
            for key in _identities(page):
                first = self._first_with.setdefault(key, number)
                if first != number and _alike(self._sources[first - 1], page.source_thumbnail):
                    self._duplicate_of.setdefault(number, first)

    def _moved(self) -> dict[int, int]:
        """For each differing page that is the image of another source page, that page."""
        drawn = {number: look for number, look in self._differing.items() if look and np.ptp(_array(look))}
        if not drawn:
            return {}
        sources = np.array([_array(look) for look in self._sources])
        outputs = np.array([_array(look) for look in drawn.values()])
        shows = {}
        for number, nearest in zip(drawn, cv2.BFMatcher(cv2.NORM_L1).match(outputs, sources), strict=True):
            own = cv2.norm(outputs[nearest.queryIdx], sources[number - 1], cv2.NORM_L1)
            if nearest.distance < min(own, SAME_LOOK * sources.shape[1]):
                shows[number] = nearest.trainIdx + 1
        return shows

    def _unshown(self) -> set[int]:
        """Source pages whose place is empty or taken by another, and that turn up nowhere else."""
        absent = {number for number, look in self._differing.items() if not look}
        shown = {self._sources[number - 1] for number in self._shows.values()}
        return {
            number for number in absent | set(self._shows) if self._sources[number - 1] not in shown
        } or absent


def _identities(page: CheckedPage) -> list[bytes]:
    letters = re.sub(r"\W", "", page.text.casefold())
    wording = [hashlib.sha256(letters.encode()).digest()] if len(letters) >= FEWEST_LETTERS else []
    return [page.pixels_digest, *wording]


def _alike(one: bytes, other: bytes) -> bool:
    first, second = (look - look.mean() for look in (_array(one), _array(other)))
    return bool(first @ second >= RESCANNED_LOOK * np.linalg.norm(first) * np.linalg.norm(second))


def _array(thumbnail: bytes) -> np.ndarray:
    return np.frombuffer(thumbnail, np.uint8)
