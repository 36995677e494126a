"""Folds a batch of records into the rows that it changes."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from scanledger.projections.backlog import pages_of, stage_of, work_of
from scanledger.projections.counters import Counters, watch_of
from scanledger.schemas.control import ControlEvent
from scanledger.schemas.events import Event, Result
from scanledger.schemas.fold import retention
from scanledger.schemas.fold.documents import fold
from scanledger.schemas.fold.notices import notice_of
from scanledger.schemas.fold.plane import Control, fold_control
from scanledger.schemas.fold.records import CONTROL
from scanledger.schemas.fold.state import Disposition, Document, Job
from scanledger.schemas.fold.verdicts import Verdict

Row = tuple[Any, ...]

_WATCH = ["text", "timestamptz", "timestamptz", "bool"]
COLUMN_TYPES = {
    "states": ["text", "bytea"],
    "history": ["int4", "int8", "text", "int8", "text", "text", "text", "int8", "bytea", "bytea", "text"],
    "jobs": ["text", "text", "text", "text", "text", "text", "bool", "timestamptz", *_WATCH],
    "copies": ["text", "text", "text", "text", "int8", "timestamptz", "timestamptz"],
    "work": ["text", "text", "bool", "text", "timestamptz", "int4", "bytea"],
    "paused": ["text"],
    "timings": ["text", "text", "bool", "timestamptz", "timestamptz", "timestamptz", "int4"],
}

_encode = msgspec.msgpack.Encoder().encode
decode_document = msgspec.msgpack.Decoder(Document).decode
decode_control = msgspec.msgpack.Decoder(Control).decode
_NEW = Document()


class Record(NamedTuple):
    partition: int
    ordinal: int
    stream: str
    event: Event | ControlEvent
    raw: bytes


class Batch:
    def __init__(self, before: dict[str, Any], records: list[Record]) -> None:
        self.after = dict(before)
        self.counters = Counters()
        self.rows: dict[str, list[Row]] = {table: [] for table in COLUMN_TYPES}
        self.outdated: dict[str, list[str]] = {"streams": list(before), "jobs": [], "ledgers": []}
        self.rows["history"] = [self._judged(record) for record in records]
        self.told: set[str] = {row[-1] for row in self.rows["history"] if row[-1]}
        for stream, state in self.after.items():
            self.rows["states"].append((stream, _encode(state)))
            if stream == CONTROL:
                self.rows["paused"] = [(tenant,) for tenant in state.paused]
            else:
                self._project(stream, before.get(stream, _NEW), state)

    def _judged(self, record: Record) -> Row:
        partition, ordinal, stream, event, raw = record
        job = notice = None
        after: Document | Control
        if isinstance(event, Event):
            before = self.after.get(stream, _NEW)
            after, verdict = fold(before, event)
            job, notice = after.jobs.get(event.job or ""), notice_of(before, after, event)
            self.counters.count(before, job, event, verdict)
            if job and verdict is Verdict.APPLIED and isinstance(event.fact, Result):
                self.rows["timings"] += _timing_rows(before.jobs[job.id], job, event, event.fact)
        else:
            after, verdict = fold_control(self.after.get(stream) or Control(), event)
        self.after[stream] = after
        state, version = (job.state, job.version) if job else (None, None)
        return (
            partition,
            ordinal,
            stream,
            after.records,
            event.id,
            verdict,
            state,
            version,
            raw,
            notice and _encode(notice),
            notice and notice.outcome.tenant,
        )

    def _project(self, stream: str, before: Document, after: Document) -> None:
        held = bool(after.holds)
        for job in after.jobs.values():
            old = before.jobs.get(job.id) if held == bool(before.holds) else None
            if old is job:
                continue
            known = [job.id] if job.id in before.jobs else []
            self.outdated["jobs"] += known
            reason = job.problem and job.problem.reason
            self.rows["jobs"].append(
                (
                    job.id,
                    stream,
                    job.tenant,
                    job.state,
                    reason,
                    job.admission.profile,
                    held,
                    job.accepted.time,
                    *watch_of(after, job),
                )
            )
            self.rows["work"] += [(*work[:-1], _encode(work.tasks)) for work in work_of(after, job)]
            if not old or (old.copies, old.retention, old.finished) != (
                job.copies,
                job.retention,
                job.finished,
            ):
                self.outdated["ledgers"] += known
                self.rows["copies"] += _copy_rows(job, held)


def _copy_rows(job: Job, held: bool) -> Iterator[Row]:
    for key, copy in job.copies.items():
        if copy.disposition is not Disposition.DELETED:
            artifact, expires = copy.artifact, None if held else retention.expiry(job, copy)
            yield (
                job.id,
                key,
                artifact.kind,
                retention.class_of(job, copy),
                artifact.size,
                copy.created,
                expires,
            )


def _timing_rows(before: Job, after: Job, event: Event, result: Result) -> Iterator[Row]:
    task, whose = before.tasks[result.task], (after.tenant, after.admission.bulk)
    pages = pages_of(after, result.task) if before.validated or not after.validated else after.validated.pages
    yield stage_of(result.task), *whose, task.ready, task.started, event.time, pages
    if after.promoted and not before.promoted and after.validated:
        yield "job", *whose, after.accepted.time, after.accepted.time, event.time, after.validated.pages
