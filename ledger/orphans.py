"""Removing what a crashed upload or a late worker left in the store."""

import asyncio
from datetime import timedelta

from msgspec.structs import replace

from scanledger.ledger.check import Fault
from scanledger.ledger.disposal import abandon
from scanledger.ledger.journal import Subject, now
from scanledger.ledger.keys import DATA_KEY, Lost
from scanledger.ledger.plane import Plane
from scanledger.schemas.fold.state import GONE


async def remove_orphans(
    plane: Plane, faults: list[Fault], older_than: timedelta, principal: str
) -> list[Fault]:
    """The faults again, with those that were mended marked. A young object may be an upload under way."""
    if not await plane.journal.clocks_agree():
        return faults
    cutoff, removed, marked = (now() - older_than).timestamp(), list[str](), []
    for fault in faults:
        old = fault.fault == "unknown" and fault.stored_at is not None and fault.stored_at <= cutoff
        if old and not fault.key.startswith(tuple(removed)) and (orphan := await _orphan(plane, fault.key)):
            removed += [orphan[1]] if await abandon(plane, *orphan, principal, "orphaned") else []
        marked.append(
            replace(fault, repaired=True) if old and fault.key.startswith(tuple(removed)) else fault
        )
    return marked


async def _orphan(plane: Plane, key: str) -> tuple[Subject, str] | None:
    """Whose it is, and what to delete. None for an object that this log's plane did not write."""
    stream, *folders = key.split("/")
    if len(folders) < 3:
        return None
    upload = "/".join([stream, *folders[:2], ""])
    for job in (await plane.reads.document(stream)).jobs.values():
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
