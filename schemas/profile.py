"""An OCR profile: how documents are read, and what the gate asks of the result."""

from typing import Any, Literal

from scanledger.schemas.base import Setting

Rendition = Literal["original", "ocr", "page-images", "thumbnails"]
ContentPolicy = Literal["strip", "keep", "reject"]


class RequiredField(Setting, frozen=True):
    """Something that must be printed in the document: a `pattern`, or the submitted `metadata` value."""

    name: str
    pattern: str | None = None
    metadata: str | None = None
    page: int | None = None


class ActiveContent(Setting, frozen=True):
    javascript: ContentPolicy = "strip"
    launch_actions: ContentPolicy = "strip"
    attachments: ContentPolicy = "strip"


class Profile(Setting, frozen=True):
    languages: tuple[str, ...] = ("eng",)
    """Tesseract's three-letter codes."""
    renditions: tuple[Rendition, ...] = ("ocr",)
    active_content: ActiveContent = ActiveContent()
    required_fields: tuple[RequiredField, ...] = ()
    metadata_schema: dict[str, Any] | None = None
    public_fields: tuple[str, ...] = ()
    """Non-personal metadata that goes on the log, and so outlives erasure."""
