"""Holds, erasure and policies."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import Field

from scanledger.api.common import (
    AT_ONCE,
    Call,
    Code,
    CodePath,
    ForTenant,
    JobPath,
    Name,
    Sha256,
    answer,
    answers,
    needs,
)
from scanledger.ledger.disposal import Disposer
from scanledger.ledger.requests import Requests
from scanledger.ledger.sight import find_document, find_job, require_whole, tenant_for
from scanledger.projections.ledger import entries_of
from scanledger.projections.status import document_view, full_status
from scanledger.schemas.denial import Denied
from scanledger.schemas.fold.state import Document, Job
from scanledger.schemas.scopes import Scope
from scanledger.schemas.views import Answer, Answers, DocumentView, LedgerEntry, PolicyMove, Status

router = APIRouter(tags=["custody"])

Change = Callable[[Requests, Document, Job | None], Awaitable[Document]]


class Why(ForTenant):
    reason: Code = "requested"
    dry_run: bool = False


class Listed(Why):
    jobs: Annotated[list[Sha256], Field(max_length=1000)] = []
    documents: Annotated[list[Code], Field(max_length=1000)] = []


class Move(ForTenant):
    reason: Code = "requested"
    confirm: Annotated[bool, Field(description="Without it, nothing changes.")] = False


def _requests(call: Call, why: Why) -> Requests:
    return Requests(call.plane, call.caller.principal, why.reason, why.dry_run)


async def _document(call: Call, query: ForTenant, document: str) -> Document:
    found = await find_document(call.plane, call.caller, query.tenant, document)
    require_whole(call.caller, found)
    return found


@router.post("/v1/jobs/{job}/erasure", status_code=202, responses=answers(Status, 202))
async def erase_job(
    job: JobPath, why: Annotated[Why, Query()], call: Annotated[Call, needs(Scope.ERASE)]
) -> Response:
    """The request is remembered, and goes ahead once no hold or minimum retention blocks it."""
    after = await _requests(call, why).erase(*await find_job(call.plane, call.caller, job))
    return answer(await full_status(call.plane.reads, after, after.jobs[job]), 202)


@router.post("/v1/documents/{document}/erasure", status_code=202, responses=answers(DocumentView, 202))
async def erase_document(
    document: CodePath, why: Annotated[Why, Query()], call: Annotated[Call, needs(Scope.ERASE)]
) -> Response:
    """Covers every revision, and closes the document to new ones."""
    return answer(
        document_view(await _requests(call, why).erase(await _document(call, why, document), None)), 202
    )


@router.put("/v1/documents/{document}/holds/{hold}", responses=answers(DocumentView))
async def place_hold(
    document: CodePath, hold: CodePath, why: Annotated[Why, Query()], call: Annotated[Call, needs(Scope.HOLD)]
) -> Response:
    """409 if erasure of every revision had begun. If only of some, the hold lists them in `too_late`."""
    return answer(
        document_view(await _requests(call, why).place_hold(await _document(call, why, document), hold))
    )


@router.delete("/v1/documents/{document}/holds/{hold}", responses=answers(DocumentView))
async def release_hold(
    document: CodePath, hold: CodePath, why: Annotated[Why, Query()], call: Annotated[Call, needs(Scope.HOLD)]
) -> Response:
    return answer(
        document_view(await _requests(call, why).release_hold(await _document(call, why, document), hold))
    )


@router.post("/v1/erasures", responses=answers(Answers))
async def erase_many(listed: Listed, call: Annotated[Call, needs(Scope.ERASE, body=True)]) -> Response:
    return await _each(call, listed, Requests.erase, every_revision=False)


@router.post("/v1/holds/{hold}/place", responses=answers(Answers))
async def place_many(
    hold: CodePath, listed: Listed, call: Annotated[Call, needs(Scope.HOLD, body=True)]
) -> Response:
    return await _each(call, listed, lambda requests, document, job: requests.place_hold(document, hold, job))


@router.post("/v1/holds/{hold}/release", responses=answers(Answers))
async def release_many(
    hold: CodePath, listed: Listed, call: Annotated[Call, needs(Scope.HOLD, body=True)]
) -> Response:
    return await _each(call, listed, lambda requests, document, _: requests.release_hold(document, hold))


@router.put("/v1/documents/{document}/policy/{policy}", responses=answers(PolicyMove))
async def move(
    document: CodePath,
    policy: Name,
    query: Annotated[Move, Query()],
    call: Annotated[Call, needs(Scope.ADMIN)],
) -> Response:
    """Shows what the newest version of a policy would delete. With `confirm`, moves every revision to it."""
    requests = Requests(call.plane, call.caller.principal, query.reason, dry_run=not query.confirm)
    return answer(await requests.move(await _document(call, query, document), policy))


@router.delete("/v1/previews", responses=answers(list[LedgerEntry]))
async def drop_previews(
    query: Annotated[ForTenant, Query()], call: Annotated[Call, needs(Scope.ADMIN)]
) -> Response:
    """Frees space. Previews are made again on request; held ones stay."""
    tenant = tenant_for(call.caller, query.tenant) if query.tenant else call.caller.tenant
    disposer, dropped = Disposer(call.plane, call.caller.principal, call.settings.custody.key_backup_days), []
    for job in await call.plane.reads.jobs_with_previews(tenant, call.caller.profiles):
        gone = await disposer.drop_previews((await find_job(call.plane, call.caller, job)).job)
        document, after = await find_job(call.plane, call.caller, job)
        copies = [after.copies[copy.artifact.key] for copy in gone]
        dropped += entries_of(document, after, copies, call.plane.site.buckets)
    return answer(dropped)


async def _each(call: Call, listed: Listed, change: Change, *, every_revision: bool = True) -> Response:
    room, requests = asyncio.Semaphore(AT_ONCE), _requests(call, listed)

    async def one(target: str, is_job: bool) -> Answer:
        async with room:
            try:
                found = await find_job(call.plane, call.caller, target) if is_job else None
                if found and every_revision:
                    require_whole(call.caller, found.document)
                after = await change(requests, *found or (await _document(call, listed, target), None))
            except Denied as denied:
                return Answer(target, problem=denied.problem)
        jobs = [after.jobs[target]] if is_job else after.jobs.values()
        return Answer(target, tuple([await full_status(call.plane.reads, after, job) for job in jobs]))

    named = [(job, True) for job in listed.jobs] + [(document, False) for document in listed.documents]
    # A repeat would only be another record on the log, for good.
    once = dict.fromkeys(named)
    done = dict(zip(once, await asyncio.gather(*(one(*item) for item in once)), strict=True))
    return answer(Answers(listed.dry_run, tuple(done[item] for item in named)))
