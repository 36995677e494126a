"""What the API and the CLI answer. Every view follows from the log alone, so a replay gives the same."""

from datetime import datetime
from typing import Any, Literal

from scanledger.schemas.base import Value
from scanledger.schemas.events import Excerpt
from scanledger.schemas.fold.state import Act, State
from scanledger.schemas.messages import Waiver
from scanledger.schemas.results import GateSummary, Rendering


class HoldView(Value, frozen=True):
    name: str
    placed: Act
    too_late: tuple[str, ...]
    """Jobs whose erasure had begun before the hold came."""


class ErasureView(Value, frozen=True):
    state: Literal["pending", "blocked", "erasing", "erased"]
    requested: Act
    blocked_by: tuple[str, ...]
    """Names of holds."""
    not_before: datetime | None
    """The end of the minimum retention. Null while its clock has not started."""
    cause: str | None
    """Why it cannot go on just now."""
    bundles: tuple[str, ...] = ()
    """Ids of the documents that were made from this job, and must go first."""


class Status(Value, frozen=True):
    job: str
    tenant: str
    document: str
    revision: int
    region: str
    state: State
    version: int
    reason: str | None
    message: str | None
    held: bool
    holds: tuple[HoldView, ...]
    erasure: ErasureView | None
    source_sha256: str
    output_sha256: str | None
    media_type: str
    size: int
    pages: int | None
    open_tasks: int
    profile: str
    policy: str
    validator: str | None
    rendering: Rendering | None
    gate: GateSummary | None
    waiver: Waiver | None
    public_fields: dict[str, str]
    superseded_by: int | None
    accepted: Act
    updated: datetime
    elapsed_seconds: float | None
    """From acceptance to promotion, rejection or review."""
    review_by: datetime | None = None
    bulk: bool = False
    reprocessed_from: str | None = None
    made_from: tuple[Excerpt, ...] = ()

    @property
    def settled(self) -> bool:
        """Whether it stays as it is until a person acts or a timer fires."""
        if self.erasure:
            return self.erasure.state == "erased" or self.erasure.cause is not None
        return self.state in (State.ARCHIVED, State.REJECTED, State.REVIEW)


class JobPage(Value, frozen=True):
    jobs: tuple[Status, ...]
    next: str | None
    """Pass it as `after` for the next page."""


class DocumentView(Value, frozen=True):
    tenant: str
    document: str
    holds: tuple[HoldView, ...]
    revisions: tuple[Status, ...]


class HistoryEntry(Value, frozen=True):
    number: int
    """Its place among all records of the document."""
    id: str
    time: datetime
    event: str
    principal: str
    reason: str
    verdict: str
    state: str | None
    """The job's state afterwards. Null for a record about the whole document."""
    version: int | None
    details: dict[str, Any]


class History(Value, frozen=True):
    job: str
    records: tuple[HistoryEntry, ...]


class Placement(Value, frozen=True):
    region: str
    bucket: str
    key: str


class LedgerEntry(Value, frozen=True):
    kind: str
    number: int
    sha256: str | None
    size: int | None
    created: datetime
    disposition: Literal["present", "deleting", "deleted", "outside-our-control"]
    placement: Placement | None = None
    recipient: str | None = None
    """For a delivery, the principal that it went to."""
    document: str | None = None
    """For a bundle, its document id. It has a ledger of its own."""
    policy: str | None = None
    record_class: str | None = None
    owner: str | None = None
    keep_until: datetime | None = None
    expires: datetime | None = None
    """Null while it is held, or when it is kept until someone erases it."""
    holds: tuple[str, ...] = ()
    deleted: datetime | None = None


class Ledger(Value, frozen=True):
    job: str
    copies: tuple[LedgerEntry, ...]


class Certificate(Value, frozen=True):
    job: str
    tenant: str
    document: str
    revision: int
    requested: Act
    begun: datetime
    finished: datetime
    copies: tuple[LedgerEntry, ...]
    remaining_revisions: tuple[int, ...]
    stays_on_the_log: tuple[str, ...]
    public_fields: dict[str, str]
    key_backups_expire: datetime


class PolicyMove(Value, frozen=True):
    policy: str
    applied: bool
    deletes_now: tuple[LedgerEntry, ...]
    """Already past the new policy's maximum; under a hold, they go when it is released."""
    ledgers: tuple[Ledger, ...]
    """Each revision's ledger under the new policy."""


class Tenant(Value, frozen=True):
    tenant: str
    regions: tuple[str, ...]
    paused: bool = False


class Principal(Value, frozen=True):
    principal: str
    tenant: str | None
    scopes: tuple[str, ...]
    profiles: tuple[str, ...] = ()
    direct: tuple[str, ...] = ()


class Health(Value, frozen=True):
    region: str
    halted: dict[int, str]
    """Partitions of the log that have stopped at a record that cannot be read, and why."""
    skipped: dict[str, int]
    """How many undecodable records each partition of an input or work topic has had."""


class Problem(Value, frozen=True, omit_defaults=True):
    """RFC 9457."""

    title: str
    status: int
    detail: str
    reason: str
    field: str | None = None
    job: str | None = None
    validator: str | None = None
    retry_after: int | None = None
    """Seconds, as in the header."""


class Answer(Value, frozen=True):
    """How one item of a list fared."""

    target: str
    jobs: tuple[Status, ...] = ()
    problem: Problem | None = None


class Answers(Value, frozen=True):
    dry_run: bool
    answers: tuple[Answer, ...]
