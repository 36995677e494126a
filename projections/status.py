"""The status and history of a job."""

from typing import Literal

import msgspec
from msgspec.structs import replace

from scanledger.projections.reads import Reads, Recorded
from scanledger.schemas.fold import retention
from scanledger.schemas.fold.notices import message_of, superseded_by
from scanledger.schemas.fold.state import Document, Job, State
from scanledger.schemas.identity import document_hash
from scanledger.schemas.views import DocumentView, ErasureView, History, HistoryEntry, HoldView, Status


def status_of(document: Document, job: Job) -> Status:
    problem, validated = job.problem, job.validated
    ended = problem.time if problem and job.state is State.REVIEW else job.finished
    return Status(
        job=job.id,
        tenant=job.tenant,
        document=job.document,
        revision=job.revision,
        region=job.admission.region,
        state=job.state,
        version=job.version,
        reason=problem.reason if problem else None,
        message=message_of(problem) if problem else None,
        held=bool(document.holds),
        holds=holds_of(document),
        erasure=_erasure_of(document, job),
        source_sha256=job.source_sha256,
        output_sha256=job.output_sha256,
        media_type=job.admission.media_type,
        size=job.admission.source.size,
        pages=validated.pages if validated else None,
        open_tasks=len(job.tasks),
        profile=job.profile_label,
        policy=job.policy_label,
        validator=job.validator,
        rendering=job.rendered.rendering if job.rendered else None,
        gate=job.gate,
        waiver=job.waiver,
        public_fields=validated.public_fields if validated else {},
        superseded_by=superseded_by(document, job),
        accepted=job.accepted,
        updated=job.updated,
        elapsed_seconds=round((ended - job.accepted.time).total_seconds(), 3) if ended else None,
        review_by=job.review_by,
        bulk=job.admission.bulk,
        reprocessed_from=job.admission.reprocessed_from,
        made_from=job.admission.made_from,
    )


def holds_of(document: Document) -> tuple[HoldView, ...]:
    return tuple(HoldView(name, hold.placed, hold.too_late) for name, hold in document.holds.items())


def document_view(document: Document) -> DocumentView:
    jobs = sorted(document.jobs.values(), key=lambda job: job.revision)
    revisions = tuple(status_of(document, job) for job in jobs)
    return DocumentView(jobs[0].tenant, jobs[0].document, holds_of(document), revisions)


def _erasure_of(document: Document, job: Job) -> ErasureView | None:
    if job.erasure is None:
        return None
    state: Literal["pending", "blocked", "erasing", "erased"]
    # A job that had expired before its erasure was asked for may still have bundles to wait for.
    if job.erasure.begun and not (job.erasure.finished and job.doomed_bundles):
        state = "erased" if job.erasure.finished else "erasing"
        return ErasureView(
            state, job.erasure.requested, (), job.erasure.begun, job.stall.detail if job.stall else None
        )
    not_before, cause = retention.erasable_from(job), None
    if document.holds:
        cause = f"Held by {', '.join(document.holds)}."
    elif not_before is None:
        cause = (
            f"The minimum retention of {job.policy_label} starts only when the job is archived or rejected."
        )
    elif not_before > max(job.updated, job.accepted.time):
        cause = f"The minimum retention of {job.policy_label} has not ended."
    state = "blocked" if cause else "pending"
    bundles = tuple(job.doomed_bundles)
    return ErasureView(state, job.erasure.requested, tuple(document.holds), not_before, cause, bundles)


async def full_status(reads: Reads, document: Document, job: Job) -> Status:
    """The status, with whatever blocks the erasure of a bundle that this job's erasure waits for."""
    status = status_of(document, job)
    if not status.erasure or status.erasure.state != "pending":
        return status
    for name in status.erasure.bundles:
        bundle = await reads.document(document_hash(job.tenant, name))
        for made in bundle.jobs.values():
            theirs = (await full_status(reads, bundle, made)).erasure
            holds = theirs.blocked_by if theirs else tuple(bundle.holds)
            if cause := theirs.cause if theirs else holds and f"Held by {', '.join(holds)}.":
                cause = f"The bundle {name} was made from it. {cause}"
                return replace(
                    status, erasure=replace(status.erasure, state="blocked", blocked_by=holds, cause=cause)
                )
    return status


def history_of(job: Job, records: list[Recorded]) -> History:
    """The job's records, those about its whole document, and rival claims to its revision."""
    return History(job.id, tuple(_entry(record) for record in records if _concerns(job, record)))


def _concerns(job: Job, record: Recorded) -> bool:
    return record.event.job in (None, job.id) or getattr(record.event.fact, "revision", None) == job.revision


def _entry(record: Recorded) -> HistoryEntry:
    event = record.event
    return HistoryEntry(
        number=record.number,
        id=event.id,
        time=event.time,
        event=type(event.fact).__name__,
        principal=event.principal,
        reason=event.reason,
        verdict=record.verdict,
        state=record.state,
        version=record.version,
        details=msgspec.to_builtins(event.fact),
    )
