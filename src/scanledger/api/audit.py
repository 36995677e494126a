"""What auditors ask for: checkpoints, proofs, exports, past states and reports."""

import asyncio
import threading
from collections import Counter
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import Annotated, Literal, TypeVar

import msgspec
from fastapi import APIRouter, Depends, Query, Response
from fastapi.responses import PlainTextResponse, StreamingResponse
from pydantic import Field

from scanledger.api.common import Call, Code, ForTenant, JobPath, Strict, Time, answer, answers, needs
from scanledger.ledger.access import find_tenant
from scanledger.ledger.audit.export import Limit, export
from scanledger.ledger.audit.issuing import growth_since, receipt_for
from scanledger.ledger.audit.seals import seal_covering
from scanledger.ledger.audit.spreadsheet import csv_of
from scanledger.ledger.sight import find_document, find_job, require_whole, tenant_for
from scanledger.projections.audit_report import report, status_at
from scanledger.schemas.audit import Growth, Receipt, ReportRow
from scanledger.schemas.denial import Denied, invalid
from scanledger.schemas.scopes import Scope
from scanledger.schemas.views import Status

router = APIRouter(tags=["audit"])

Auditor = Annotated[Call, needs(Scope.AUDIT)]
Anyone = Annotated[Call, needs()]
_FIRST_SEAL = 5
_MOST_THREADS = 4
_EXPORTS_PER_TENANT = 2

T = TypeVar("T")
_threads = ThreadPoolExecutor(_MOST_THREADS, "audit")
_free_threads = threading.BoundedSemaphore(_MOST_THREADS)
_exports = Counter[str | None]()


class Moment(Strict):
    time: Time


class Sizes(Strict):
    size: Annotated[
        list[Annotated[int, Field(ge=0)]], Field(description="Of each tree of a kept checkpoint.")
    ]


class Extent(ForTenant):
    document: Code | None = None


class Period(ForTenant):
    since: Time = datetime(1970, 1, 1, tzinfo=UTC)
    until: Time | None = None
    format: Literal["json", "csv"] = "json"


def _busy(what: str) -> Denied:
    return Denied(429, "audit-busy", f"Too many {what} are under way.", retry_after=1)


async def _apart(work: Callable[..., T], *arguments: object) -> T:
    """On threads of its own: waiting for a seal takes seconds, and must not hold up an upload."""
    if not _free_threads.acquire(blocking=False):
        raise _busy("audit requests")
    running = _threads.submit(work, *arguments)
    running.add_done_callback(lambda _: _free_threads.release())
    return await asyncio.wrap_future(running)


async def _exporter(call: Auditor) -> AsyncIterator[Call]:
    """An export holds a connection to PostgreSQL until its last byte is sent."""
    tenant = call.caller.tenant
    if _exports[tenant] >= _EXPORTS_PER_TENANT:
        raise _busy("exports")
    _exports[tenant] += 1
    try:
        yield call
    finally:
        _exports[tenant] -= 1


@router.get("/v1/audit/checkpoint", response_class=PlainTextResponse)
async def checkpoint(call: Anyone) -> Response:
    """The newest, as a signed note. Keep it: no log that lacks what it covers will verify against it."""
    seal = await _apart(seal_covering, call.plane.site, {}, _FIRST_SEAL)
    return PlainTextResponse(seal.checkpoint)


@router.get("/v1/audit/consistency", responses=answers(Growth))
async def consistency(query: Annotated[Sizes, Query()], call: Anyone) -> Response:
    """The newest checkpoint, with proof that each tree only grew from the given size."""
    seal = await _apart(seal_covering, call.plane.site, {}, _FIRST_SEAL)
    return answer(await _apart(growth_since, call.plane.site, seal, query.size))


@router.get("/v1/jobs/{job}/receipt", responses=answers(Receipt))
async def receipt(job: JobPath, call: Annotated[Call, needs(Scope.AUDIT, Scope.OBSERVE)]) -> Response:
    """Offline proof that the job's PDF came from its source, by whom and when."""
    found = await find_job(call.plane, call.caller, job)
    return answer(await _apart(receipt_for, call.plane.site, found.job))


@router.get("/v1/jobs/{job}/at", responses=answers(Status))
async def past_status(
    job: JobPath,
    query: Annotated[Moment, Query()],
    call: Annotated[Call, needs(Scope.OBSERVE, Scope.AUDIT, Scope.REVIEW)],
) -> Response:
    found = await find_job(call.plane, call.caller, job)
    if status := status_at(job, await call.plane.reads.history(found.job.stream), query.time):
        return answer(status)
    raise Denied(404, "not-yet", f"The job was only accepted at {found.job.accepted.time.isoformat()}.")


@router.get(
    "/v1/audit/export", response_class=Response, responses={200: {"content": {"application/zip": {}}}}
)
async def exported(query: Annotated[Extent, Query()], call: Annotated[Call, Depends(_exporter)]) -> Response:
    """A tenant's token gets that tenant's records only."""
    chunks = export(call.plane.site, await _limit(call, query))
    await _apart(next, chunks)
    return StreamingResponse(chunks, media_type="application/zip")


async def _limit(call: Call, query: Extent) -> Limit:
    caller = call.caller
    if not (caller.tenant or caller.profiles or query.tenant or query.document):
        return Limit()
    if query.document:
        require_whole(caller, await find_document(call.plane, caller, query.tenant, query.document))
    return Limit(await _tenant(call, query), query.document, caller.profiles)


async def _tenant(call: Call, query: ForTenant) -> str:
    return (await find_tenant(call.plane, tenant_for(call.caller, query.tenant))).tenant


@router.get("/v1/audit/report", responses=answers(list[ReportRow], also="text/csv"))
async def reported(query: Annotated[Period, Query()], call: Auditor) -> Response:
    """A row for each job that has a record from `since` up to `until`, as the job stood at the end."""
    until = query.until or datetime.now(UTC)
    if until <= query.since:
        raise invalid("until", "the period ends before it begins.")
    pages = report(call.plane.reads, await _tenant(call, query), call.caller.profiles, query.since, until)
    if query.format == "csv":
        return StreamingResponse(_csv(pages), media_type="text/csv")
    return StreamingResponse(_json(pages), media_type="application/json")


async def _csv(pages: AsyncIterator[list[ReportRow]]) -> AsyncIterator[bytes]:
    yield csv_of([ReportRow.__struct_fields__])
    async for page in pages:
        yield csv_of(map(msgspec.structs.astuple, page))


async def _json(pages: AsyncIterator[list[ReportRow]]) -> AsyncIterator[bytes]:
    yield b"["
    separator = b""
    async for page in pages:
        if page:
            yield separator + b",".join(map(msgspec.json.encode, page))
            separator = b","
    yield b"]\n"
