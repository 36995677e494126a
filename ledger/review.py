"""A reviewer's decisions on a job."""

import asyncio
import secrets
from typing import Any

import msgspec

from scanledger.ledger.disposal import abandon
from scanledger.ledger.journal import Subject, now
from scanledger.ledger.keys import Lost
from scanledger.ledger.requests import Requests
from scanledger.schemas import events
from scanledger.schemas.artifacts import Artifact, Kind
from scanledger.schemas.control import Definable
from scanledger.schemas.denial import Denied
from scanledger.schemas.fold.state import Document, Job
from scanledger.schemas.fold.verdicts import Verdict
from scanledger.schemas.messages import Waiver

_DENIALS = {
    Verdict.WRONG_STATE: "The job is not in review, or has no output to decide on.",
    Verdict.WRONG_DIGEST: "The job has another output by now. Look at it again.",
    Verdict.UNWAIVABLE: "Missing pages cannot be waived. Retry the job, or reject it.",
    Verdict.NOT_WAIVED: "The output also failed a check that was not named.",
    Verdict.ERASED: "The job was erased.",
}


async def release(
    requests: Requests, document: Document, job: Job, output: str, waived: tuple[str, ...]
) -> Document:
    """The evidence is written anew with the waiver in it, and replaces the old as the job is promoted."""
    rehearsed = _required(*requests.rehearse(document, job, events.Released(output, waived)))
    if requests.dry_run:
        return rehearsed
    prefix = f"{job.admission.upload}released.{secrets.token_hex(8)}/"
    evidence = await _with_waiver(requests, job, prefix)
    decision = await requests.decide(document, job, events.Released(output, waived, evidence))
    if not decision.applied:
        await abandon(requests.plane, Subject.of(job), prefix, requests.principal, decision.verdict)
    return _required(*decision)


async def retry(requests: Requests, document: Document, job: Job) -> Document:
    versions = (await requests.plane.reads.control()).versions(Definable.PROFILE, job.admission.profile)
    return _required(*await requests.decide(document, job, events.Retried(len(versions))))


async def reject(requests: Requests, document: Document, job: Job) -> Document:
    return _required(*await requests.decide(document, job, events.Rejected()))


def _required(verdict: Verdict, document: Document) -> Document:
    if verdict is not Verdict.APPLIED:
        raise Denied(409, verdict, _DENIALS.get(verdict, "The job has changed meanwhile."))
    return document


async def _with_waiver(requests: Requests, job: Job, prefix: str) -> Artifact:
    stored, failed = job.artifact(Kind.EVIDENCE), job.gate.failed if job.gate else ()
    waiver = Waiver(
        tuple(sorted({finding.code for finding in failed})), requests.principal, requests.reason, now()
    )
    try:
        if stored is None:
            raise Lost(Kind.EVIDENCE, "missing")
        box = await requests.plane.open_box(job)
        evidence = await asyncio.to_thread(b"".join, box.chunks(stored))
    except Lost as lost:
        raise Denied(409, "artifact-lost", f"In the store, {lost}. Retry the job.") from None
    return await asyncio.to_thread(box.put, prefix, Kind.EVIDENCE, [waived_evidence(evidence, waiver)])


def waived_evidence(evidence: bytes, waiver: Waiver) -> bytes:
    return msgspec.json.encode(msgspec.json.decode(evidence, type=dict[str, Any]) | {"waiver": waiver})
