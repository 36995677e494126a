"""Running totals of what took effect on the log, so that a scrape never reads the jobs themselves.

They are whole numbers, stored in the projector's transaction, so a replay reaches exactly the same.
"""

from bisect import bisect_left
from collections import Counter
from datetime import datetime, timedelta
from enum import StrEnum

from scanledger.projections.backlog import stage_of
from scanledger.schemas import events
from scanledger.schemas.events import Event
from scanledger.schemas.fold import retention
from scanledger.schemas.fold.state import LIVE, Document, Job, State
from scanledger.schemas.fold.verdicts import Verdict

BOUNDS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 900, 1800, 3600, 21600)
"""Of the histograms, in seconds. A change needs a new `LAYOUT`."""
LANES = ("standard", "bulk")
SETTLED = (State.ARCHIVED, State.REVIEW, State.REJECTED, State.ERASED)
TOTAL = -1
"""In place of a bucket's number: a counter's value, or a histogram's sum in microseconds."""
_MICROSECOND = timedelta(microseconds=1)


class Watch(StrEnum):
    """What a job waits for."""

    STANDARD = "standard"
    BULK = "bulk"
    REVIEW = "review"
    ERASURE = "erasure"


def watch_of(document: Document, job: Job) -> tuple[Watch | None, datetime | None, datetime | None, bool]:
    """What it waits for, since when, until when at the latest, and whether the store refuses to delete it."""
    stalled = job.stall is not None
    if job.erasure and job.state is not State.ERASED:
        due = retention.next_erasure_step(document, job)
        if due and (job.finished or due <= job.updated):
            return Watch.ERASURE, job.erasure.begun or max(due, job.erasure.requested.time), None, stalled
    if job.state in LIVE:
        return Watch.BULK if job.admission.bulk else Watch.STANDARD, _queued(job), None, stalled
    if job.state is State.REVIEW and job.problem:
        return Watch.REVIEW, job.problem.time, job.review_by, stalled
    return None, None, None, stalled


def _queued(job: Job) -> datetime:
    """Days spent in review are not the pipeline's lag."""
    return job.retried or job.accepted.time


def _goes_unanswered(before: Document, fact: events.Fact) -> bool:
    """The loser of a race, and a submission over Kafka, also get an `Answered`, and count as that."""
    return isinstance(fact, events.Accepted) and not (fact.origin or before.revision(fact.revision))


class Counters:
    """What one batch adds."""

    def __init__(self) -> None:
        self._added: Counter[tuple[str, str, str, int]] = Counter()

    def count(self, before: Document, job: Job | None, event: Event, verdict: Verdict) -> None:
        fact = event.fact
        if verdict is not Verdict.APPLIED:
            if verdict is Verdict.CONFLICT and _goes_unanswered(before, fact):
                self._add("identity_conflicts", event.tenant)
        elif isinstance(fact, events.Answered):
            if event.reason == "conflict":
                self._add("identity_conflicts", event.tenant)
        elif job is None:
            return
        elif old := before.jobs.get(job.id):
            if isinstance(fact, events.Attempt):
                self._attempt(old, event, fact)
            if job.state is not old.state and job.state in SETTLED:
                self._settled(job, event)
        else:
            self._add("jobs_accepted", job.tenant, LANES[job.admission.bulk])

    def columns(self) -> dict[str, list[object]]:
        """For the query `add_counters`. Sorted, so that two projectors cannot deadlock."""
        rows = [(*key, value) for key, value in sorted(self._added.items())]
        names = ("names", "firsts", "seconds", "buckets", "values")
        return dict(zip(names, map(list, zip(*rows, strict=True)), strict=False))

    def _attempt(self, old: Job, event: Event, fact: events.Attempt) -> None:
        stage, task = stage_of(fact.task), old.tasks[fact.task]
        if isinstance(fact, events.Leased):
            self._add("leases", stage)
            if task.leased:
                self._add("leases_expired", stage)
        elif isinstance(fact, events.AttemptFailed):
            self._add("retries", stage, event.reason)
        elif isinstance(fact, events.Result) and task.ready and task.started:
            lane = LANES[old.admission.bulk or old.promoted]
            self._observe("queue_wait_seconds", stage, lane, task.started - task.ready)
            self._observe("processing_seconds", stage, lane, event.time - task.started)

    def _settled(self, job: Job, event: Event) -> None:
        self._add("jobs_settled", job.tenant, job.state)
        if job.state is State.ARCHIVED and not job.waiver:
            lag = event.time - _queued(job)
            self._observe("promotion_lag_seconds", job.tenant, LANES[job.admission.bulk], lag)

    def _add(self, name: str, first: str, second: str = "") -> None:
        self._added[name, first, second, TOTAL] += 1

    def _observe(self, name: str, first: str, second: str, took: timedelta) -> None:
        self._added[name, first, second, bisect_left(BOUNDS, took.total_seconds())] += 1
        self._added[name, first, second, TOTAL] += max(0, took // _MICROSECOND)
