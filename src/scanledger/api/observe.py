"""Status, history and the ledger."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from msgspec.structs import replace
from pydantic import Field

from scanledger.api.common import (
    Call,
    Code,
    CodePath,
    ForTenant,
    JobPath,
    Name,
    Sha256,
    Strict,
    answer,
    answers,
    needs,
)
from scanledger.ledger.sight import find_document, find_job, sees_job, tenant_for
from scanledger.projections.ledger import certificate_of, ledger_of
from scanledger.projections.reads import Found, JobFilter
from scanledger.projections.status import document_view, full_status, history_of, status_of
from scanledger.schemas.denial import Denied
from scanledger.schemas.fold.state import State
from scanledger.schemas.scopes import Scope
from scanledger.schemas.views import Certificate, DocumentView, History, JobPage, Ledger, Status

router = APIRouter(tags=["observe"])

Observer = Annotated[Call, needs(Scope.OBSERVE, Scope.AUDIT, Scope.REVIEW)]


class Wait(Strict):
    wait: Annotated[float, Field(ge=0, le=60, description="Seconds to wait for the job to settle.")] = 0


class Filters(ForTenant):
    state: State | None = None
    reason: Code | None = None
    profile: Name | None = None
    held: bool | None = None
    after: Sha256 | None = None
    limit: Annotated[int, Field(ge=1, le=1000)] = 100


@router.get("/v1/jobs", responses=answers(JobPage))
async def jobs(filters: Annotated[Filters, Query()], call: Observer) -> Response:
    """Newest first."""
    tenant = tenant_for(call.caller, filters.tenant) if filters.tenant else call.caller.tenant
    found = await call.plane.reads.jobs(
        JobFilter(tenant, call.caller.profiles, **filters.model_dump(exclude={"tenant"}))
    )
    following = found[-1].job.id if len(found) == filters.limit else None
    return answer(JobPage(tuple(status_of(*one) for one in found), following))


@router.get("/v1/jobs/{job}", responses=answers(Status))
async def status(job: JobPath, query: Annotated[Wait, Query()], call: Observer) -> Response:
    async def current() -> Status:
        return await full_status(call.plane.reads, *await find_job(call.plane, call.caller, job))

    async def settled() -> Status | None:
        return found if (found := await current()).settled else None

    first = await find_job(call.plane, call.caller, job)
    if (found := await full_status(call.plane.reads, *first)).settled or not query.wait:
        return answer(found)
    return answer(await call.plane.reads.until(first.job.stream, settled, query.wait) or await current())


@router.get("/v1/jobs/{job}/history", responses=answers(History))
async def history(job: JobPath, call: Observer) -> Response:
    """Every record about the job, with the fold's verdict on it."""
    found = await find_job(call.plane, call.caller, job)
    return answer(history_of(found.job, await call.plane.reads.history(found.job.stream)))


@router.get("/v1/jobs/{job}/ledger", responses=answers(Ledger))
async def ledger(job: JobPath, call: Observer) -> Response:
    """Every copy: where it is, until when, and what became of it."""
    return answer(await _ledger(call, await find_job(call.plane, call.caller, job)))


@router.get("/v1/jobs/{job}/erasure", responses=answers(Certificate))
async def certificate(
    job: JobPath, call: Annotated[Call, needs(Scope.OBSERVE, Scope.AUDIT, Scope.ERASE)]
) -> Response:
    found = await find_job(call.plane, call.caller, job)
    if issued := certificate_of(found.job, await _ledger(call, found)):
        return answer(issued)
    raise Denied(409, "not-erased", f"The job is in state {found.job.state}, so it has no certificate.")


@router.get("/v1/documents/{document}", responses=answers(DocumentView))
async def revisions(document: CodePath, query: Annotated[ForTenant, Query()], call: Observer) -> Response:
    found = await find_document(call.plane, call.caller, query.tenant, document)
    view = document_view(found)
    seen = tuple(status for status in view.revisions if sees_job(call.caller, found.jobs[status.job]))
    return answer(replace(view, revisions=seen))


async def _ledger(call: Call, found: Found) -> Ledger:
    return ledger_of(*found, await call.plane.reads.history(found.job.stream), call.plane.site.buckets)
