"""What tenants are told when a job changes state."""

from scanledger.schemas import checks, reasons
from scanledger.schemas.base import Value
from scanledger.schemas.events import Event
from scanledger.schemas.fold.state import Document, Job, Problem, State
from scanledger.schemas.messages import Outcome, Promotion, PromotionKind

_ANNOUNCED = frozenset({State.ACCEPTED, State.REVIEW, State.ARCHIVED, State.REJECTED, State.ERASED})
_ADVICE = reasons.ADVICE | checks.ADVICE


class Notice(Value, frozen=True):
    outcome: Outcome
    promotion: Promotion | None


def message_of(problem: Problem) -> str:
    cause = problem.detail and f"{problem.detail[0].upper()}{problem.detail[1:].rstrip('.')}."
    return f"{cause} {_ADVICE.get(problem.reason, '')}".strip()


def notice_of(before: Document, after: Document, event: Event) -> Notice | None:
    job = after.jobs.get(event.job or "")
    if job is None or job.state not in _ANNOUNCED:
        return None
    if (earlier := before.jobs.get(job.id)) and earlier.state is job.state:
        return None
    problem = job.problem
    outcome = Outcome(
        event.id,
        event.time,
        job.tenant,
        job.document,
        job.revision,
        job.id,
        job.state,
        problem.reason if problem else None,
        message_of(problem) if problem else None,
    )
    return Notice(outcome, _promotion(after, job, event) if job.promoted else None)


def superseded_by(document: Document, job: Job) -> int | None:
    archived = (other.revision for other in document.jobs.values() if other.state is State.ARCHIVED)
    return max((revision for revision in archived if revision > job.revision), default=None)


def _promotion(document: Document, job: Job, event: Event) -> Promotion:
    assert job.validated and job.rendered and job.gate and job.output_sha256
    return Promotion(
        id=event.id,
        kind=PromotionKind.ERASED if job.state is State.ERASED else PromotionKind.PROMOTED,
        time=event.time,
        tenant=job.tenant,
        document=job.document,
        revision=job.revision,
        job=job.id,
        region=job.admission.region,
        source_sha256=job.source_sha256,
        output_sha256=job.output_sha256,
        pages=job.validated.pages,
        profile=job.profile_label,
        policy=job.policy_label,
        validator=job.validated.validator,
        rendering=job.rendered.rendering,
        gate=job.gate,
        path=f"/v1/jobs/{job.id}/artifacts/pdf",
        public_fields=job.validated.public_fields,
        waiver=job.waiver,
        superseded_by=superseded_by(document, job),
    )
