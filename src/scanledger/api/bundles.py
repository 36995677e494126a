"""Merging and splitting archived documents. Each result is a job of its own."""

import asyncio
from contextlib import AsyncExitStack, closing
from tempfile import SpooledTemporaryFile
from typing import Annotated

from fastapi import APIRouter, Response
from pydantic import Field

from scanledger.api.common import Call, JobPath, Sha256, Strict, answer, answers, needs
from scanledger.api.submit import Handling
from scanledger.ledger.keys import Lost
from scanledger.ledger.retrieval import retrieve
from scanledger.ledger.sight import find_job, require_scope
from scanledger.processors.bundling import Binder, Bundle, between_separators, bundle_id, excerpt_of
from scanledger.processors.sandbox import StepFailed
from scanledger.producers.admission import Offer
from scanledger.producers.spool import Spool, refused, spool_outages
from scanledger.projections.status import status_of
from scanledger.schemas.artifacts import Kind
from scanledger.schemas.denial import Denied
from scanledger.schemas.events import Excerpt
from scanledger.schemas.fold.state import Job
from scanledger.schemas.reasons import Reason, Refusal
from scanledger.schemas.results import Pages
from scanledger.schemas.scopes import Scope
from scanledger.schemas.views import Status

router = APIRouter(tags=["bundles"])

_BATCH = 32  # bundles to one opening of the source, which takes time by its pages
_AT_ONCE = 4
_IN_MEMORY = 1024 * 1024

Bundler = Annotated[Call, needs(Scope.SUBMIT, body=True)]
Range = Annotated[tuple[int, int], Field(description="The first and last page, counted from 1.")]


class Piece(Strict):
    job: Sha256
    pages: Range | None = None


class Merge(Handling):
    """The profile and policy default to those of the first source."""

    pieces: Annotated[list[Piece], Field(min_length=1, max_length=100)]


class Split(Handling):
    ranges: Annotated[list[Range], Field(max_length=1000)] = []
    separator: Annotated[str | None, Field(max_length=200, description="The text of a barcode.")] = None


@router.post("/v1/bundles", status_code=202, responses=answers(Status, 202))
async def merge(wanted: Merge, call: Bundler) -> Response:
    """Repeating it is a look-up."""
    jobs = [(await find_job(call.plane, call.caller, piece.job)).job for piece in wanted.pieces]
    if len({job.tenant for job in jobs}) > 1:
        raise Denied(422, "invalid-request", "The sources belong to different tenants.", field="pieces")
    pages = [Pages(*piece.pages) if piece.pages else None for piece in wanted.pieces]
    (made,) = await _made(call, jobs, [tuple(map(excerpt_of, jobs, pages))], wanted)
    return answer(made, 202)


@router.post("/v1/jobs/{job}/split", status_code=202, responses=answers(list[Status], 202))
async def split(job: JobPath, wanted: Split, call: Bundler) -> Response:
    """By page ranges, or at the pages that bear a separator barcode. Repeating it is a look-up."""
    _, found = await find_job(call.plane, call.caller, job)
    if bool(wanted.ranges) == bool(wanted.separator):
        raise Denied(422, "invalid-request", "Give either ranges or a separator.", field="ranges")
    whole, ranges = excerpt_of(found, None).pages, [Pages(*pages) for pages in wanted.ranges]
    if wanted.separator:
        _, chunks = await retrieve(call.plane, call.caller, found, Kind.EVIDENCE, 0, evaluation=False)
        ranges = between_separators(await asyncio.to_thread(b"".join, chunks), wanted.separator)
        if ranges == [whole]:
            raise Denied(422, "no-separator", "No page bears that barcode.", field="separator")
    return answer(await _made(call, [found], [(excerpt_of(found, pages),) for pages in ranges], wanted), 202)


async def _made(
    call: Call, jobs: list[Job], recipes: list[tuple[Excerpt, ...]], terms: Handling
) -> list[Status]:
    require_scope(call.caller, Scope.RETRIEVE)
    first, limits = jobs[0], call.settings.limits
    if any(sum(e.pages.last - e.pages.first + 1 for e in excerpts) > limits.pages for excerpts in recipes):
        raise refused(413, Reason.TOO_MANY_PAGES, f"The bundle would have over {limits.pages} pages.")
    offers = [_offer(call, first, excerpts, terms) for excerpts in recipes]
    distinct = {offer.document: offer for offer in offers}
    known = {name: status for name, offer in distinct.items() if (status := await _earlier(call, offer))}
    size = min(sum({job.id: job.admission.source.size for job in jobs}.values()), limits.most_bytes)
    async with AsyncExitStack() as stack:
        binder = Binder(call.workshop, jobs, call.caller.principal, stack)
        try:
            while batch := [offer for name, offer in distinct.items() if name not in known][:_BATCH]:
                known |= {status.document: status for status in await _batch(call, binder, batch, size)}
        except (Lost, Refusal, StepFailed) as error:
            raise Denied(409, "not-bound", f"The pages could not be bound: {error}.") from None
    return [known[offer.document] for offer in offers]


def _offer(call: Call, first: Job, excerpts: tuple[Excerpt, ...], terms: Handling) -> Offer:
    profile, policy = terms.profile or first.admission.profile, terms.policy or first.retention.name
    return Offer(
        first.tenant,
        bundle_id(excerpts, f"{profile}/{policy}"),
        1,
        profile=profile,
        policy=policy,
        bulk=terms.bulk,
        made_from=excerpts,
        profiles=call.caller.profiles,
    )


async def _earlier(call: Call, offer: Offer) -> Status | None:
    document = await call.admission.screen(offer)
    earlier = document.revision(1)
    return (
        status_of(document, earlier) if earlier and earlier.admission.made_from == offer.made_from else None
    )


async def _batch(call: Call, binder: Binder, offers: list[Offer], size: int) -> list[Status]:
    """Of as many as one step binds. They count as one upload, so that they cannot crowd each other out."""
    first, capacity, at_once = offers[0], call.admission.capacity, asyncio.Semaphore(_AT_ONCE)

    async def admitted(offer: Offer, bundle: Bundle) -> Status:
        async with at_once:
            if offer is not first:
                await capacity.require(offer.tenant, bulk=offer.bulk)
                await binder.register(offer.document, offer.made_from)
            return await _admitted(call, offer, bundle)

    await capacity.require(first.tenant, bulk=first.bulk)  # before anything is registered
    with capacity.upload(first.tenant, size):
        async with binder.bound({offer.document: offer.made_from for offer in offers}) as bundles:
            admissions = [asyncio.create_task(one) for one in map(admitted, offers, bundles)]
            await asyncio.gather(*admissions, return_exceptions=True)  # none may outlast the files
    return [admission.result() for admission in admissions]


async def _admitted(call: Call, offer: Offer, bundle: Bundle) -> Status:
    folder = call.plane.site.spool
    with (
        closing(Spool(folder, call.settings.limits)) as spool,
        SpooledTemporaryFile(_IN_MEMORY, dir=str(folder)) as ocr,
    ):
        await asyncio.to_thread(spool.fill, bundle.pdf)
        with spool_outages():
            await asyncio.to_thread(ocr.writelines, bundle.ocr)
        _, document, job = await call.admission.admit(offer, spool, {}, call.caller.principal, ocr)
    return status_of(document, job)
