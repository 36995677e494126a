"""The read models as Prometheus metrics. No label names a document or a job."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import accumulate, product
from typing import NamedTuple

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.utils import floatToGoString

from scanledger.projections.counters import BOUNDS, LANES, SETTLED, TOTAL, Watch
from scanledger.projections.reads import Reads
from scanledger.schemas.fold.plane import Control
from scanledger.schemas.reasons import Reason
from scanledger.schemas.topics import Stage

Labels = tuple[str, ...]

_LEASED_STAGES = (Stage.VALIDATE, Stage.RENDER, Stage.PROMOTE)
_RETRIED_FOR = (
    Reason.PROCESSING_ERROR,
    Reason.TIMED_OUT,
    Reason.WORKER_CRASHED,
    Reason.ARTIFACT_LOST,
    Reason.UNUSUAL_CODEC,
    Reason.OUTAGE,
)
_COUNTERS = {
    "jobs_accepted": ("Jobs accepted.", "tenant", "lane"),
    "jobs_settled": ("Times that a job reached this state.", "tenant", "state"),
    "identity_conflicts": ("Submissions refused for differing from an accepted revision.", "tenant"),
    "leases": ("Attempts begun.", "stage"),
    "leases_expired": ("Leases that ran out, and were taken over.", "stage"),
    "retries": ("Attempts that failed.", "stage", "reason"),
}
_HISTOGRAMS = {
    "queue_wait_seconds": ("From a task's falling due to its lease.", "stage", "lane"),
    "processing_seconds": ("From a task's lease to its result.", "stage", "lane"),
    "promotion_lag_seconds": ("From acceptance, or a reviewer's retry, to promotion.", "tenant", "lane"),
}


def gauge(name: str, text: str, values: float | Mapping[Labels, float], *labels: str) -> Metric:
    family = GaugeMetricFamily(f"scanledger_{name}", text, labels=labels)
    for its, value in values.items() if isinstance(values, Mapping) else [((), values)]:
        family.add_metric(its, value)
    return family


def age(since: datetime | None, now: datetime) -> float:
    return max(0.0, (now - (since or now)).total_seconds())


async def stored_metrics(reads: Reads, now: datetime) -> list[Metric]:
    control = await reads.control()
    return [
        *_totals(await reads.rows("counters"), list(control.tenants)),
        *_jobs(await reads.rows("watched", now=now), list(control.tenants), now),
        *_queues(await reads.rows("queues", prepare=False, stages=list(Stage), now=now), now),
        *_deletions((await reads.rows("deletions", prepare=False, now=now))[0], now),
        *_governance(control),
    ]


def _totals(rows: Iterable[tuple[str, str, str, int, int]], tenants: Sequence[str]) -> Iterator[Metric]:
    stored: dict[str, dict[Labels, dict[int, int]]] = defaultdict(dict)
    for name, first, second, bucket, value in rows:
        stored[name].setdefault((first, second) if second else (first,), {})[bucket] = value
    known: dict[str, Sequence[str]] = {
        "tenant": tenants,
        "lane": LANES,
        "state": SETTLED,
        "stage": _LEASED_STAGES,
        "reason": _RETRIED_FOR,
    }
    for name, (text, *labels) in (_COUNTERS | _HISTOGRAMS).items():
        # A series that began above zero would hide its first increase from Prometheus.
        zeros: dict[Labels, dict[int, int]] = {its: {} for its in product(*map(known.__getitem__, labels))}
        family = _counter if name in _COUNTERS else _histogram
        yield family(f"scanledger_{name}", text, labels, zeros | stored[name])


def _counter(name: str, text: str, labels: list[str], series: dict[Labels, dict[int, int]]) -> Metric:
    family = CounterMetricFamily(name, text, labels=labels)
    for its, values in series.items():
        family.add_metric(its, values.get(TOTAL, 0))
    return family


def _histogram(name: str, text: str, labels: list[str], series: dict[Labels, dict[int, int]]) -> Metric:
    family, bounds = HistogramMetricFamily(name, text, labels=labels), [*map(floatToGoString, BOUNDS), "+Inf"]
    for its, values in series.items():
        counts = accumulate(values.get(bucket, 0) for bucket in range(len(bounds)))
        family.add_metric(its, list(zip(bounds, counts, strict=True)), values.get(TOTAL, 0) / 1e6)
    return family


class _Waiting(NamedTuple):
    jobs: int = 0
    since: datetime | None = None
    overdue: int = 0
    deadline: datetime | None = None


def _jobs(
    rows: Iterable[tuple[str, str, int, datetime, int, datetime | None]],
    tenants: Sequence[str],
    now: datetime,
) -> Iterator[Metric]:
    found = defaultdict(_Waiting, {(row[0], row[1]): _Waiting(*row[2:]) for row in rows})
    live: dict[Labels, _Waiting] = {
        (tenant, lane): found[lane, tenant] for tenant, lane in product(tenants, LANES)
    }
    review: dict[Labels, _Waiting] = {(tenant,): found[Watch.REVIEW, tenant] for tenant in tenants}
    erasure: dict[Labels, _Waiting] = {(tenant,): found[Watch.ERASURE, tenant] for tenant in tenants}
    for many, one, what, series, labels in (
        ("jobs_under_way", "job", "Admitted jobs that have not settled", live, ("tenant", "lane")),
        ("reviews_waiting", "review", "Jobs in review", review, ("tenant",)),
        (
            "erasures_waiting",
            "erasure",
            "Erasures that nothing blocks, and that have not ended",
            erasure,
            ("tenant",),
        ),
    ):
        yield gauge(many, f"{what}.", {its: at.jobs for its, at in series.items()}, *labels)
        ages = {its: age(at.since, now) for its, at in series.items()}
        yield gauge(f"oldest_{one}_age_seconds", f"{what}: the age of the oldest.", ages, *labels)
    overdue = {its: at.overdue for its, at in review.items()}
    yield gauge("reviews_overdue", "Jobs in review past their deadline.", overdue, "tenant")
    left = {its: (at.deadline - now).total_seconds() for its, at in review.items() if at.deadline}
    yield gauge("review_time_left_seconds", "Until the nearest deadline. Negative once past.", left, "tenant")


def _queues(rows: Iterable[tuple[str, bool, int, datetime]], now: datetime) -> Iterator[Metric]:
    found: dict[Labels, _Waiting] = dict.fromkeys(product(Stage, LANES), _Waiting())
    found |= {(stage, LANES[bulk]): _Waiting(jobs, due) for stage, bulk, jobs, due in rows}
    jobs, ages = (
        {its: at.jobs for its, at in found.items()},
        {its: age(at.since, now) for its, at in found.items()},
    )
    yield gauge("queue_jobs", "Jobs with a task that is due and has no lease.", jobs, "stage", "lane")
    yield gauge(
        "queue_age_seconds", "The longest that one of them has had no progress.", ages, "stage", "lane"
    )


def _deletions(row: tuple[int, datetime | None, int, datetime | None], now: datetime) -> Iterator[Metric]:
    expired, expiry, stalled, temporary = row
    yield gauge("expired_copies", "Copies past their expiry, and not held.", expired)
    yield gauge("overdue_expiry_seconds", "How long ago the first of them expired.", age(expiry, now))
    yield gauge("stalled_deletions", "Jobs whose erasure or disposal the store refuses.", stalled)
    yield gauge("oldest_temporary_age_seconds", "The age of the oldest temporary copy.", age(temporary, now))


def _governance(control: Control) -> Iterator[Metric]:
    paused: dict[Labels, float] = {(tenant,): tenant in control.paused for tenant in control.tenants}
    yield gauge("tenant_paused", "1 while the tenant is paused.", paused, "tenant")
    yield gauge("plane_closed", "1 while a restored plane awaits reconciling.", control.closed)
    text = "Records on submissions and work topics that could not be decoded, and were skipped."
    skipped = sum(found.count for found in control.skipped.values())
    yield CounterMetricFamily("scanledger_undecodable_records", text, skipped)
