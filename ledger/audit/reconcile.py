"""Holds a restored log against the store, which may be newer, and then opens the plane."""

import asyncio
from datetime import timedelta

from scanledger.ledger.check import Checker
from scanledger.ledger.faults import Fault
from scanledger.ledger.journal import Subject, claim
from scanledger.ledger.keys import DATA_KEY, TENANTS, Lost, upload_of
from scanledger.ledger.plane import Plane
from scanledger.schemas.artifacts import Kind
from scanledger.schemas.audit import Reconciliation, Stray
from scanledger.schemas.control import Reconciled, Spared
from scanledger.schemas.events import ErasureRequested
from scanledger.schemas.fold.state import GONE
from scanledger.schemas.identity import document_hash
from scanledger.services import SetupError

_UPLOADS_PER_EVENT = 2000


async def reconcile(plane: Plane, principal: str, *, confirm: bool) -> Reconciliation:
    """Without `confirm` it only looks. Every step can be repeated, and opening comes last."""
    control = await plane.reads.control(fresh=True)
    if not control.restored or not control.closed:
        raise SetupError("This plane is not waiting to be reconciled.")
    faults = await Checker(plane, timedelta(0), rehash=False).faults()
    if any(fault.key.startswith(TENANTS) for fault in faults):
        raise SetupError(f"A tenant key is missing. Restore the bucket {plane.site.buckets.keys} first.")
    keyless = _jobs([fault for fault in faults if fault.kind is Kind.DATA_KEY], "missing")
    erased = {job for job in keyless if not await _left_a_bundle(plane, job, keyless)}
    strays = [stray for upload in _unknown_uploads(faults) if (stray := await _stray(plane, upload))]
    pending = await _pending_erasures(plane) - erased
    if confirm:
        await _record(plane, principal, erased, [stray.upload for stray in strays])
        await plane.journal.govern(Reconciled(control.restored.origin), principal, "reconciled")
    return Reconciliation(
        confirm,
        tuple(sorted(erased)),
        tuple(strays),
        tuple(sorted(_jobs(faults, "missing") - erased)),
        tuple(sorted(_jobs(faults, "overdue") - erased)),
        tuple(sorted(pending)),
        tuple(sorted(grant.principal for grant in control.grants.values())),
    )


async def _left_a_bundle(plane: Plane, job_id: str, keyless: set[str]) -> bool:
    """Then it merely expired, and to ask for its erasure would take that bundle too."""
    if not (found := await plane.reads.job(job_id)):
        return False
    for name in found.job.bundles:
        for made in (await plane.reads.document(document_hash(found.job.tenant, name))).jobs.values():
            alive = made.id not in keyless and made.state not in GONE
            if made.admission.made_from and (alive or await _left_a_bundle(plane, made.id, keyless)):
                return True
    return False


async def _pending_erasures(plane: Plane) -> set[str]:
    return {
        job.id
        async for _, document in plane.reads.documents()
        for job in document.jobs.values()
        if job.erasure and job.state not in GONE
    }


def _jobs(faults: list[Fault], wanted: str) -> set[str]:
    return {fault.job for fault in faults if fault.job and fault.fault == wanted}


def _unknown_uploads(faults: list[Fault]) -> list[str]:
    return sorted({upload for f in faults if f.fault == "unknown" and (upload := upload_of(f.key))})


async def _stray(plane: Plane, upload: str) -> Stray | None:
    """None for what is rightly swept: the remains of an erased job, and a known job's later attempts."""
    stream, revision, *_ = upload.split("/")
    for job in (await plane.reads.document(stream)).jobs.values():
        if upload.startswith(job.prefix) and (job.state in GONE or upload == job.admission.upload):
            return None
    try:
        owner = await asyncio.to_thread(plane.keys.wrapped_data_key, upload + DATA_KEY)
    except Lost:
        return Stray(upload, None, None, revision)
    return Stray(upload, owner.tenant, owner.document, revision)


async def _record(plane: Plane, principal: str, erased: set[str], uploads: list[str]) -> None:
    for start in range(0, len(uploads), _UPLOADS_PER_EVENT):
        spared = Spared(tuple(uploads[start : start + _UPLOADS_PER_EVENT]))
        await plane.journal.govern(spared, principal, "not-on-the-restored-log")
    for job in erased:
        if found := await plane.reads.job(job):
            await plane.journal.decide(
                claim(Subject.of(found.job), ErasureRequested(), principal, "key-gone")
            )
