"""What the gate saw. `Evidence` is a stored format; it quotes the document, so it never goes on the log."""

from datetime import datetime
from typing import Literal

from scanledger.schemas.base import Value
from scanledger.schemas.profile import Thresholds
from scanledger.schemas.results import GateSummary, Rendering

FORMAT = 1
VERSION = "gate@1"

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, as shares of the displayed output page's width and height."""
Coverage = Literal["whole-file", "earlier-revision", "partial", "unknown"]
LaterChanges = Literal["none", "permitted", "other", "unknown"]


class Fault(Value, frozen=True):
    code: str
    areas: tuple[Box, ...] = ()


class Barcode(Value, frozen=True):
    symbology: str
    text: str
    box: Box


class DoubtfulWord(Value, frozen=True):
    text: str
    confidence: float
    box: Box


class TextEvidence(Value, frozen=True):
    origin: str
    words: int
    coverage: float | None = None
    """The share of the print that lies under text. None: the profile asks for no OCR."""
    on_ink: float | None = None
    """The share of the text that lies on ink. None: the page has no text, or kept its own."""
    unread: float | None = None
    """The share of the print that the engine found and gave up on."""
    uncovered_areas: tuple[Box, ...] = ()
    unread_areas: tuple[Box, ...] = ()
    doubtful: tuple[DoubtfulWord, ...] = ()


class PageEvidence(Value, frozen=True):
    page: int
    failed: tuple[Fault, ...] = ()
    notes: tuple[str, ...] = ()
    width: float = 0
    height: float = 0
    """In points, as displayed. 0: the output has no such page."""
    rotation: int = 0
    changed: float | None = None
    """The share of the page that differs visibly from the source."""
    text: TextEvidence | None = None
    barcodes: tuple[Barcode, ...] = ()
    duplicate_of: int | None = None
    shows_source_page: int | None = None
    """Set where that is another page than this one."""


class FieldEvidence(Value, frozen=True):
    name: str
    found_in: Literal["text", "barcode"] | None = None
    page: int | None = None
    value: str | None = None


class Signature(Value, frozen=True):
    field: str
    integrity: Literal["intact", "broken", "unverifiable"]
    coverage: Coverage = "unknown"
    trust: Literal["trusted", "untrusted", "no-roots", "unknown"] = "unknown"
    later_changes: LaterChanges = "unknown"
    """`permitted`: only such things as further signatures, timestamps and form filling."""
    kind: Literal["signature", "timestamp"] = "signature"
    signer: str | None = None
    certificate_sha256: str | None = None
    claimed_time: datetime | None = None


class Evidence(Value, frozen=True):
    format: int
    source_sha256: str
    output_sha256: str
    profile_version: str
    thresholds: Thresholds
    verdict: GateSummary
    rendering: Rendering
    source_pages: int
    output_pages: int
    expected_pages: int | None
    fields: tuple[FieldEvidence, ...]
    signatures: tuple[Signature, ...]
    pages: tuple[PageEvidence, ...] = ()


class CheckedPage(Value, frozen=True):
    """What `check` hands to `judge`: one line of JSON for each page."""

    evidence: PageEvidence
    source_thumbnail: bytes
    output_thumbnail: bytes = b""
    pixels_digest: bytes = b""
    text: str = ""
