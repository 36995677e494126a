"""A made-up log of whole job lifecycles, interleaved as on a busy plane. The same seed gives the same log."""

import random
from collections import deque
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from scanledger.schemas import events
from scanledger.schemas.artifacts import Artifact, Kind
from scanledger.schemas.events import RULES, Event
from scanledger.schemas.fold.state import identity_of
from scanledger.schemas.identity import revision_prefix
from scanledger.schemas.policy import Policy, Retention
from scanledger.schemas.results import Finding, GateSummary, Pages, Rendering

TENANTS = ("acme", "globex", "initech")
_START = datetime(2026, 1, 1, tzinfo=UTC)
_AT_ONCE = 50
_RENDERING = Rendering("PP-OCRv6 small", "pdf/a-2b")


class Story:
    """Everything that happens to one document."""

    def __init__(self, log: "Log", name: str) -> None:
        self.log, self.tenant, self.document = log, log.random.choice(TENANTS), name
        self.upload = f"{revision_prefix(self.tenant, name, 1)}{log.token(8)}/"
        self.source = self.artifact(Kind.SOURCE, "")
        key = Artifact(Kind.DATA_KEY, f"{self.upload}key.json", log.token(32), 150)
        terms = (Retention("keep", 1, Policy()), events.Budget(5, 3, 20))
        self.accepted = events.Accepted(
            1, log.region, "default", 1, *terms, self.upload, key, "application/pdf", self.source
        )
        self.job = identity_of(self.tenant, name, self.accepted).job

    def artifact(self, kind: Kind, task: str, number: int = 0) -> Artifact:
        key = f"{self.upload}{task and f'{task}.1/'}{kind}.enc"
        return Artifact(kind, key, self.log.token(32), self.log.random.randrange(10**6), number)

    def event(self, fact: events.Fact, principal: str = "render/host/4242") -> Event:
        job = None if isinstance(fact, events.HoldPlaced) else self.job
        log = self.log
        return Event(log.token(16), log.time, principal, "done", RULES, self.tenant, self.document, job, fact)

    def lease(self, task: str) -> Event:
        return self.event(events.Leased(task, 1, self.log.time + timedelta(seconds=15)))

    def processing(self) -> Iterator[Event]:
        chance, digest = self.log.random.random, self.source.sha256
        yield self.event(self.accepted, "scanner")
        yield self.lease("validate")
        if chance() < 0.02:
            yield self.event(events.Refused("validate", 1, digest, (), "1", "the file is cut short"))
            return
        count = 4 if chance() < 0.1 else 1
        ranges = tuple(Pages(4 * n + 1, 4 * n + 4) for n in range(count))
        yield self.event(
            events.Validated("validate", 1, digest, (), "1", "application/pdf", 4 * count, ranges, {})
        )
        yield from self.ranges("render", Kind.RENDERED, count)
        outputs = tuple(self.artifact(kind, "render") for kind in (Kind.PDF, Kind.TEXT, Kind.OCR))
        yield (rendered := self.event(events.Rendered("render", 1, digest, outputs, _RENDERING, ranges)))
        if chance() < 0.03:
            yield rendered
        yield from self.ranges("promote", Kind.CHECKED, count)
        gate = GateSummary("1", (Finding("low-confidence", (1,)),) if chance() < 0.03 else (), (), 900)
        evidence = (self.artifact(Kind.EVIDENCE, "promote"),)
        yield self.event(events.Judged("promote", 1, digest, evidence, outputs[0].sha256, gate))
        if gate.failed:
            yield self.event(events.Released(outputs[0].sha256, ("low-confidence",)), "reviewer")
        yield self.event(events.Retrieved(Kind.PDF, 0, ("retrieve",)), "archive")

    def ranges(self, step: str, kind: Kind, count: int) -> Iterator[Event]:
        for number in range(1, count + 1) if count > 1 else ():
            yield self.lease(task := f"{step}-{number}")
            stored = (self.artifact(kind, task, number),)
            yield self.event(events.RangeFinished(task, 1, self.source.sha256, stored))
        yield self.lease(step)

    def afterlife(self) -> Iterator[Event]:
        """Long after, when nothing of the document is in any cache."""
        chance = self.log.random.random
        yield self.event(events.Retrieved(Kind.SOURCE, 0, ("retrieve",)), "archive")
        if chance() < 0.2:
            yield self.event(events.HoldPlaced("litigation"), "counsel")
        elif chance() < 0.5:
            yield self.event(events.ErasureRequested(), "privacy")
            yield self.event(events.ErasureBegun())
            yield self.event(events.Erased(self.log.time + timedelta(days=35)))


class Log:
    def __init__(self, region: str, seed: int = 1) -> None:
        self.region, self.random, self.time = region, random.Random(seed), _START

    def token(self, size: int) -> str:
        return self.random.randbytes(size).hex()

    def __iter__(self) -> Iterator[Event]:
        """Without end."""
        running, finished, made = deque[Iterator[Event]](), list[Story](), 0
        while True:
            while len(running) < _AT_ONCE:
                story, made = Story(self, f"claim-{made}"), made + 1
                running.append(story.processing())
                if self.random.random() < 0.4:
                    finished.append(story)
                if len(finished) > _AT_ONCE and self.random.random() < 0.2:
                    running.append(finished.pop(self.random.randrange(len(finished) - _AT_ONCE)).afterlife())
            self.time += timedelta(milliseconds=10)
            if event := next(running[0], None):
                yield event
                running.rotate(-1)
            else:
                running.popleft()
