"""The one function that decides what each record on `events` means."""

from typing import assert_never

from msgspec.structs import replace

from scanledger.schemas import events
from scanledger.schemas.events import Event
from scanledger.schemas.fold import custody, lifecycle, tasks
from scanledger.schemas.fold.state import GONE, Act, Document, Job
from scanledger.schemas.fold.verdicts import Ignored, Verdict, require
from scanledger.schemas.identity import document_hash

_ERASURE_STEPS = (
    events.ErasureBegun,
    events.Erased,
    events.DisposalFailed,
    events.BundleLinked,
    events.SourcesTold,
)


def fold(document: Document, event: Event) -> tuple[Document, Verdict]:
    """Pure: it reads no clock, setting or offset, so every replayer reaches the same state."""
    verdict, seen = Verdict.APPLIED, document.seen
    try:
        require(event.id not in seen, Verdict.RESENT)
        if not _is_endless(event.fact):
            seen = seen | {event.id}
        document = _applied(document, event)
    except Ignored as ignored:
        verdict = ignored.verdict
    return replace(document, seen=seen, records=document.records + 1), verdict


def _is_endless(fact: events.Fact) -> bool:
    """Reads, and conflicts over HTTP. Judging one twice changes nothing that a writer relies on."""
    return isinstance(fact, events.Retrieved) or (isinstance(fact, events.Answered) and not fact.origin)


def _applied(document: Document, event: Event) -> Document:
    fact = event.fact
    if document.abandoned:
        require(not any(key.startswith(document.abandoned) for key in _keys_in(fact)), Verdict.ABANDONED)
    match fact:
        case events.Accepted():
            job = lifecycle.accept(document, event, fact)
            return replace(document, jobs=document.jobs | {job.id: job})
        case events.Answered():
            return document
        case events.HoldPlaced():
            return custody.place_hold(document, event, fact)
        case events.HoldReleased():
            return _touched(custody.release_hold(document, fact), event)
        case events.Abandoned():
            require(
                fact.prefix.startswith(f"{document_hash(event.tenant, event.document)}/"), Verdict.MALFORMED
            )
            return custody.abandon(document, fact)
        case events.ErasureRequested():
            return _erasure_requested(document, event, fact)
        case _:
            return _with(document, event, _job_applied(document, _job_of(document, event), event, fact))


def _keys_in(fact: events.Fact) -> list[str]:
    keys = [artifact.key for artifact in events.stored_by(fact)]
    return [*keys, fact.data_key.key] if isinstance(fact, events.Accepted) else keys


def _erasure_requested(document: Document, event: Event, fact: events.ErasureRequested) -> Document:
    if event.job:
        return _with(document, event, custody.request_erasure(_job_of(document, event), event))
    require(document.jobs or fact.by_source, Verdict.UNKNOWN)
    # Someone else's document may have taken the name that a bundle was to have.
    require(
        not fact.by_source or all(job.admission.made_from for job in document.jobs.values()), Verdict.CONFLICT
    )
    require(document.erasure is None, Verdict.DUPLICATE)
    for job in document.jobs.values():
        if not (job.erasure and job.erasure.cascades):
            document = _with(document, event, custody.request_erasure(job, event))
    return replace(document, erasure=Act.of(event))


def _touched(document: Document, event: Event) -> Document:
    """A status has no clock but `updated`, and must see that a minimum retention ended during a hold."""
    for job in document.jobs.values():
        if job.erasure and not job.erasure.begun:
            document = _with(document, event, job)
    return document


def _job_of(document: Document, event: Event) -> Job:
    if event.job not in document.jobs:
        raise Ignored(Verdict.UNKNOWN)
    return document.jobs[event.job]


def _with(document: Document, event: Event, job: Job) -> Document:
    job = replace(job, version=job.version + 1, updated=event.time)
    return replace(document, jobs=document.jobs | {job.id: job})


def _job_applied(document: Document, job: Job, event: Event, fact: events.JobFact) -> Job:
    require(job.state not in GONE or isinstance(fact, _ERASURE_STEPS), Verdict.ERASED)
    match fact:
        case events.Leased():
            return tasks.lease(job, event, fact)
        case events.LeaseRenewed():
            return tasks.renew(job, fact)
        case events.AttemptFailed():
            return tasks.fail(job, event, fact)
        case events.Validated():
            return lifecycle.validate(job, event, fact)
        case events.Refused():
            return lifecycle.refuse(job, event, fact)
        case events.RangeFinished():
            return lifecycle.finish_range(job, event, fact)
        case events.Rendered():
            return lifecycle.render(job, event, fact)
        case events.Judged():
            return lifecycle.judge(job, event, fact)
        case events.Released():
            return lifecycle.release(job, event, fact)
        case events.Retried():
            return lifecycle.retry(job, event, fact)
        case events.Rejected():
            return lifecycle.reject(job, event)
        case events.Retrieved():
            return custody.retrieve(job, fact)
        case events.Derived():
            return custody.derive(job, event, fact)
        case events.PolicyChanged():
            require(fact.retention != job.retention, Verdict.DUPLICATE)
            return replace(job, retention=fact.retention)
        case events.BundleLinked():
            return custody.link_bundle(document, job, event, fact)
        case events.SourcesTold():
            require(job.owes_sources, Verdict.WRONG_STATE)
            return replace(job, sources_told=True)
        case events.ErasureBegun():
            return custody.begin_erasure(document, job, event)
        case events.Erased():
            return custody.finish_erasure(document, job, event, fact)
        case events.DisposalBegun():
            return custody.begin_disposal(document, job, event, fact)
        case events.Disposed():
            return custody.finish_disposal(job, event, fact)
        case events.DisposalFailed():
            return custody.stall(job, fact)
        case _:
            assert_never(fact)
