"""What `ledger check` reports."""

from typing import Literal

from scanledger.schemas.artifacts import Kind
from scanledger.schemas.base import Value


class Fault(Value, frozen=True):
    fault: Literal["missing", "altered", "unknown", "overdue", "undeleted", "unindexed"]
    bucket: str
    """Or `postgresql`, as in the ledger's placements."""
    key: str
    job: str | None = None
    kind: Kind | None = None
    """For search terms, the artifact that they are from."""
    stored_at: float | None = None
    repaired: bool = False
    note: str | None = None
    """Why it could not be repaired."""
