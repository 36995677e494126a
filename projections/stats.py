"""Percentiles and lag by stage, over a period."""

from datetime import datetime
from typing import NamedTuple

from scanledger.projections.reads import Reads
from scanledger.schemas.operations import TIMED_STAGES, Percentiles, StageStats, Stats


class Waits(NamedTuple):
    """Those that ended in one bucket."""

    longest: float
    earliest: datetime


def lag_series(times: list[datetime], ended: dict[int, Waits], waiting_since: datetime | None) -> list[float]:
    """A wait shows in every bucket that it spans, so that a stall is a ramp and not a gap."""
    series, earliest = [], waiting_since or times[-1]
    for bucket in reversed(range(len(times))):
        lag = (times[bucket] - earliest).total_seconds()
        if waits := ended.get(bucket):
            lag, earliest = max(lag, waits.longest), min(earliest, waits.earliest)
        series.append(_seconds(lag))
    return series[::-1]


async def stats_of(
    reads: Reads, since: datetime, now: datetime, tenant: str | None, *, bulk: bool, buckets: int
) -> Stats:
    width = (now - since) / buckets
    times = [now - width * later for later in reversed(range(buckets))]
    terms = {"stages": list(TIMED_STAGES), "since": since, "now": now, "tenant": tenant, "bulk": bulk}
    # Not prepared: the best plan depends on the period and the tenant.
    timed = {row[0]: row[1:] for row in await reads.rows("stage_percentiles", prepare=False, **terms)}
    waiting = {row[0]: row[1:] for row in await reads.rows("waiting_now", prepare=False, **terms)}
    waits = await reads.rows("waits_by_bucket", prepare=False, width=width.total_seconds(), **terms)

    def of(stage: str) -> StageStats:
        count, wait, processing = timed.get(stage, (0, None, None))
        jobs, oldest = waiting.get(stage, (0, None))
        ended = {bucket: Waits(*found) for its, bucket, *found in waits if its == stage}
        return StageStats(
            stage,
            count,
            None if stage == "job" else _percentiles(wait),
            _percentiles(processing),
            jobs,
            _seconds((now - (oldest or now)).total_seconds()),
            tuple(lag_series(times, ended, oldest)),
        )

    return Stats(since, now, tenant, bulk, tuple(times), tuple(map(of, TIMED_STAGES)))


def _percentiles(values: list[float] | None) -> Percentiles | None:
    return Percentiles(*map(_seconds, values)) if values else None


def _seconds(value: float) -> float:
    """Two writers' clocks can make a short time negative."""
    return round(max(0.0, value), 3)
