"""The rules that take a job from `accepted` to `archived`, `rejected` or `review`."""

from datetime import datetime

from msgspec.structs import replace

from scanledger.schemas import events
from scanledger.schemas.artifacts import SUBMITTED, Kind
from scanledger.schemas.checks import UNWAIVABLE
from scanledger.schemas.events import Event
from scanledger.schemas.fold import copies, tasks
from scanledger.schemas.fold.state import (
    GONE,
    Act,
    Copy,
    Document,
    Erasure,
    Job,
    Problem,
    State,
    TaskState,
    identity_of,
)
from scanledger.schemas.fold.verdicts import Ignored, Verdict, require
from scanledger.schemas.messages import Waiver


def accept(document: Document, event: Event, fact: events.Accepted) -> Job:
    job = identity_of(event.tenant, event.document, fact).job
    require(event.job == job, Verdict.MALFORMED)
    if earlier := document.revision(fact.revision):
        require(earlier.state not in GONE, Verdict.ERASED)
        raise Ignored(Verdict.DUPLICATE if earlier.id == job else Verdict.CONFLICT)
    require(not document.closed, Verdict.ERASED)
    # A bundle has one revision, so that its sources know all that was made from them.
    admissions = [fact, *(other.admission for other in document.jobs.values())]
    require(not document.jobs or not any(admission.made_from for admission in admissions), Verdict.CONFLICT)
    if fact.reprocessed_from:
        copied = document.jobs.get(fact.reprocessed_from)
        require(copied and not copied.erasure, Verdict.ERASED)
    return Job(
        id=job,
        tenant=event.tenant,
        document=event.document,
        admission=fact,
        accepted=Act.of(event),
        updated=event.time,
        profile_version=fact.profile_version,
        retention=fact.retention,
        copies={artifact.key: Copy(artifact, event.time) for artifact in events.stored_by(fact)},
        tasks={"validate": TaskState(event.time)},
        erasure=Erasure(document.erasure) if document.erasure else None,
    )


def validate(job: Job, event: Event, fact: events.Validated) -> Job:
    job = tasks.completed(job, event, fact, "validate")
    validated = replace(fact, artifacts=())
    job = replace(job, state=State.PROCESSING, problem=None, validator=fact.validator, validated=validated)
    return _step_opened(job, "render", len(fact.parts), event.time)


def refuse(job: Job, event: Event, fact: events.Refused) -> Job:
    job = tasks.completed(job, event, fact, "validate", "render", "render-", "promote", "promote-")
    problem = Problem(event.reason, fact.detail, event.time)
    return tasks.halted(replace(job, validator=fact.validator), State.REJECTED, problem)


def finish_range(job: Job, event: Event, fact: events.RangeFinished) -> Job:
    job = tasks.completed(job, event, fact, "render-", "promote-", "preview-")
    step, _ = tasks.split(fact.task)
    if step == "preview":
        return copies.renewed(job, fact.artifacts, event.time)
    return job if job.tasks else tasks.opened(job, [step], event.time)


def render(job: Job, event: Event, fact: events.Rendered) -> Job:
    job = tasks.completed(job, event, fact, "render")
    pdf = job.artifact(Kind.PDF)
    if pdf is None:
        raise Ignored(Verdict.MALFORMED)
    rendered = replace(fact, artifacts=())
    job = replace(job, state=State.VALIDATING, problem=None, rendered=rendered, output_sha256=pdf.sha256)
    return _step_opened(job, "promote", len(fact.ranges), event.time)


def judge(job: Job, event: Event, fact: events.Judged) -> Job:
    job = tasks.completed(job, event, fact, "promote")
    require(fact.output_sha256 == job.output_sha256, Verdict.WRONG_DIGEST)
    job = replace(job, gate=fact.gate, wants_previews=fact.previews)
    if not fact.gate.failed:
        return _promoted(job, event.time)
    return tasks.halted(job, State.REVIEW, Problem(fact.gate.failed[0].code, "", event.time))


def release(job: Job, event: Event, fact: events.Released) -> Job:
    if job.state is not State.REVIEW or job.gate is None:
        raise Ignored(Verdict.WRONG_STATE)
    require(fact.output_sha256 == job.output_sha256, Verdict.WRONG_DIGEST)
    failed = {finding.code for finding in job.gate.failed}
    require(failed.isdisjoint(UNWAIVABLE), Verdict.UNWAIVABLE)
    require(failed <= set(fact.waived), Verdict.NOT_WAIVED)
    waiver = Waiver(tuple(sorted(failed)), event.principal, event.reason, event.time)
    return _promoted(
        copies.renewed(replace(job, waiver=waiver), events.stored_by(fact), event.time), event.time
    )


def retry(job: Job, event: Event, fact: events.Retried) -> Job:
    require(job.state is State.REVIEW, Verdict.WRONG_STATE)
    job = replace(
        copies.superseded(job, lambda artifact: artifact.kind not in SUBMITTED),
        state=State.ACCEPTED,
        profile_version=fact.profile_version,
        problem=None,
        validated=None,
        rendered=None,
        output_sha256=None,
        gate=None,
        retried=event.time,
    )
    return tasks.opened(job, ["validate"], event.time)


def reject(job: Job, event: Event) -> Job:
    require(job.state is State.REVIEW, Verdict.WRONG_STATE)
    return tasks.halted(job, State.REJECTED, Problem(event.reason, "Rejected by a reviewer", event.time))


def _step_opened(job: Job, step: str, ranges: int, time: datetime) -> Job:
    # With a single range, the task that would join the ranges does all the work.
    return tasks.opened(job, tasks.ranged(step, ranges) if ranges > 1 else [step], time)


def _promoted(job: Job, time: datetime) -> Job:
    job = replace(job, state=State.ARCHIVED, problem=None, finished=time, promoted=True, attempts={})
    ranges = len(job.rendered.ranges) if job.wants_previews and job.rendered else 0
    return tasks.opened(job, tasks.ranged("preview", ranges), time)
