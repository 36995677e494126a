"""What auditors are given. `docs/auditors.md` says how to check each."""

from datetime import datetime
from typing import Literal

from scanledger.schemas.base import Value
from scanledger.schemas.fold.state import Act, State
from scanledger.schemas.messages import Waiver


class Signed(Value, frozen=True):
    checkpoint: str
    """A signed note."""
    handovers: tuple[str, ...]
    """Signed notes that lead from the first key to the one that signed the checkpoint."""


class Growth(Signed, frozen=True):
    proofs: tuple[tuple[bytes, ...], ...]
    """A consistency proof for each tree, in the checkpoint's order."""


class Entry(Value, frozen=True):
    """One record of a partition, with what the fold made of it."""

    ordinal: int
    number: int
    verdict: str
    record: bytes
    proof: tuple[bytes, ...] = ()
    """Of inclusion. Empty in a whole export."""


class Manifest(Signed, frozen=True):
    tenant: str | None
    document: str | None
    profiles: tuple[str, ...]
    records: int
    unsealed: int
    """Records that the plane had, but that no checkpoint covered yet. They are left out."""
    format: Literal[1] = 1


class Receipt(Signed, frozen=True):
    job: str
    partition: int
    entries: tuple[Entry, ...]
    format: Literal[1] = 1


class Provenance(Value, frozen=True):
    """What a receipt proves."""

    job: str
    tenant: str
    document: str
    revision: int
    source_sha256: str
    output_sha256: str | None
    accepted: Act
    promoted: Act
    waiver: Waiver | None
    origin: str
    sealed: datetime


Tampering = Literal[
    "changed",
    "removed",
    "inserted",
    "moved",
    "misjudged",
    "rewritten",
    "shortened",
    "unreadable",
    "unproven",
    "artifact",
    "read-model",
]


class Breach(Value, frozen=True):
    kind: Tampering
    detail: str
    partition: str | None = None
    ordinal: int | None = None
    """The first record at fault; for `rewritten`, the first that may be."""


class Verification(Value, frozen=True):
    ok: bool
    breaches: tuple[Breach, ...]
    records: int = 0
    origin: str | None = None
    sealed: datetime | None = None
    cites: str | None = None
    limited_to: str | None = None
    artifacts: int = 0
    """Sources and PDFs that have the digests on the log."""
    unchecked: int = 0
    """Texts and evidence, of whose clear bytes the log has no digest."""


class ReportRow(Value, frozen=True):
    """A job as it stood at the end of a period, and what happened to it within that period."""

    tenant: str
    document: str
    revision: int
    job: str
    state: State
    reason: str | None
    accepted: datetime
    accepted_by: str
    finished: datetime | None
    erased: datetime | None
    pages: int | None
    profile: str
    policy: str
    source_sha256: str
    output_sha256: str | None
    waived_by: str | None
    holds: str
    records: int
    ignored: int
    reads: int
    refused_reads: int


class Stray(Value, frozen=True):
    """An upload that the store has and a restored log does not."""

    upload: str
    tenant: str | None
    document: str | None
    revision: str


class Reconciliation(Value, frozen=True):
    applied: bool
    erased_since: tuple[str, ...]
    """Jobs whose data key is gone."""
    accepted_since: tuple[Stray, ...]
    incomplete: tuple[str, ...]
    """Jobs that lack some other object."""
    due_for_deletion: tuple[str, ...]
    """Jobs that lose objects as soon as the plane opens, unless they are held."""
    pending_erasures: tuple[str, ...]
    """Jobs whose erasure was asked for. A hold that was lost with the log may have kept them."""
    principals: tuple[str, ...]
    """Whose tokens are good, though they may have been revoked since."""
