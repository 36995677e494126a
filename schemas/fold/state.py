"""What the fold knows of a document. Nothing here is ever changed in place."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from enum import StrEnum

from scanledger.schemas.artifacts import Artifact, Kind
from scanledger.schemas.base import Value
from scanledger.schemas.events import Accepted, Envelope, Link, Rendered, Validated
from scanledger.schemas.identity import Identity, document_hash, revision_prefix
from scanledger.schemas.messages import Waiver
from scanledger.schemas.policy import Retention
from scanledger.schemas.results import GateSummary


class State(StrEnum):
    ACCEPTED = "accepted"
    PROCESSING = "processing"
    VALIDATING = "validating"
    ARCHIVED = "archived"
    REJECTED = "rejected"
    REVIEW = "review"
    ERASING = "erasing"
    ERASED = "erased"


LIVE = frozenset({State.ACCEPTED, State.PROCESSING, State.VALIDATING})
GONE = frozenset({State.ERASING, State.ERASED})


class Disposition(StrEnum):
    PRESENT = "present"
    DELETING = "deleting"
    DELETED = "deleted"


class Act(Value, frozen=True):
    """Who did something, when and why."""

    time: datetime
    principal: str
    reason: str

    @classmethod
    def of(cls, event: Envelope) -> "Act":
        return cls(event.time, event.principal, event.reason)


class Copy(Value, frozen=True):
    artifact: Artifact
    created: datetime
    superseded: bool = False
    """A later attempt took its place, so it is only a temporary file."""
    disposition: Disposition = Disposition.PRESENT
    deleted: datetime | None = None


class TaskState(Value, frozen=True):
    due: datetime
    """When to send it next: at once, after a back-off, or at the end of its lease."""
    attempt: int = 0
    ready: datetime | None = None
    """When the current attempt could first have begun."""
    started: datetime | None = None
    """When the current lease was taken. None while there is none."""
    failures: int = 0
    crashes: int = 0
    lost_leases: int = 0

    @property
    def leased(self) -> bool:
        return self.started is not None


class Bundle(Value, frozen=True):
    """A document that was made from a job's pages."""

    link: Link
    created: datetime
    erased: datetime | None = None


class Problem(Value, frozen=True):
    """Why a job is in review or was rejected, or why its last attempt failed."""

    reason: str
    detail: str
    time: datetime


class Erasure(Value, frozen=True):
    requested: Act
    cascades: bool = True
    """False when the job merely expired, which leaves its bundles to their own policies."""
    begun: datetime | None = None
    finished: datetime | None = None
    key_backups_expire: datetime | None = None
    remaining_revisions: tuple[int, ...] = ()


class Stall(Value, frozen=True):
    """The store refused a delete."""

    detail: str
    retry_at: datetime
    count: int


class Job(Value, frozen=True):
    id: str
    tenant: str
    document: str
    admission: Accepted
    accepted: Act
    updated: datetime
    profile_version: int
    retention: Retention
    copies: dict[str, Copy]
    tasks: dict[str, TaskState]
    """Those still to be done."""
    attempts: dict[str, int] = {}
    """The last attempt of each task that is done, so that a retry never reuses a lease."""
    state: State = State.ACCEPTED
    version: int = 1
    problem: Problem | None = None
    validator: str | None = None
    validated: Validated | None = None
    rendered: Rendered | None = None
    output_sha256: str | None = None
    gate: GateSummary | None = None
    wants_previews: bool = False
    waiver: Waiver | None = None
    finished: datetime | None = None
    promoted: bool = False
    erasure: Erasure | None = None
    stall: Stall | None = None
    bundles: dict[str, Bundle] = {}
    """By document id."""
    sources_told: bool = False
    retried: datetime | None = None
    """When a reviewer last sent it back to the start."""

    @property
    def revision(self) -> int:
        return self.admission.revision

    @property
    def source_sha256(self) -> str:
        return self.admission.source.sha256

    @property
    def profile_label(self) -> str:
        return f"{self.admission.profile}@{self.profile_version}"

    @property
    def policy_label(self) -> str:
        return f"{self.retention.name}@{self.retention.version}"

    @property
    def stream(self) -> str:
        return document_hash(self.tenant, self.document)

    @property
    def prefix(self) -> str:
        """Covers every upload of this revision, the losers of a race too."""
        return revision_prefix(self.tenant, self.document, self.revision)

    @property
    def review_by(self) -> datetime | None:
        if self.state is not State.REVIEW or self.problem is None:
            return None
        return self.problem.time + timedelta(hours=self.admission.budget.review_hours)

    def bundles_at(self, *links: Link) -> list[str]:
        return [name for name, bundle in self.bundles.items() if bundle.link in links]

    @property
    def live_bundles(self) -> list[str]:
        return self.bundles_at(Link.REGISTERED, Link.DUE, Link.ASKED)

    @property
    def doomed_bundles(self) -> list[str]:
        """Those that must go before the job's erasure is whole."""
        return self.live_bundles if self.erasure and self.erasure.cascades else []

    @property
    def bundles_to_ask(self) -> list[str]:
        return [name for name in self.doomed_bundles if self.bundles[name].link is not Link.ASKED]

    @property
    def owes_sources(self) -> bool:
        """An expired bundle whose pages live on in another says nothing until that one is gone too."""
        gone = self.state is State.ERASED and not self.live_bundles
        return gone and bool(self.admission.made_from) and not self.sources_told

    def attempt_prefix(self, task: str, attempt: int) -> str:
        return f"{self.admission.upload}{task}.{attempt}/"

    def present(self) -> Iterator[Copy]:
        return (copy for copy in self.copies.values() if copy.disposition is Disposition.PRESENT)

    def artifacts(self, kind: Kind) -> list[Artifact]:
        """The current ones, in order."""
        found = (c.artifact for c in self.present() if c.artifact.kind is kind and not c.superseded)
        return sorted(found, key=lambda artifact: artifact.number)

    def artifact(self, kind: Kind, number: int = 0) -> Artifact | None:
        return next((artifact for artifact in self.artifacts(kind) if artifact.number == number), None)


def identity_of(tenant: str, document: str, admission: Accepted) -> Identity:
    return Identity(
        tenant,
        document,
        admission.revision,
        admission.region,
        admission.profile,
        admission.retention.name,
        admission.source.sha256,
    )


class Hold(Value, frozen=True):
    placed: Act
    too_late: tuple[str, ...]
    """Jobs that were already being erased, in whole or in part."""


class Document(Value, frozen=True):
    jobs: dict[str, Job] = {}
    holds: dict[str, Hold] = {}
    erasure: Act | None = None
    """A request to erase every revision, later ones too."""
    abandoned: tuple[str, ...] = ()
    seen: frozenset[str] = frozenset()
    """Ids of the events judged so far, so that a resend cannot act twice."""
    records: int = 0

    def revision(self, number: int) -> Job | None:
        return next((job for job in self.jobs.values() if job.revision == number), None)

    @property
    def closed(self) -> bool:
        """Erasure of the whole document has begun, so no revision can be added."""
        return self.erasure is not None and all(job.state in GONE for job in self.jobs.values())
