"""The past, by folding a document's records again: a job at a moment, and a tenant over a period."""

from collections import Counter
from collections.abc import AsyncIterator, Iterable, Iterator
from datetime import datetime, timedelta
from itertools import groupby
from operator import itemgetter

from scanledger.projections.reads import Reads, Recorded
from scanledger.projections.status import status_of
from scanledger.schemas import codec
from scanledger.schemas.audit import ReportRow
from scanledger.schemas.events import Event, Retrieved
from scanledger.schemas.fold.documents import fold
from scanledger.schemas.fold.state import Document, Job
from scanledger.schemas.fold.verdicts import Verdict
from scanledger.schemas.views import Status

_DOCUMENTS = 20
_TICK = timedelta(microseconds=1)


def _until(events: Iterable[Event], time: datetime) -> Iterator[tuple[Document, Event, Verdict]]:
    """Writers' clocks differ, so it ends before the first later record that took effect: a real state."""
    document = Document()
    for event in events:
        document, verdict = fold(document, event)
        if event.time <= time:
            yield document, event, verdict
        elif verdict is Verdict.APPLIED:
            return


def status_at(job: str, records: Iterable[Recorded], time: datetime) -> Status | None:
    """None before the job was accepted."""
    then = Document()
    for document, _, _ in _until((record.event for record in records), time):
        then = document
    return status_of(then, then.jobs[job]) if job in then.jobs else None


async def report(
    reads: Reads, tenant: str, profiles: tuple[str, ...], since: datetime, until: datetime
) -> AsyncIterator[list[ReportRow]]:
    """In pages, a row for each job with a record from `since` up to but not at `until`."""
    after = ""
    while page := await reads.rows(
        "documents_accepted_before", tenant=tenant, until=until, after=after, most=_DOCUMENTS
    ):
        (after,) = page[-1]
        records = await reads.rows("records_of_documents", streams=[stream for (stream,) in page])
        documents = (
            [codec.decode(raw, Event) for _, raw in rows] for _, rows in groupby(records, itemgetter(0))
        )
        yield [row for events in documents for row in rows_of(events, profiles, since, until)]


def rows_of(
    events: list[Event], profiles: tuple[str, ...], since: datetime, until: datetime
) -> list[ReportRow]:
    then, counts = Document(), dict[str, Counter[str]]()
    for then, event, verdict in _until(events, until - _TICK):
        applied = verdict is Verdict.APPLIED
        for job in ([event.job] if event.job else then.jobs) if event.time >= since else ():
            tally = counts.setdefault(job, Counter())
            tally.update(records=1, ignored=not applied)
            if isinstance(event.fact, Retrieved):
                tally["reads" if applied else "refused_reads"] += 1
    return [
        _row(then, job, counts[job.id])
        for job in then.jobs.values()
        if job.id in counts and (not profiles or job.admission.profile in profiles)
    ]


def _row(document: Document, job: Job, tally: Counter[str]) -> ReportRow:
    return ReportRow(
        tenant=job.tenant,
        document=job.document,
        revision=job.revision,
        job=job.id,
        state=job.state,
        reason=job.problem.reason if job.problem else None,
        accepted=job.accepted.time,
        accepted_by=job.accepted.principal,
        finished=job.finished,
        erased=job.erasure.finished if job.erasure else None,
        pages=job.validated.pages if job.validated else None,
        profile=job.profile_label,
        policy=job.policy_label,
        source_sha256=job.source_sha256,
        output_sha256=job.output_sha256,
        waived_by=job.waiver.principal if job.waiver else None,
        holds=" ".join(document.holds),
        records=tally["records"],
        ignored=int(tally["ignored"]),
        reads=tally["reads"],
        refused_reads=tally["refused_reads"],
    )
