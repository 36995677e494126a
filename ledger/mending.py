"""Mending the faults that need no document work: orphans, copies that came back, and lost search rows."""

import asyncio
from contextlib import suppress
from datetime import timedelta

from msgspec.structs import replace

from scanledger.ledger.faults import Fault
from scanledger.ledger.journal import now
from scanledger.ledger.orphans import Sweeper
from scanledger.ledger.plane import Plane
from scanledger.ledger.search import forget
from scanledger.ledger.store import StoreRefused
from scanledger.projections.search import Index, pack
from scanledger.schemas.artifacts import Kind
from scanledger.schemas.search import ARTIFACT_OF

YOUNG = "it may be an upload under way"


async def mend(plane: Plane, faults: list[Fault], orphan_age: timedelta, principal: str) -> list[Fault]:
    """The faults again, with those that were mended marked."""
    if not await plane.journal.clocks_agree():
        return faults
    cutoff, sweeper = (now() - orphan_age).timestamp(), Sweeper(plane, principal)
    vault = (plane.site.buckets.documents, plane.site.buckets.keys)

    async def mended(fault: Fault) -> Fault:
        if fault.fault in ("undeleted", "unindexed"):
            return replace(fault, repaired=await _put_right(plane, fault))
        if fault.fault != "unknown" or fault.bucket not in vault or fault.stored_at is None:
            return fault
        if fault.stored_at > cutoff:
            return replace(fault, note=YOUNG)
        return replace(fault, repaired=await sweeper.remove(fault.key))

    return [await mended(fault) for fault in faults]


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
