"""The records of the work topics, and of the topics that tenants read."""

from datetime import datetime
from enum import StrEnum

from scanledger.schemas.base import Value
from scanledger.schemas.results import GateSummary, Rendering


class Task(Value, frozen=True):
    """A hint that work is due. It may come twice or never: the log says what is to be done."""

    job: str
    """The job's id."""
    name: str
    """Which of its tasks."""
    attempt: int
    """The attempt to claim."""


class Submission(Value, frozen=True):
    """A document waits in the tenant's inbox. The record's key is the job id, which these fields make."""

    inbox: str
    """Its folder: the objects are `<tenant>/<inbox>/source` and `metadata`. Use a new random id each time."""
    document: str
    """An opaque id, which stays on the log for good."""
    revision: int
    """Counted from 1."""
    region: str
    """The plane that is to store it."""
    profile: str
    """The OCR profile's name."""
    policy: str
    """The retention policy's name."""
    source_sha256: str
    """The file's digest, in lower-case hex."""
    has_metadata: bool = False
    """Whether the folder holds `metadata`, a JSON object."""
    original_date: datetime | None = None
    """When the document itself was made, for retention that counts from then."""
    bulk: bool = False
    """Use only spare capacity, as a backfill should."""


class Origin(Value, frozen=True):
    """A record on a tenant's submissions topic."""

    partition: int
    """Its partition."""
    offset: int
    """Its offset."""
    inbox: str | None
    """The inbox folder that it named. Null if it was malformed."""


class Waiver(Value, frozen=True):
    """A reviewer's word that an output is good enough."""

    checks: tuple[str, ...]
    """The failed checks that were waived."""
    principal: str
    """Who waived them."""
    reason: str
    """A code that says why."""
    time: datetime
    """When."""


class PromotionKind(StrEnum):
    PROMOTED = "promoted"
    ERASED = "erased"


class Promotion(Value, frozen=True):
    """A searchable PDF is ready to retrieve, or one that was announced here has been erased."""

    id: str
    """Stable: it follows from the job, the kind and the PDF's digest."""
    kind: PromotionKind
    """On `erased`, delete your own copies of this revision."""
    time: datetime
    """When it happened."""
    tenant: str
    """Whose document it is."""
    document: str
    """The document's id, which is also the record's key."""
    revision: int
    """Which revision."""
    job: str
    """The job's id."""
    region: str
    """The plane that holds it."""
    source_sha256: str
    """The digest of the accepted bytes."""
    output_sha256: str
    """The digest of the PDF."""
    pages: int
    """Its page count."""
    profile: str
    """The OCR profile, as `name@version`."""
    policy: str
    """The retention policy, as `name@version`."""
    validator: str
    """The validator's version."""
    rendering: Rendering
    """How the PDF was made."""
    gate: GateSummary
    """What the gate found."""
    path: str
    """Where to retrieve the PDF from the plane's API."""
    public_fields: dict[str, str]
    """The non-personal metadata that the profile names."""
    waiver: Waiver | None = None
    """Set when a reviewer released an output that failed the gate."""
    superseded_by: int | None = None
    """The latest later revision that was already archived."""


class Outcome(Value, frozen=True):
    """Where a submission stands."""

    id: str
    """Stable: the id of the event that caused this record."""
    time: datetime
    """When it happened."""
    tenant: str
    """Whose document it is."""
    document: str | None
    """The document's id, which is also the record's key. Null for a malformed submission."""
    revision: int | None
    """Which revision."""
    job: str | None
    """The job's id. Null for a malformed submission."""
    state: str
    """The job's state, or `refused` when the submission made no job."""
    reason: str | None = None
    """A code that says why it is in review, or was rejected or refused."""
    message: str | None = None
    """The cause, and what to do about it."""
    origin: Origin | None = None
    """Set on the one direct answer to a record on the submissions topic."""
    review_by: datetime | None = None
    """In review: when a decision is due."""
