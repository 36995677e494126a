"""What a token may do. The console offers only that, and the API still judges every request."""

from scanledger.schemas.artifacts import OUTPUTS, SUBMITTED, Kind
from scanledger.schemas.base import Value
from scanledger.schemas.control import Granted
from scanledger.schemas.fold.custody import readers
from scanledger.schemas.fold.state import GONE, Job


class Me(Value, frozen=True):
    principal: str
    tenant: str | None
    """Null: an operator of the whole plane, who names one of `tenants`."""
    scopes: tuple[str, ...]
    region: str
    tenants: list[str]
    profiles: list[str]
    """Those that the token covers."""
    every_profile: bool
    policies: list[str]
    megabytes: int
    """The largest upload."""


def readable(job: Job, caller: Granted) -> list[Kind]:
    return [
        kind
        for kind in sorted(SUBMITTED | OUTPUTS)
        if job.state not in GONE and job.artifact(kind) and not readers(job, kind).isdisjoint(caller.scopes)
    ]
