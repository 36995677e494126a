"""When each copy may go, and when it must. All of it follows from a job's state."""

from datetime import UTC, datetime, timedelta

from scanledger.schemas.artifacts import OUTPUTS, PREVIEWS, READABLE, Artifact, Kind, drawn_from
from scanledger.schemas.fold.state import Copy, Disposition, Document, Job, State
from scanledger.schemas.policy import RecordClass, Schedule

_LAST_START = datetime(9000, 1, 1, tzinfo=UTC)  # so that the longest schedule still ends on a date


def class_of(job: Job, copy: Copy) -> RecordClass:
    kind = copy.artifact.kind
    if copy.superseded or kind not in READABLE:
        return RecordClass.TEMPORARY
    if job.finished and not job.promoted:
        return RecordClass.FAILED
    if kind in PREVIEWS:
        return RecordClass.PREVIEW
    return RecordClass.PROMOTED if kind in OUTPUTS else RecordClass.SOURCE


def schedule_of(job: Job, copy: Copy) -> Schedule:
    return job.retention.policy.schedule(class_of(job, copy))


def _after(job: Job, copy: Copy, schedule: Schedule, days: float) -> datetime | None:
    match schedule.trigger:
        case "accepted":
            start: datetime | None = job.accepted.time
        case "finished":
            start = job.finished
        case "created":
            start = copy.created
        case "original-date":
            start = job.admission.original_date or job.accepted.time
    return start and min(start, _LAST_START) + timedelta(days=days)


def keep_until(job: Job, copy: Copy) -> datetime | None:
    """The end of a copy's minimum retention. None while its clock has not started."""
    schedule = schedule_of(job, copy)
    if not schedule.minimum_days or copy.artifact.kind is Kind.INBOX:
        return job.accepted.time
    return _after(job, copy, schedule, schedule.minimum_days)


def expiry(job: Job, copy: Copy) -> datetime | None:
    """Only the inbox copy expires while its job is live or in review, however old the rest are."""
    if copy.artifact.kind is Kind.INBOX:
        return copy.created
    if job.finished is None:
        return None
    schedule = schedule_of(job, copy)
    ends = [None if schedule.maximum_days is None else _after(job, copy, schedule, schedule.maximum_days)]
    # A picture of a record goes with it, unless it has a minimum of its own.
    if copy.artifact.kind in PREVIEWS:
        record = Artifact(drawn_from(copy.artifact.kind), "", "", 0)
        ends.append(expiry(job, Copy(record, job.accepted.time)))
    first = _earliest(*ends)
    return first and max(first, job.finished, keep_until(job, copy) or first)


def _earliest(*times: datetime | None) -> datetime | None:
    return min(filter(None, times), default=None)


def _latest(times: list[datetime | None], default: datetime) -> datetime | None:
    known = [time for time in times if time]
    return max(known, default=default) if len(known) == len(times) else None


def erasable_from(job: Job) -> datetime | None:
    return _latest([keep_until(job, copy) for copy in job.present()], job.accepted.time)


def job_expiry(job: Job) -> datetime | None:
    """When the last record of a finished job expires. The job is then erased, so that its key goes too."""
    if job.finished is None:
        return None
    records = [
        c for c in job.present() if class_of(job, c) not in (RecordClass.TEMPORARY, RecordClass.PREVIEW)
    ]
    ends = [erasable_from(job), *(expiry(job, copy) for copy in records)]
    return _latest(ends, job.finished)


def erasure_due(job: Job) -> datetime | None:
    """When erasure may begin, holds aside."""
    return erasable_from(job) if job.erasure else job_expiry(job)


def is_held(document: Document, copy: Copy) -> bool:
    """The inbox copy is not: it lies unencrypted, and the vault has the same bytes."""
    return bool(document.holds) and copy.artifact.kind is not Kind.INBOX


def half_deleted(job: Job) -> list[Copy]:
    return [copy for copy in job.copies.values() if copy.disposition is Disposition.DELETING]


def next_erasure_step(document: Document, job: Job) -> datetime | None:
    """None while a hold blocks it, or it waits for bundles that have been asked to go."""
    if job.state is State.ERASING or job.owes_sources:
        return job.accepted.time
    nothing_to_do = (job.doomed_bundles or job.state is State.ERASED) and not job.bundles_to_ask
    return None if document.holds or nothing_to_do else erasure_due(job)


def erasure_deadline(document: Document, job: Job) -> datetime | None:
    """When the whole job is due to go. None once it has, and while a hold or a bundle stands in the way."""
    if job.erasure and job.erasure.begun:
        return None if job.erasure.finished else job.erasure.begun
    due = None if document.holds or job.doomed_bundles else erasure_due(job)
    return max(due, job.erasure.requested.time) if due and job.erasure else due


def _own_deadline(document: Document, job: Job, copy: Copy) -> datetime | None:
    if copy.disposition is Disposition.PRESENT:
        return None if is_held(document, copy) else expiry(job, copy)
    # A deletion that has begun is finished, whatever hold or policy has come since.
    return _earliest(expiry(job, copy), job.updated) if copy.disposition is Disposition.DELETING else None


def deadlines(document: Document, job: Job) -> dict[str, datetime]:
    """By key, when each remaining copy is due to go, alone or with the whole job."""
    whole = erasure_deadline(document, job)
    return {
        key: due
        for key, copy in job.copies.items()
        if copy.disposition is not Disposition.DELETED
        and (due := _earliest(whole, _own_deadline(document, job, copy)))
    }


def due_by(document: Document, job: Job, time: datetime) -> list[Copy]:
    return [job.copies[key] for key, due in deadlines(document, job).items() if due <= time]


def disposal_due(document: Document, job: Job) -> datetime | None:
    """When the job next needs the disposer."""
    alone = [_own_deadline(document, job, copy) for copy in job.copies.values()]
    due = _earliest(next_erasure_step(document, job), *alone)
    return max(due, job.stall.retry_at) if due and job.stall else due
