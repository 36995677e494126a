"""The work that is due, as the fold's state implies it."""

from collections.abc import Iterable
from datetime import datetime
from itertools import islice
from typing import NamedTuple

import msgspec

from scanledger.projections.session import Session
from scanledger.schemas.base import Value
from scanledger.schemas.events import Link
from scanledger.schemas.fold import retention, tasks
from scanledger.schemas.fold.state import Disposition, Document, Job
from scanledger.schemas.topics import Stage

_STAGES = {
    "validate": Stage.VALIDATE,
    "render": Stage.RENDER,
    "preview": Stage.RENDER,
    "promote": Stage.PROMOTE,
}
_BYTES_A_PAGE = 500_000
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
    bulk: bool
    tenant: str
    due: datetime
    pages: int
    tasks: list[Open]


_decode = msgspec.msgpack.Decoder(list[Open]).decode


def stage_of(task: str) -> Stage:
    return _STAGES[tasks.split(task)[0]]


def pages_of(job: Job, task: str) -> int:
    """How many pages a task works through. Before validation, a guess from the source's size."""
    if job.validated is None:
        return 1 + job.admission.source.size // _BYTES_A_PAGE
    step, number = tasks.split(task)
    ranges = job.validated.parts if step == "render" or not job.rendered else job.rendered.ranges
    if not number:  # with several ranges, this task only joins them
        return job.validated.pages if len(ranges) == 1 else 0
    return ranges[number - 1].last - ranges[number - 1].first + 1


def work_of(document: Document, job: Job) -> list[Work]:
    work = []
    if job.tasks:  # all are of one stage, since a step begins only when the last has ended
        listed = [Open(name, t.attempt, t.leased, t.due) for name, t in islice(job.tasks.items(), _LISTED)]
        due, pages = (
            max(job.updated, min(t.due for t in listed)),
            sum(pages_of(job, name) for name in job.tasks),
        )
        # Previews that are made ahead are never urgent.
        bulk = job.admission.bulk or job.promoted
        work.append(Work(job.id, stage_of(listed[0].name), bulk, job.tenant, due, pages, listed))
    if disposal := retention.disposal_due(document, job):
        task = Open(Stage.DISPOSE, _disposals(job), False, disposal)
        work.append(Work(job.id, Stage.DISPOSE, False, job.tenant, max(job.updated, disposal), 0, [task]))
    return work


def _disposals(job: Job) -> int:
    """Deleting twice does no harm, so it needs no lease. This count moves on when a round of it ends."""
    deleted = sum(copy.disposition is Disposition.DELETED for copy in job.copies.values())
    return deleted + (job.stall.count if job.stall else 0) + len(job.bundles_at(Link.ASKED, Link.ERASED))


def due_work(session: Session, now: datetime, most: int, also: Iterable[str]) -> list[Work]:
    """Up to `most` jobs of each queue, and the jobs in `also` whether due or not."""
    rows = session.run("due_work", now=now, most=most, jobs=list(also))
    return [Work(*row)._replace(stage=Stage(row[1]), tasks=_decode(row[-1])) for row in rows]
