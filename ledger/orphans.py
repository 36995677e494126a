"""Mending what needs no document work: orphans in the store, copies that came back, and lost search rows."""

import asyncio
from contextlib import suppress
from datetime import timedelta

from msgspec.structs import replace

from scanledger.ledger.disposal import abandon
from scanledger.ledger.faults import Fault
from scanledger.ledger.journal import Subject, now
from scanledger.ledger.keys import DATA_KEY, Lost, upload_of
from scanledger.ledger.plane import Plane
from scanledger.ledger.search import forget
from scanledger.ledger.store import PROBE, StoreRefused
from scanledger.projections.search import Index, pack
from scanledger.schemas.artifacts import Kind
from scanledger.schemas.fold.state import GONE
from scanledger.schemas.search import ARTIFACT_OF


async def remove_orphans(
    plane: Plane, faults: list[Fault], older_than: timedelta, principal: str
) -> list[Fault]:
    """The faults again, with those that were mended marked. A young object may be an upload under way."""
    if not await plane.journal.clocks_agree():
        return faults
    cutoff, removed, marked = (now() - older_than).timestamp(), set[str](), []
    for fault in faults:
        if _is_old_orphan(plane, fault, cutoff):
            mended = await _swept(plane, fault.key, removed, principal)
        else:
            mended = fault.fault in ("undeleted", "unindexed") and await _put_right(plane, fault)
        marked.append(replace(fault, repaired=True) if mended else fault)
    return marked


def _is_old_orphan(plane: Plane, fault: Fault, cutoff: float) -> bool:
    in_vault = fault.bucket in (plane.site.buckets.documents, plane.site.buckets.keys)
    return fault.fault == "unknown" and in_vault and fault.stored_at is not None and fault.stored_at <= cutoff


async def _swept(plane: Plane, key: str, removed: set[str], principal: str) -> bool:
    if upload_of(key) in removed:
        return True
    if key.startswith(PROBE):  # of a worker that died while it tried the store
        await asyncio.to_thread(plane.store.destroy, plane.site.buckets.documents, key, exactly=True)
        return True
    orphan = await _orphan(plane, key)
    if not orphan or not await abandon(plane, *orphan, principal, "orphaned"):
        return False
    removed.add(orphan[1])
    return True


async def _put_right(plane: Plane, fault: Fault) -> bool:
    """It appends nothing: the fold accepted these deletions before, and never takes one back."""
    found = await plane.reads.job(fault.job or "")
    if found is None:
        return False
    with suppress(StoreRefused):
        if fault.fault == "unindexed":
            index = await Index.open(plane.reads, plane.site.database)
            await index.store(found.job, (), pack(()), retry=now())
        elif fault.kind is Kind.INBOX:
            await asyncio.to_thread(plane.store.destroy, fault.bucket, fault.key, exactly=True)
        else:
            await forget(plane, found.job, [s for s, kind in ARTIFACT_OF.items() if kind is fault.kind])
        return True
    return False


async def _orphan(plane: Plane, key: str) -> tuple[Subject, str] | None:
    """Whose it is, and what to delete. None for an object that this log's plane did not write."""
    if not (upload := upload_of(key)):
        return None
    for job in (await plane.reads.document(key.partition("/")[0])).jobs.values():
        if key.startswith(job.prefix):
            in_use = job.admission.upload == upload and job.state not in GONE
            return Subject.of(job), key if in_use else upload
    try:
        owner = await asyncio.to_thread(plane.keys.wrapped_data_key, upload + DATA_KEY)
        # A new log on old buckets has other tenant keys, and must not take every document for an orphan.
        await asyncio.to_thread(
            plane.keys.data_key, (await plane.reads.control()).tenants[owner.tenant], upload + DATA_KEY
        )
    except (Lost, KeyError):
        return None
    return Subject(owner.tenant, owner.document), upload
