"""A reviewer's decisions, on one job or on all that are in review for one reason."""

import asyncio
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from msgspec.structs import replace
from pydantic import Field

from scanledger.api.common import (
    AT_ONCE,
    Call,
    Code,
    ForTenant,
    JobPath,
    Sha256,
    Strict,
    answer,
    answers,
    needs,
)
from scanledger.ledger import review
from scanledger.ledger.requests import Requests
from scanledger.ledger.sight import find_job, tenant_for
from scanledger.projections.reads import Found, JobFilter
from scanledger.projections.status import status_of
from scanledger.schemas.denial import Denied
from scanledger.schemas.fold.state import Document, State
from scanledger.schemas.scopes import Scope
from scanledger.schemas.views import Answer, Answers, Status

router = APIRouter(tags=["review"])

Reviewer = Annotated[Call, needs(Scope.REVIEW)]
Action = Literal["release", "retry", "reject"]


class Why(Strict):
    reason: Code


class Release(Why):
    output_sha256: Sha256
    waive: Annotated[list[Code], Field(max_length=100)]


class Bulk(Why, ForTenant):
    because: Annotated[Code, Field(description="The reason for which the jobs are in review.")]
    dry_run: bool = False


@router.post("/v1/jobs/{job}/release", responses=answers(Status))
async def release(job: JobPath, query: Annotated[Release, Query()], call: Reviewer) -> Response:
    """Promotes that exact output, waiving each check that it failed."""
    found = await find_job(call.plane, call.caller, job)
    return _status(
        job, await review.release(_requests(call, query), *found, query.output_sha256, tuple(query.waive))
    )


@router.post("/v1/jobs/{job}/retry", responses=answers(Status))
async def retry(job: JobPath, why: Annotated[Why, Query()], call: Reviewer) -> Response:
    """Starts again, with the newest version of the job's profile."""
    return _status(
        job, await review.retry(_requests(call, why), *await find_job(call.plane, call.caller, job))
    )


@router.post("/v1/jobs/{job}/reject", responses=answers(Status))
async def reject(job: JobPath, why: Annotated[Why, Query()], call: Reviewer) -> Response:
    return _status(
        job, await review.reject(_requests(call, why), *await find_job(call.plane, call.caller, job))
    )


@router.post("/v1/reviews/{action}", responses=answers(Answers))
async def in_bulk(
    action: Action, bulk: Bulk, call: Annotated[Call, needs(Scope.REVIEW, body=True)]
) -> Response:
    """A release in bulk waives only the check named by `because`, so a job that failed others too stays."""
    requests = Requests(call.plane, call.caller.principal, bulk.reason, bulk.dry_run)
    wanted = JobFilter(tenant_for(call.caller, bulk.tenant), call.caller.profiles, State.REVIEW, bulk.because)
    decided: list[Answer] = []
    while page := await call.plane.reads.jobs(replace(wanted, limit=AT_ONCE)):
        decided += await asyncio.gather(*(_one_of_many(requests, action, one, bulk.because) for one in page))
        wanted = replace(wanted, after=page[-1].job.id)
    return answer(Answers(bulk.dry_run, tuple(decided)))


async def _one_of_many(requests: Requests, action: Action, found: Found, because: str) -> Answer:
    try:
        if action == "release":
            after = await review.release(requests, *found, found.job.output_sha256 or "", (because,))
        else:
            after = await (review.retry if action == "retry" else review.reject)(requests, *found)
    except Denied as denied:
        return Answer(found.job.id, problem=denied.problem)
    return Answer(found.job.id, (status_of(after, after.jobs[found.job.id]),))


def _requests(call: Call, why: Why) -> Requests:
    return Requests(call.plane, call.caller.principal, why.reason)


def _status(job: str, document: Document) -> Response:
    return answer(status_of(document, document.jobs[job]))
