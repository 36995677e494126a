"""Folds a batch of records into the rows that it changes."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from scanledger.projections.backlog import work_of
from scanledger.schemas.control import ControlEvent
from scanledger.schemas.events import Event
from scanledger.schemas.fold import retention
from scanledger.schemas.fold.documents import fold
from scanledger.schemas.fold.notices import notice_of
from scanledger.schemas.fold.plane import Control, fold_control
from scanledger.schemas.fold.records import CONTROL
from scanledger.schemas.fold.state import Disposition, Document, Job

Row = tuple[Any, ...]

COLUMN_TYPES = {
    "states": ["text", "bytea"],
    "history": ["int4", "int8", "text", "int8", "text", "text", "text", "int8", "bytea", "bytea"],
    "jobs": ["text", "text", "text", "text", "text", "text", "bool", "timestamptz"],
    "copies": ["text", "text", "text", "text", "int8", "timestamptz", "timestamptz"],
    "work": ["text", "text", "text", "timestamptz", "bytea"],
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
        self.rows: dict[str, list[Row]] = {table: [] for table in COLUMN_TYPES}
        self.outdated: dict[str, list[str]] = {"streams": list(before), "jobs": [], "ledgers": []}
        self.rows["history"] = [self._judged(record) for record in records]
        for stream, state in self.after.items():
            self.rows["states"].append((stream, _encode(state)))
            if stream != CONTROL:
                self._project(stream, before.get(stream, _NEW), state)

    def _judged(self, record: Record) -> Row:
        partition, ordinal, stream, event, raw = record
        job = notice = None
        after: Document | Control
        if isinstance(event, Event):
            before = self.after.get(stream, _NEW)
            after, verdict = fold(before, event)
            job, notice = after.jobs.get(event.job or ""), notice_of(before, after, event)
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
