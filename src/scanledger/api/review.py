"""A reviewer's decisions."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from scanledger.api.common import Call, Code, JobPath, Sha256, Strict, answer, answers, needs
from scanledger.ledger.requests import Requests
from scanledger.ledger.sight import find_job
from scanledger.projections.reads import Found
from scanledger.projections.status import status_of
from scanledger.schemas import events
from scanledger.schemas.control import Definable
from scanledger.schemas.scopes import Scope
from scanledger.schemas.views import Status

router = APIRouter(tags=["review"])

Reviewer = Annotated[Call, needs(Scope.REVIEW)]


class Why(Strict):
    reason: Code


class Release(Why):
    output_sha256: Sha256
    waive: list[Code]


@router.post("/v1/jobs/{job}/release", responses=answers(Status))
async def release(job: JobPath, query: Annotated[Release, Query()], call: Reviewer) -> Response:
    """Promotes that exact output, waiving each check that it failed."""
    found = await find_job(call.plane, call.caller, job)
    return await _decided(call, found, query, events.Released(query.output_sha256, tuple(query.waive)))


@router.post("/v1/jobs/{job}/retry", responses=answers(Status))
async def retry(job: JobPath, why: Annotated[Why, Query()], call: Reviewer) -> Response:
    """Starts again, with the newest version of the job's profile."""
    found = await find_job(call.plane, call.caller, job)
    versions = (await call.plane.reads.control()).versions(Definable.PROFILE, found.job.admission.profile)
    return await _decided(call, found, why, events.Retried(len(versions)))


@router.post("/v1/jobs/{job}/reject", responses=answers(Status))
async def reject(job: JobPath, why: Annotated[Why, Query()], call: Reviewer) -> Response:
    return await _decided(call, await find_job(call.plane, call.caller, job), why, events.Rejected())


async def _decided(call: Call, found: Found, why: Why, fact: events.Fact) -> Response:
    after = await Requests(call.plane, call.caller.principal, why.reason).review(*found, fact)
    return answer(status_of(after, after.jobs[found.job.id]))
