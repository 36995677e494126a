"""The rules of reading, holding and deleting."""

from msgspec.structs import replace

from scanledger.schemas import events
from scanledger.schemas.artifacts import OUTPUTS, PREVIEWS, READABLE, SUBMITTED, Kind, drawn_from
from scanledger.schemas.events import Event, Link
from scanledger.schemas.fold import copies, retention, tasks
from scanledger.schemas.fold.state import (
    GONE,
    Act,
    Bundle,
    Copy,
    Disposition,
    Document,
    Erasure,
    Hold,
    Job,
    Stall,
    State,
)
from scanledger.schemas.fold.verdicts import Ignored, Verdict, require
from scanledger.schemas.policy import RecordClass
from scanledger.schemas.scopes import Scope


def readers(job: Job, kind: Kind) -> set[Scope]:
    """The scopes that can read this kind of artifact in the job's present state."""
    if kind in SUBMITTED or kind is Kind.SOURCE_IMAGE:
        return {Scope.RETRIEVE_SOURCE, Scope.REVIEW} if job.state is State.REVIEW else {Scope.RETRIEVE_SOURCE}
    if kind not in READABLE:
        return set()
    return {Scope.RETRIEVE, Scope.AUDIT} if job.promoted else {Scope.REVIEW, Scope.AUDIT}


def retrieve(job: Job, fact: events.Retrieved) -> Job:
    require(not readers(job, fact.kind).isdisjoint(fact.scopes), Verdict.FORBIDDEN)
    require(job.retention.policy.evaluation or not fact.evaluation, Verdict.NOT_PERMITTED)
    if job.artifact(fact.kind, fact.number) is None:
        slot = (fact.kind, fact.number)
        had = any(
            (c.artifact.kind, c.artifact.number) == slot and not c.superseded for c in job.copies.values()
        )
        raise Ignored(Verdict.EXPIRED if had else Verdict.UNKNOWN)
    return job


def derive(job: Job, event: Event, fact: events.Derived) -> Job:
    kinds = {artifact.kind for artifact in fact.artifacts}
    require(all(job.artifact(drawn_from(kind)) for kind in kinds & PREVIEWS), Verdict.WRONG_STATE)
    require(kinds <= PREVIEWS or (job.state is State.ARCHIVED and kinds <= OUTPUTS), Verdict.WRONG_STATE)
    # Subscribers hold the promoted digest, so only the very same PDF can stand in for a lost one.
    require(
        all(a.sha256 == job.output_sha256 for a in fact.artifacts if a.kind is Kind.PDF), Verdict.WRONG_DIGEST
    )
    return copies.renewed(job, fact.artifacts, event.time)


def place_hold(document: Document, event: Event, fact: events.HoldPlaced) -> Document:
    require(document.jobs, Verdict.UNKNOWN)
    require(fact.name not in document.holds, Verdict.DUPLICATE)
    require(any(job.state not in GONE for job in document.jobs.values()), Verdict.ERASED)
    too_late = tuple(job.id for job in document.jobs.values() if _losing_records(job))
    return replace(document, holds=document.holds | {fact.name: Hold(Act.of(event), too_late)})


def _losing_records(job: Job) -> bool:
    classes = {retention.class_of(job, copy) for copy in retention.half_deleted(job)}
    records = classes - {RecordClass.TEMPORARY, RecordClass.PREVIEW}
    return job.state in GONE or bool(records or job.bundles_at(Link.DUE, Link.ASKED))


def release_hold(document: Document, fact: events.HoldReleased) -> Document:
    require(fact.name in document.holds, Verdict.UNKNOWN)
    return replace(document, holds={name: hold for name, hold in document.holds.items() if name != fact.name})


def request_erasure(job: Job, event: Event) -> Job:
    require(not (job.erasure and job.erasure.cascades), Verdict.DUPLICATE)
    return replace(
        job, erasure=replace(job.erasure, cascades=True) if job.erasure else Erasure(Act.of(event))
    )


def link_bundle(document: Document, job: Job, event: Event, fact: events.BundleLinked) -> Job:
    known = job.bundles.get(fact.bundle)
    match fact.link:
        case Link.REGISTERED:
            require(not job.erasure, Verdict.ERASED)
            require(job.state is State.ARCHIVED and job.artifact(Kind.PDF), Verdict.WRONG_STATE)
            require(known is None, Verdict.DUPLICATE)
        case Link.DUE:
            require(not document.holds, Verdict.HELD)
            due = retention.erasure_due(job)
            require(fact.bundle in job.bundles_to_ask and due and due <= event.time, Verdict.NOT_DUE)
        case Link.ASKED:
            require(known and known.link is Link.DUE, Verdict.WRONG_STATE)
        case Link.ERASED:
            require(known and known.link is not Link.ERASED, Verdict.WRONG_STATE)
    erased = event.time if fact.link is Link.ERASED else None
    bundle = Bundle(fact.link, known.created if known else event.time, erased)
    return replace(job, bundles=job.bundles | {fact.bundle: bundle})


def begin_erasure(document: Document, job: Job, event: Event) -> Job:
    if job.state is State.ERASING:
        return job
    require(job.state is not State.ERASED, Verdict.ERASED)
    require(not document.holds, Verdict.HELD)
    due = retention.erasure_due(job)
    require(due and due <= event.time, Verdict.NOT_DUE)
    require(not job.doomed_bundles, Verdict.REFERENCED)
    job = tasks.cancelled(job, event.time)
    erasure = replace(job.erasure or Erasure(Act.of(event), cascades=False), begun=event.time)
    return replace(copies.deleting(job, job.copies), state=State.ERASING, erasure=erasure, problem=None)


def finish_erasure(document: Document, job: Job, event: Event, fact: events.Erased) -> Job:
    if job.state is not State.ERASING or job.erasure is None:
        raise Ignored(Verdict.WRONG_STATE)
    others = (
        other for other in document.jobs.values() if other.state is not State.ERASED and other is not job
    )
    erasure = replace(
        job.erasure,
        finished=event.time,
        key_backups_expire=fact.key_backups_expire,
        remaining_revisions=tuple(sorted(other.revision for other in others)),
    )
    return replace(
        copies.deleted(job, job.copies, event.time), state=State.ERASED, erasure=erasure, stall=None
    )


def begin_disposal(document: Document, job: Job, event: Event, fact: events.DisposalBegun) -> Job:
    for copy in _named(job, fact.keys):
        if copy.disposition is Disposition.PRESENT:
            require(not retention.is_held(document, copy), Verdict.HELD)
            require(not fact.early or copy.artifact.kind in PREVIEWS, Verdict.FORBIDDEN)
            due = retention.keep_until(job, copy) if fact.early else retention.expiry(job, copy)
            require(due and due <= event.time, Verdict.NOT_DUE)
    return copies.deleting(job, fact.keys)


def finish_disposal(job: Job, event: Event, fact: events.Disposed) -> Job:
    begun = all(copy.disposition is not Disposition.PRESENT for copy in _named(job, fact.keys))
    require(begun, Verdict.WRONG_STATE)
    return replace(copies.deleted(job, fact.keys, event.time), stall=None)


def _named(job: Job, keys: tuple[str, ...]) -> list[Copy]:
    require(all(key in job.copies for key in keys), Verdict.UNKNOWN)
    return [job.copies[key] for key in keys]


def stall(job: Job, fact: events.DisposalFailed) -> Job:
    require(retention.half_deleted(job) or job.state is State.ERASING, Verdict.WRONG_STATE)
    return replace(job, stall=Stall(fact.detail, fact.retry_at, job.stall.count + 1 if job.stall else 1))


def abandon(document: Document, fact: events.Abandoned) -> Document:
    for job in document.jobs.values():
        needed = [job.admission.data_key.key] if job.state not in GONE else []
        needed += [copy.artifact.key for copy in job.present()]
        require(not any(key.startswith(fact.prefix) for key in needed), Verdict.REFERENCED)
    if fact.prefix in document.abandoned:
        return document
    return replace(document, abandoned=(*document.abandoned, fact.prefix))
