"""The objects that a job keeps in the vault."""

from enum import StrEnum

from scanledger.schemas.base import Value


class Kind(StrEnum):
    SOURCE = "source"
    METADATA = "metadata"
    PDF = "pdf"
    TEXT = "text"
    OCR = "ocr"
    EVIDENCE = "evidence"
    THUMBNAIL = "thumbnail"
    PAGE_IMAGE = "page-image"
    SOURCE_IMAGE = "source-image"
    DATA_KEY = "data-key"
    INBOX = "inbox"
    """What a publisher put in its tenant's inbox. Its key is a prefix there."""
    PART = "part"
    RENDERED = "rendered"
    CHECKED = "checked"
    LEFTOVER = "leftover"
    """Whatever an unfinished attempt wrote. Its key is a prefix, and it has no digest."""


SUBMITTED = frozenset({Kind.SOURCE, Kind.METADATA})
OUTPUTS = frozenset({Kind.PDF, Kind.TEXT, Kind.OCR, Kind.EVIDENCE})
PREVIEWS = frozenset({Kind.THUMBNAIL, Kind.PAGE_IMAGE, Kind.SOURCE_IMAGE})
READABLE = SUBMITTED | OUTPUTS | PREVIEWS
# The rest may be short enough to guess, so their digests are of the ciphertext.
PLAIN_DIGEST = frozenset({Kind.SOURCE, Kind.PDF})


def drawn_from(preview: Kind) -> Kind:
    return Kind.SOURCE if preview is Kind.SOURCE_IMAGE else Kind.PDF


class Artifact(Value, frozen=True):
    """An encrypted object in the vault, written once."""

    kind: Kind
    """What it holds."""
    key: str
    """Its key in the document bucket; a data key and an inbox copy have buckets of their own."""
    sha256: str
    """Of the plain bytes for a source or PDF, and of the ciphertext for the rest."""
    size: int
    """Of the plain bytes."""
    number: int = 0
    """Which page or range it belongs to. 0: the whole document."""


class Buckets(Value, frozen=True):
    documents: str
    keys: str
    """Apart, so that destroying a key also kills the copies in backups of the documents."""
    inbox: str
    """Shared by the tenants, each of which can write only under its own name."""

    @classmethod
    def named(cls, prefix: str, region: str) -> "Buckets":
        return cls(*(f"{prefix}-{region}-{name}" for name in cls.__struct_fields__))

    def of(self, kind: Kind) -> str:
        return {Kind.DATA_KEY: self.keys, Kind.INBOX: self.inbox}.get(kind, self.documents)


def inbox_folder(tenant: str, inbox: str) -> str:
    """Holds a submission's objects `source` and, if it has any, `metadata`."""
    return f"{tenant}/{inbox}/"
