"""Retention policies: how long each class of record must, and may, be kept."""

from enum import StrEnum
from typing import Annotated, Literal

from msgspec import Meta

from scanledger.schemas.base import Setting, Value

Days = Annotated[float, Meta(ge=0, le=365_000)]


class RecordClass(StrEnum):
    SOURCE = "source"
    PROMOTED = "promoted"
    PREVIEW = "preview"
    TEMPORARY = "temporary"
    FAILED = "failed"


class Schedule(Setting, frozen=True):
    """The retention of one record class."""

    owner: str = "operator"
    """The role that answers for this schedule."""
    trigger: Literal["accepted", "finished", "created", "original-date"] = "finished"
    """What starts the clock."""
    minimum_days: Days = 0
    """Nothing is deleted sooner, even on request."""
    maximum_days: Days | None = None
    """Deleted after this long. Null: kept until someone erases it."""

    def __post_init__(self) -> None:
        if self.maximum_days is not None and self.maximum_days < self.minimum_days:
            raise ValueError("maximum_days is less than minimum_days; raise the one or lower the other")


class Policy(Setting, frozen=True):
    """A schedule for each record class."""

    regions: tuple[str, ...] = ()
    """Where documents under this policy may be stored. Empty: anywhere."""
    evaluation: bool = False
    """Whether stored sources may be read to compare OCR profiles."""
    source: Schedule = Schedule()
    """The accepted bytes and their metadata."""
    promoted: Schedule = Schedule()
    """The searchable PDF, its text, the raw OCR output and the evidence."""
    preview: Schedule = Schedule(trigger="created")
    """Thumbnails and page images."""
    temporary: Schedule = Schedule(maximum_days=0)
    """What the stages hand to each other."""
    failed: Schedule | None = None
    """All that a rejected job leaves, temporary files aside. Null: the source's minimum, and no maximum."""

    def __post_init__(self) -> None:
        if self.temporary.maximum_days is None:
            raise ValueError("temporary files need an end; set temporary.maximum_days")

    def schedule(self, record_class: RecordClass) -> Schedule:
        schedule: Schedule | None = getattr(self, record_class)
        # Or a rejection would be a way round the minimum.
        return schedule or Schedule(self.source.owner, self.source.trigger, self.source.minimum_days)


class Retention(Value, frozen=True):
    """One version of a policy. Events carry it whole, since the fold reads no settings."""

    name: str
    """The policy's name."""
    version: int
    """Counted from 1 on the control log."""
    policy: Policy
    """Its values."""
