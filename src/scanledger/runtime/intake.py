"""Admission, on this home's terms."""

from scanledger.home import Home
from scanledger.ledger.plane import Plane
from scanledger.producers.admission import Admission, Defaults
from scanledger.producers.capacity import Bounds
from scanledger.schemas.events import Budget


def admission_for(home: Home, plane: Plane) -> Admission:
    settings, work, intake = home.settings, home.settings.work, home.settings.intake
    budget = Budget(work.attempts, work.crashes, work.lost_leases, work.review_hours)
    bounds = Bounds(
        intake.tenant_queue_seconds, intake.queue_seconds, intake.uploads, intake.spool_megabytes * 1_000_000
    )
    return Admission(plane, Defaults(settings.default_profile, settings.default_policy, budget, bounds))
