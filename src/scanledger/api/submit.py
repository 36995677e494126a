"""Submitting a revision, from new bytes or from a stored source."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import Field

from scanledger.api.common import (
    Call,
    CodePath,
    ForTenant,
    JobPath,
    Name,
    Sha256,
    Strict,
    Time,
    answer,
    answers,
    needs,
)
from scanledger.api.upload import receive, receive_metadata
from scanledger.ledger.keys import Lost
from scanledger.ledger.sight import find_job, require_scope, tenant_for
from scanledger.producers.admission import Admitted, Offer, checked_date
from scanledger.producers.spool import Spool
from scanledger.projections.status import status_of
from scanledger.schemas.artifacts import Kind
from scanledger.schemas.denial import Denied
from scanledger.schemas.fold.state import Job
from scanledger.schemas.identity import LAST_REVISION
from scanledger.schemas.scopes import Scope
from scanledger.schemas.views import Status

router = APIRouter(tags=["submit"])

RevisionPath = Annotated[int, Path(ge=1, le=LAST_REVISION)]
Submitter = Annotated[Call, needs(Scope.SUBMIT, body=True)]

_FILE = {"type": "string", "format": "binary"}
_FORM = {
    "type": "object",
    "required": ["file"],
    "properties": {"file": _FILE, "metadata": {"type": "object"}},
}
_UPLOAD = {"application/octet-stream": {"schema": _FILE}, "multipart/form-data": {"schema": _FORM}}
_METADATA = {"content": {"application/json": {"schema": {"type": "object"}}}}


class Handling(Strict):
    profile: Name | None = None
    policy: Name | None = None
    bulk: Annotated[
        bool, Field(description="Use only spare capacity. It is no part of the job's identity.")
    ] = False


class Terms(Handling, ForTenant):
    region: Name | None = None
    original_date: Time | None = None


class Intended(Terms):
    source_sha256: Sha256


class Again(Handling):
    revision: Annotated[int | None, Field(ge=1, le=LAST_REVISION, description="Default: the next.")] = None


@router.put(
    "/v1/documents/{document}/revisions/{revision}",
    responses=answers(Status, 200, 202),
    openapi_extra={"requestBody": {"required": True, "content": _UPLOAD}},
)
async def submit(
    request: Request,
    document: CodePath,
    revision: RevisionPath,
    terms: Annotated[Terms, Query()],
    call: Submitter,
) -> Response:
    """202: the revision is durable. 200: it already was. 409: it was accepted on other terms."""
    offer, limits = _offer(call, document, revision, terms), call.settings.limits
    most = limits.most_bytes
    async with room_for(call, offer, min(most, int(request.headers.get("content-length", most)))) as spool:
        metadata = await receive(request, spool, limits)
        return _accepted(await call.admission.admit(offer, spool, metadata, call.caller.principal))


@router.post(
    "/v1/documents/{document}/revisions/{revision}/check",
    responses=answers(Status) | {204: {"description": "It would be new."}},
    openapi_extra={"requestBody": _METADATA},
)
async def check(
    request: Request,
    document: CodePath,
    revision: RevisionPath,
    terms: Annotated[Intended, Query()],
    call: Submitter,
) -> Response:
    """Answers as a submission would, without the bytes, and changes nothing. A body is the metadata."""
    offer, metadata = _offer(call, document, revision, terms), await receive_metadata(request) or {}
    state = await call.admission.screen(offer)
    if state.revision(revision) is None:
        return Response(status_code=204)
    return answer(
        status_of(state, await call.admission.repeated(state, offer, terms.source_sha256, metadata))
    )


@router.post(
    "/v1/jobs/{job}/reprocess", responses=answers(Status, 200, 202), openapi_extra={"requestBody": _METADATA}
)
async def reprocess(
    request: Request, job: JobPath, again: Annotated[Again, Query()], call: Submitter
) -> Response:
    """Makes a new revision from the job's stored source. A body is corrected metadata.

    Name the revision to make a retry safe.
    """
    document, old = await find_job(call.plane, call.caller, job)
    require_scope(call.caller, Scope.RETRIEVE_SOURCE)  # the copy may be kept, and read, on other terms
    if old.erasure:
        raise Denied(410, "erased", "The job is erased, or is to be.")
    offer = Offer(
        old.tenant,
        old.document,
        again.revision or min(LAST_REVISION, 1 + max(other.revision for other in document.jobs.values())),
        profile=again.profile or old.admission.profile,
        policy=again.policy or old.retention.name,
        original_date=old.admission.original_date,
        bulk=again.bulk,
        reprocessed_from=old.id,
        profiles=call.caller.profiles,
    )
    corrected = await receive_metadata(request)
    async with room_for(call, offer, old.admission.source.size) as spool:
        stored = await _copy_source(call, old, spool)
        metadata = stored if corrected is None else corrected
        return _accepted(await call.admission.admit(offer, spool, metadata, call.caller.principal))


@asynccontextmanager
async def room_for(call: Call, offer: Offer, size: int) -> AsyncIterator[Spool]:
    """Refuses before any byte is read. A repeat adds no work, so no queue is too long for it."""
    if (await call.admission.screen(offer)).revision(offer.revision) is None:
        await call.admission.capacity.require(offer.tenant, bulk=offer.bulk)
    with (
        call.admission.capacity.upload(offer.tenant, size),
        closing(Spool(call.plane.site.spool, call.settings.limits)) as spool,
    ):
        yield spool


async def _copy_source(call: Call, job: Job, spool: Spool) -> dict[str, Any]:
    source = job.artifact(Kind.SOURCE)
    if source is None:
        raise Denied(410, "expired", "The job's source is gone.")
    try:
        box = await call.plane.open_box(job)
        await asyncio.to_thread(spool.fill, box.chunks(source))
        return await asyncio.to_thread(box.metadata, job.artifact(Kind.METADATA))
    except Lost as lost:
        raise Denied(409, "artifact-lost", f"In the store, {lost}.") from None


def _offer(call: Call, document: str, revision: int, terms: Terms) -> Offer:
    made = checked_date(terms.original_date) if terms.original_date else None
    chosen = (terms.region, terms.profile, terms.policy, made, terms.bulk)
    return Offer(
        tenant_for(call.caller, terms.tenant), document, revision, *chosen, profiles=call.caller.profiles
    )


def _accepted(admitted: Admitted) -> Response:
    new, document, job = admitted
    return answer(status_of(document, job), 202 if new else 200, {"Location": f"/v1/jobs/{job.id}"})
