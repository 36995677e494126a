"""The work that is due, as the fold's state implies it."""

from collections.abc import Iterable
from datetime import datetime
from itertools import islice
from typing import NamedTuple

import msgspec

from scanledger.projections.session import Session
from scanledger.schemas.base import Value
from scanledger.schemas.fold import retention, tasks
from scanledger.schemas.fold.state import Document, Job
from scanledger.schemas.topics import Stage

_STAGES = {
    "validate": Stage.VALIDATE,
    "render": Stage.RENDER,
    "preview": Stage.RENDER,
    "promote": Stage.PROMOTE,
}
_LISTED = 256


class Open(Value, frozen=True, array_like=True):
    name: str
    attempt: int
    """The last one claimed."""
    leased: bool
    due: datetime


class Work(NamedTuple):
    job: str
    stage: Stage
    tenant: str
    due: datetime
    tasks: list[Open]


_decode = msgspec.msgpack.Decoder(list[Open]).decode


def work_of(document: Document, job: Job) -> list[Work]:
    by_stage: dict[Stage, list[Open]] = {}
    for name, task in islice(job.tasks.items(), _LISTED):
        stage = _STAGES[tasks.split(name)[0]]
        by_stage.setdefault(stage, []).append(Open(name, task.attempt, task.leased, task.due))
    if due := retention.disposal_due(document, job):
        # Deleting twice does no harm, so it needs no lease. A new due time counts as a new attempt.
        by_stage[Stage.DISPOSE] = [Open(Stage.DISPOSE, int(due.timestamp() * 1000), False, due)]
    return [
        Work(job.id, stage, job.tenant, max(job.updated, min(task.due for task in listed)), listed)
        for stage, listed in by_stage.items()
    ]


def due_work(session: Session, now: datetime, most: int, also: Iterable[str]) -> list[Work]:
    """Up to `most` jobs for each stage and tenant, and the jobs in `also` whether due or not."""
    rows = session.run("due_work", now=now, most=most, jobs=list(also))
    return [Work(job, Stage(stage), tenant, due, _decode(listed)) for job, stage, tenant, due, listed in rows]
