"""What a search answers."""

from datetime import datetime
from enum import StrEnum

from scanledger.schemas.artifacts import Kind
from scanledger.schemas.base import Value
from scanledger.schemas.scopes import Scope

LONGEST_QUERY = 200
MOST_HITS = 25
USUAL_HITS = 10


class Source(StrEnum):
    """Where in a job a match is. The order is part of the index's layout."""

    TEXT = "text"
    METADATA = "metadata"
    BARCODE = "barcode"


ARTIFACT_OF = {Source.TEXT: Kind.TEXT, Source.METADATA: Kind.METADATA, Source.BARCODE: Kind.EVIDENCE}
READERS = {
    Source.TEXT: {Scope.RETRIEVE, Scope.AUDIT},
    Source.METADATA: {Scope.RETRIEVE_SOURCE},
    Source.BARCODE: {Scope.RETRIEVE, Scope.AUDIT},
}
"""Who can retrieve each source of an archived job. The fold still judges every read."""


class Mark(Value, frozen=True):
    """A matched stretch of a snippet, counted in Unicode code points. `end` is just past it."""

    start: int
    end: int


class Match(Value, frozen=True):
    source: Source
    page: int | None
    """Null for metadata."""
    snippet: str
    """One line of the document's own words: text, never markup."""
    marks: tuple[Mark, ...]
    """In order, and never overlapping."""


class Hit(Value, frozen=True):
    job: str
    document: str
    revision: int
    archived: datetime
    matches: tuple[Match, ...]
    """The best few. Empty if the store has lost what they would be read from."""


class Hits(Value, frozen=True):
    hits: tuple[Hit, ...]
    """Newest first. A page may be short although more follow."""
    next: str | None
    """Send it as `after` for the next page. Null on the last."""
    catching_up: bool
    """Some archived jobs are not in the index yet, so hits may be missing."""
