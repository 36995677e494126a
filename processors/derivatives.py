"""Artifacts that are made outside a job's own tasks: a preview on first request, and lost outputs anew."""

import asyncio
import secrets
from collections import defaultdict

from msgspec.structs import replace

from scanledger.ledger.disposal import abandon
from scanledger.ledger.faults import Fault
from scanledger.ledger.journal import Subject, claim
from scanledger.ledger.keys import Lost
from scanledger.ledger.review import waived_evidence
from scanledger.ledger.vault import chunks_of
from scanledger.processors.sandbox import StepFailed
from scanledger.processors.steps import Bench, Copy, File, sha256_of
from scanledger.processors.workshop import Workshop
from scanledger.schemas.artifacts import OUTPUTS, PREVIEWS, Kind
from scanledger.schemas.events import Derived
from scanledger.schemas.fold.state import Job, State
from scanledger.schemas.reasons import Refusal


class NotRebuilt(Exception):
    """Says why, and what to do instead."""


def _prefix(job: Job) -> str:
    return f"{job.admission.upload}derived.{secrets.token_hex(8)}/"


async def _record(workshop: Workshop, bench: Bench, principal: str, reason: str) -> bool:
    plane, subject = workshop.plane, Subject.of(bench.job)
    decision = await plane.journal.decide(claim(subject, Derived(tuple(bench.stored)), principal, reason))
    if not decision.applied:
        await abandon(plane, subject, bench.prefix, principal, decision.verdict)
    return decision.applied


async def make_preview(workshop: Workshop, job: Job, kind: Kind, page: int, principal: str) -> None:
    async with workshop.bench(job, _prefix(job)) as bench:
        await bench.preview(kind, [page])
        await _record(workshop, bench, principal, "requested")


async def repair_derivatives(workshop: Workshop, faults: list[Fault], principal: str) -> list[Fault]:
    """The faults again, with each lost derivative marked as mended, or with why it is not."""
    lost: defaultdict[str, list[Fault]] = defaultdict(list)
    for fault in faults:
        if fault.job and fault.fault in ("missing", "altered") and fault.kind in OUTPUTS | PREVIEWS:
            lost[fault.job].append(fault)
    outcomes: dict[Fault, Fault] = {}
    for job, its_faults in lost.items():
        try:
            await _repair(workshop, job, its_faults, principal)
            outcomes |= {fault: replace(fault, repaired=True) for fault in its_faults}
        except (NotRebuilt, Lost, Refusal, StepFailed) as error:
            outcomes |= {fault: replace(fault, note=f"not rebuilt: {error}") for fault in its_faults}
    return [outcomes.get(fault, fault) for fault in faults]


async def _repair(workshop: Workshop, job_id: str, faults: list[Fault], principal: str) -> None:
    found = await workshop.plane.reads.job(job_id)
    if not found or found.job.state is not State.ARCHIVED:
        raise NotRebuilt("the job is not archived; retry it from review")
    lost = [copy.artifact for fault in faults if not (copy := found.job.copies[fault.key]).superseded]
    if outputs := {artifact.kind for artifact in lost} & OUTPUTS:
        await _rebuild_outputs(workshop, found.job, outputs, principal)
    for artifact in lost:
        if artifact.kind in PREVIEWS:
            found = await workshop.plane.reads.job(job_id) or found
            await make_preview(workshop, found.job, artifact.kind, artifact.number, principal)


async def _rebuild_outputs(workshop: Workshop, job: Job, lost: set[Kind], principal: str) -> None:
    """They must pass the gate as the originals did, and a PDF must have the promoted digest."""
    assert job.validated and job.rendered and job.gate
    async with workshop.bench(job, _prefix(job)) as bench:
        source = await bench.fetch(Kind.SOURCE)
        if lost & {Kind.PDF, Kind.OCR}:
            pdf, ocr = await _rendered_again(bench, source)
        else:
            pdf, ocr = await bench.fetch(Kind.PDF), await bench.fetch(Kind.OCR)
        copy = Copy(pdf, ocr, job.validated.pages, job.rendered.rendering)
        gate, evidence, text = await bench.verify(source, copy)
        if {finding.code for finding in gate.failed} - {finding.code for finding in job.gate.failed}:
            raise NotRebuilt("the gate now fails it; submit the source as a new revision")
        if job.waiver:
            waived = waived_evidence(b"".join(chunks_of(evidence)), job.waiver)
            (evidence := bench.blank()).write(waived)
        made = {Kind.PDF: pdf, Kind.OCR: ocr, Kind.EVIDENCE: evidence, Kind.TEXT: text}
        for kind in lost:
            await bench.store(kind, made[kind])
        if not await _record(workshop, bench, principal, "rebuilt"):
            raise NotRebuilt("the job changed meanwhile")


async def _rendered_again(bench: Bench, source: File) -> tuple[File, File]:
    if bench.job.admission.ocr and bench.job.artifact(Kind.OCR) == bench.job.admission.ocr:
        _, pdf = await bench.finish(source, ocr := await bench.fetch(Kind.OCR))
    else:
        pdf, ocr, _, _ = await bench.make_copy(source)
    if await asyncio.to_thread(sha256_of, pdf) != bench.job.output_sha256:
        raise NotRebuilt("this release or CPU reads it differently; submit the source as a new revision")
    return pdf, ocr
