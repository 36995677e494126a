"""The names of a plane's topics."""

from enum import StrEnum

from scanledger.schemas.base import Value


class Stage(StrEnum):
    VALIDATE = "validate"
    RENDER = "render"
    PROMOTE = "promote"
    DISPOSE = "dispose"


class Topics(Value, frozen=True):
    region: str

    def named(self, name: str) -> str:
        return f"scanledger.{self.region}.{name}"

    @property
    def events(self) -> str:
        return self.named("events")

    @property
    def control(self) -> str:
        return self.named("control")

    @property
    def published(self) -> str:
        """How far the publisher has come."""
        return self.named("published")

    @property
    def clock(self) -> str:
        """Stamped by the broker, so that a writer can compare clocks."""
        return self.named("clock")

    @property
    def checkpoints(self) -> str:
        return self.named("checkpoints")

    def submissions(self, tenant: str) -> str:
        return self.named(f"submissions.{tenant}")

    def admit_group(self, tenant: str) -> str:
        """The consumer group that reads the tenant's submissions."""
        return self.named(f"admit.{tenant}")

    def promoted(self, tenant: str) -> str:
        return self.named(f"promoted.{tenant}")

    def outcomes(self, tenant: str) -> str:
        return self.named(f"outcomes.{tenant}")
