"""A document's log, written event by event, for tests that read as history, action, outcome."""

import itertools
from datetime import UTC, datetime, timedelta

from scanledger.schemas import events
from scanledger.schemas.artifacts import Artifact, Kind
from scanledger.schemas.fold.documents import fold
from scanledger.schemas.fold.state import Document, identity_of
from scanledger.schemas.identity import revision_prefix
from scanledger.schemas.policy import Policy, Retention
from scanledger.schemas.results import Finding, GateSummary, Pages, Rendering

START = datetime(2030, 1, 1, tzinfo=UTC)
SOURCE, OUTPUT = "a" * 64, "b" * 64
LEASE = timedelta(seconds=15)
BUDGET = events.Budget(attempts=3, crashes=2, lost_leases=4, review_hours=72)
KEEP = Policy()


def accepted(revision=1, source=SOURCE, upload="u1", policy=KEEP, **more):
    prefix = f"{revision_prefix('acme', 'claim', revision)}{upload}/"
    key, stored = (
        Artifact(Kind.DATA_KEY, f"{prefix}key.json", "c" * 64, 9),
        Artifact(Kind.SOURCE, f"{prefix}source.enc", source, 99),
    )
    retention = Retention("keep", 1, policy)
    return events.Accepted(
        revision, "eu", "default", 1, retention, BUDGET, prefix, key, "image/png", stored, **more
    )


def result(job, task, attempt, parts=1, failed=(), source=None):
    """What a worker would report for this task."""

    def made(*kinds):
        number = int(task.partition("-")[2] or 0)
        prefix = job.attempt_prefix(task, attempt)
        artifacts = tuple(Artifact(kind, f"{prefix}{kind}.enc", OUTPUT, 5, number) for kind in kinds)
        return task, attempt, source or job.source_sha256, artifacts

    ranges = tuple(Pages(n, n) for n in range(1, parts + 1))
    match task:
        case "validate":
            return events.Validated(*made(), "v1", "image/png", parts, ranges, {})
        case "render":
            return events.Rendered(*made(Kind.PDF, Kind.OCR), Rendering("engine", "pdf"), ranges)
        case "promote":
            return events.Judged(
                *made(Kind.EVIDENCE, Kind.TEXT), OUTPUT, GateSummary("g1", tuple(map(Finding, failed)))
            )
    return events.RangeFinished(*made(Kind.RENDERED if task.startswith("render") else Kind.CHECKED))


class History:
    def __init__(self, **terms):
        self.document, self.now, self.log, self._ids = Document(), START, [], itertools.count()
        self.accept(**terms)
        (self.id,) = self.document.jobs

    @property
    def job(self):
        return self.document.jobs[self.id]

    def event(self, fact, job, reason="test"):
        return events.Event(f"e{next(self._ids)}", self.now, "tester", reason, 1, "acme", "claim", job, fact)

    def append(self, event):
        self.log.append(event)
        self.document, verdict = fold(self.document, event)
        return verdict

    def say(self, fact, reason="test"):
        whole = isinstance(fact, events.HoldPlaced | events.HoldReleased | events.Abandoned)
        return self.append(self.event(fact, None if whole else self.id, reason))

    def accept(self, **terms):
        fact = accepted(**terms)
        return self.append(self.event(fact, identity_of("acme", "claim", fact).job))

    def wait(self, **duration):
        self.now += timedelta(**duration)
        return self

    def lease(self, task):
        attempt = self.job.tasks[task].attempt + 1
        assert self.say(events.Leased(task, attempt, self.now + LEASE)) == "applied"
        return attempt

    def do(self, *tasks, **how):
        for task in tasks:
            assert self.say(result(self.job, task, self.lease(task), **how)) == "applied"
        return self

    def archive(self, **how):
        while self.job.tasks:
            self.do(next(iter(self.job.tasks)), **how)
        return self

    def fail(self, task, fault):
        return self.say(
            events.AttemptFailed(task, self.lease(task), fault, "it broke", self.now), "processing-error"
        )

    def keys(self, *kinds):
        return tuple(key for key, copy in self.job.copies.items() if copy.artifact.kind in kinds)
