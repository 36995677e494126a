"""The records of the `events` log. Docstrings here become the docs of the Avro schema."""

from datetime import datetime
from enum import StrEnum

from scanledger.schemas.artifacts import Artifact, Kind
from scanledger.schemas.base import Value
from scanledger.schemas.messages import Origin
from scanledger.schemas.policy import Retention
from scanledger.schemas.results import GateSummary, Pages, Rendering

RULES = 1
"""The newest version of the fold's rules. A stored event is always judged by the version that it names."""


class Budget(Value, frozen=True):
    """How often each task of a job may go wrong before the job goes to review."""

    attempts: int
    """Transient failures while the services were healthy."""
    crashes: int
    """Deaths of the child process that was working on the document."""
    lost_leases: int
    """Leases that ran out with no word from their worker."""
    review_hours: float = 72
    """How long a decision may then take."""


class Excerpt(Value, frozen=True):
    """Pages of an archived job that went into a bundle."""

    document: str
    """The id of the document that they came from."""
    job: str
    """Its job."""
    source_sha256: str
    """The digest of that job's source."""
    output_sha256: str
    """The digest of its PDF, from which the pages were taken."""
    pages: Pages
    """Which pages."""


class Accepted(Value, frozen=True):
    """A revision's bytes are in the vault. The first for a revision wins."""

    revision: int
    """Counted from 1 by the submitter."""
    region: str
    """The plane that stores it."""
    profile: str
    """The OCR profile's name."""
    profile_version: int
    """The version in force at admission."""
    retention: Retention
    """The retention policy in force at admission."""
    budget: Budget
    """The attempt budget in force at admission."""
    upload: str
    """The prefix of this upload's objects."""
    data_key: Artifact
    """The wrapped key that encrypts all of them."""
    media_type: str
    """As told from the first bytes."""
    source: Artifact
    """The accepted bytes."""
    metadata: Artifact | None = None
    """The submitted metadata, as JSON."""
    original_date: datetime | None = None
    """When the document itself was made, for retention that counts from then."""
    bulk: bool = False
    """Its tasks take only spare capacity."""
    origin: Origin | None = None
    """The record that submitted it, if it came over Kafka."""
    inbox: Artifact | None = None
    """The publisher's own copy, to be cleared."""
    reprocessed_from: str | None = None
    """The job, of the same document, whose source was copied."""
    made_from: tuple[Excerpt, ...] = ()
    """For a bundle: its pages, in order."""
    ocr: Artifact | None = None
    """For a bundle: what was read from those pages before."""


class Answered(Value, frozen=True):
    """A submission made no new job: it was a repeat, or it was refused for the event's reason."""

    revision: int | None
    """Which revision it named. Null if it was malformed."""
    refusal: str | None
    """What was wrong, and what to do. Null for a repeat."""
    origin: Origin | None
    """The record, if it came over Kafka."""


class Attempt(Value, frozen=True):
    task: str
    """`validate`, `render` or `promote`; with a number, as in `render-3`, one page range of that step."""
    attempt: int
    """Counted from 1 for each task. It names the lease."""


class Leased(Attempt, frozen=True):
    """A worker claimed a task, in place of the attempt before."""

    expires: datetime
    """From then on another worker may claim it."""


class LeaseRenewed(Attempt, frozen=True):
    """A worker is still at work on its task."""

    expires: datetime
    """The lease's new end."""


class Result(Attempt, frozen=True):
    source_sha256: str
    """The source that the worker took this job to have."""
    artifacts: tuple[Artifact, ...]
    """What the attempt stored."""


class Validated(Result, frozen=True):
    """The source is a document within the limits."""

    validator: str
    """The validator's version."""
    media_type: str
    """As told from the whole file."""
    pages: int
    """The source's page count."""
    parts: tuple[Pages, ...]
    """The page ranges that are rendered apart."""
    public_fields: dict[str, str]
    """The non-personal metadata that the profile puts on the log."""


class Refused(Result, frozen=True):
    """The source is bad input, for the event's reason. It is never retried."""

    validator: str
    """The validator's version."""
    detail: str
    """The cause, in words that never quote the document."""


class RangeFinished(Result, frozen=True):
    """One page range was rendered, checked or previewed."""


class Rendered(Result, frozen=True):
    """The searchable PDF is in the vault, not yet trusted."""

    rendering: Rendering
    """How it was made."""
    ranges: tuple[Pages, ...]
    """The page ranges that the gate checks apart."""


class Judged(Result, frozen=True):
    """The gate examined the output. With no failed check the job is promoted; otherwise it goes to review."""

    output_sha256: str
    """The PDF that was examined."""
    gate: GateSummary
    """What was found."""
    previews: bool = False
    """Whether the profile wants previews made ahead of any request."""


class Fault(StrEnum):
    TRANSIENT = "transient"
    CRASH = "crash"
    OUTAGE = "outage"
    NEEDS_REVIEW = "needs-review"


class AttemptFailed(Attempt, frozen=True):
    """An attempt ended without a result, for the event's reason."""

    fault: Fault
    """Which cap it counts toward. An outage counts toward none."""
    detail: str
    """The cause, in words that never quote the document."""
    retry_at: datetime
    """When the task is due again."""


class Released(Value, frozen=True):
    """A reviewer promoted an output in spite of the checks that it failed."""

    output_sha256: str
    """The output that the reviewer saw."""
    waived: tuple[str, ...]
    """Every check that it failed."""
    evidence: Artifact | None = None
    """The gate's evidence again, with this waiver in it."""


class Retried(Value, frozen=True):
    """A reviewer sent the job back to the start."""

    profile_version: int
    """The version of its profile to use from now on."""


class Rejected(Value, frozen=True):
    """A reviewer ended the job."""


class Retrieved(Value, frozen=True):
    """A principal asked for an artifact. Bytes are sent only if this takes effect."""

    kind: Kind
    """Which artifact."""
    number: int
    """Which page, for a preview."""
    scopes: tuple[str, ...]
    """The principal's scopes at the time."""
    evaluation: bool = False
    """The read is to compare OCR profiles, which the job's policy must permit."""


class Derived(Value, frozen=True):
    """Artifacts of an archived job were made: a preview on request, or lost outputs anew."""

    artifacts: tuple[Artifact, ...]
    """Each takes the place of any earlier one of its kind and number."""


class HoldPlaced(Value, frozen=True):
    """Nothing of the document may be deleted, in any revision, until this hold is released."""

    name: str
    """Holds with different names overlap."""


class HoldReleased(Value, frozen=True):
    """A hold ended."""

    name: str
    """Which hold."""


class PolicyChanged(Value, frozen=True):
    """The job was moved to another retention policy. Its id stays the same."""

    retention: Retention
    """The policy from now on."""


class ErasureRequested(Value, frozen=True):
    """Someone asked to erase the job, or with no job named, the whole document. It waits while blocked."""

    by_source: bool = False
    """For a bundle whose source is being erased. It then also bars a bundle that is not yet accepted."""


class Link(StrEnum):
    REGISTERED = "registered"
    DUE = "due"
    ASKED = "asked"
    ERASED = "erased"


class BundleLinked(Value, frozen=True):
    """A bundle is about to be made from this job, is due to go with it, was asked to go, or is gone."""

    bundle: str
    """The bundle's document id."""
    link: Link
    """Which of these."""


class SourcesTold(Value, frozen=True):
    """A bundle is gone, with all that was made from it, and each of its sources has that on record."""


class ErasureBegun(Value, frozen=True):
    """The point of no return: it takes effect only when no hold or minimum retention stands in the way."""


class Erased(Value, frozen=True):
    """Every key and object of the revision was deleted, looked for again, and not found."""

    key_backups_expire: datetime
    """By then, backups of the key bucket must have expired."""


class DisposalBegun(Value, frozen=True):
    """Some of a job's artifacts are about to be deleted."""

    keys: tuple[str, ...]
    """Which."""
    early: bool = False
    """Before their expiry, to free space. Only previews can go early."""


class Disposed(Value, frozen=True):
    """Artifacts were deleted, looked for again, and not found."""

    keys: tuple[str, ...]
    """Which."""


class DisposalFailed(Value, frozen=True):
    """The store did not delete what an erasure or disposal asked it to."""

    detail: str
    """What the store said."""
    retry_at: datetime
    """When to try again."""


class Abandoned(Value, frozen=True):
    """Objects that nothing refers to are about to be deleted. Any later reference to them is void."""

    prefix: str
    """Which."""


JobFact = (
    Leased
    | LeaseRenewed
    | Validated
    | Refused
    | RangeFinished
    | Rendered
    | Judged
    | AttemptFailed
    | Released
    | Retried
    | Rejected
    | Retrieved
    | Derived
    | PolicyChanged
    | BundleLinked
    | SourcesTold
    | ErasureBegun
    | Erased
    | DisposalBegun
    | Disposed
    | DisposalFailed
)
Fact = Accepted | Answered | HoldPlaced | HoldReleased | ErasureRequested | Abandoned | JobFact


class Envelope(Value, frozen=True):
    id: str
    """Chosen by the writer, and used again on a resend."""
    time: datetime
    """By the writer's clock."""
    principal: str
    """Who wrote it, or on whose word."""
    reason: str
    """A code that says why."""
    rules: int
    """The version of the fold's rules that judges this event."""


class Event(Envelope, frozen=True):
    """A claim about a document. Whether it took effect is for the fold to say."""

    tenant: str
    """Whose document it is."""
    document: str
    """The document's id. For a malformed submission, `~` and the record's place."""
    job: str | None
    """The job's id. Null when the event is about the whole document."""
    fact: Fact
    """What is claimed."""


def stored_by(fact: Fact) -> tuple[Artifact, ...]:
    """The objects that a fact refers to."""
    if isinstance(fact, Accepted):
        return tuple(filter(None, (fact.source, fact.metadata, fact.inbox, fact.ocr)))
    if isinstance(fact, Released):
        return (fact.evidence,) if fact.evidence else ()
    return fact.artifacts if isinstance(fact, Result | Derived) else ()
