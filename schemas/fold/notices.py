"""What tenants are told when a job changes state."""

import hashlib

from scanledger.schemas import checks, reasons
from scanledger.schemas.base import Value
from scanledger.schemas.events import Answered, Event
from scanledger.schemas.fold.state import Document, Job, Problem, State
from scanledger.schemas.messages import Origin, Outcome, Promotion, PromotionKind

REFUSED = "refused"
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
    if isinstance(event.fact, Answered):
        return None if event.id in before.seen else _answer(job, event, event.fact)
    if job is None or job.state not in _ANNOUNCED:
        return None
    if (earlier := before.jobs.get(job.id)) and earlier.state is job.state:
        return None
    outcome = _outcome(job, event, None if earlier else job.admission.origin)
    return Notice(outcome, _promotion(after, job, event) if job.promoted else None)


def _answer(job: Job | None, event: Event, fact: Answered) -> Notice | None:
    if fact.origin is None:  # it was answered over HTTP
        return None
    if job and not fact.refusal:
        return Notice(_outcome(job, event, fact.origin), None)
    document = event.document if fact.revision else None
    named = (event.tenant, document, fact.revision, event.job)
    return Notice(
        Outcome(event.id, event.time, *named, REFUSED, event.reason, fact.refusal, fact.origin), None
    )


def _outcome(job: Job, event: Event, origin: Origin | None) -> Outcome:
    reason, message = (job.problem.reason, message_of(job.problem)) if job.problem else (None, None)
    named = (job.tenant, job.document, job.revision, job.id)
    return Outcome(event.id, event.time, *named, job.state, reason, message, origin, job.review_by)


def superseded_by(document: Document, job: Job) -> int | None:
    archived = (other.revision for other in document.jobs.values() if other.state is State.ARCHIVED)
    return max((revision for revision in archived if revision > job.revision), default=None)


def _promotion(document: Document, job: Job, event: Event) -> Promotion:
    assert job.validated and job.rendered and job.gate and job.output_sha256
    kind = PromotionKind.ERASED if job.state is State.ERASED else PromotionKind.PROMOTED
    return Promotion(
        # Not the event's id: work that is done again after a restore must not look like another promotion.
        id=hashlib.sha256(f"{job.id}/{kind}/{job.output_sha256}".encode()).hexdigest()[:32],
        kind=kind,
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
