"""When each copy may go, and when it must. All of it follows from a job's state."""

from datetime import datetime, timedelta

from scanledger.schemas.artifacts import OUTPUTS, PREVIEWS, READABLE, Artifact, Kind, drawn_from
from scanledger.schemas.fold.state import Copy, Disposition, Document, Job, State
from scanledger.schemas.policy import RecordClass, Schedule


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
    return start and start + timedelta(days=days)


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
    if (
        copy.artifact.kind in PREVIEWS
    ):  # a picture of a record goes with it, unless it has a minimum of its own
        record = Artifact(drawn_from(copy.artifact.kind), "", "", 0)
        ends.append(expiry(job, Copy(record, job.accepted.time)))
    first = min((end for end in ends if end), default=None)
    return first and max(first, job.finished, keep_until(job, copy) or first)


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


def expired(job: Job, now: datetime) -> list[Copy]:
    return [copy for copy in job.present() if (end := expiry(job, copy)) and end <= now]


def half_deleted(job: Job) -> list[Copy]:
    return [copy for copy in job.copies.values() if copy.disposition is Disposition.DELETING]


def next_erasure_step(document: Document, job: Job) -> datetime | None:
    """None while a hold blocks it, or it waits for bundles that have been asked to go."""
    if job.state is State.ERASING:
        return job.accepted.time
    nothing_to_do = (job.doomed_bundles or job.state is State.ERASED) and not job.bundles_to_ask
    return None if document.holds or nothing_to_do else erasure_due(job)


def disposal_due(document: Document, job: Job) -> datetime | None:
    """When the job next needs something deleted."""
    times = [next_erasure_step(document, job), job.accepted.time if half_deleted(job) else None]
    times += [expiry(job, copy) for copy in job.present() if not is_held(document, copy)]
    due = min((time for time in times if time), default=None)
    return max(due, job.stall.retry_at) if due and job.stall else due
