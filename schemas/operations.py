"""What operators are shown. Every duration is in seconds."""

from datetime import datetime
from typing import Literal

from scanledger.schemas.base import Value

TIMED_STAGES = ("validate", "render", "promote", "job")
"""`job` is the whole way from acceptance to promotion."""


class Percentiles(Value, frozen=True):
    p50: float
    p95: float
    p99: float


class StageStats(Value, frozen=True):
    stage: str
    count: int
    """Tasks that ended in the period; for `job`, jobs that the gate promoted."""
    wait: Percentiles | None
    """From due to leased. Null with no tasks, and for `job`."""
    processing: Percentiles | None
    """From leased to the result; for `job`, from acceptance to promotion."""
    waiting: int
    """Jobs that wait for a worker of this stage now; for `job`, all that are under way."""
    oldest: float
    """How long the oldest of those has waited."""
    lag: tuple[float, ...]
    """The longest that anything had been waiting, in each bucket of the period."""


class Stats(Value, frozen=True):
    since: datetime
    until: datetime
    tenant: str | None
    """Null for the whole plane."""
    bulk: bool
    """Which lane."""
    times: tuple[datetime, ...]
    """The end of each bucket."""
    stages: tuple[StageStats, ...]


class Diagnosis(Value, frozen=True):
    check: str
    status: Literal["ok", "warning", "failed", "skipped"]
    detail: str
    fix: str | None = None
