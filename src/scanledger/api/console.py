"""The console's files, and what a token may do in it."""

from typing import Annotated

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from scanledger.api.common import Call, JobPath, answer, answers, needs
from scanledger.api.observe import Observer
from scanledger.console.assets import HEADERS, assets
from scanledger.console.offers import Me, readable
from scanledger.ledger.sight import find_job, sees
from scanledger.schemas.control import Definable
from scanledger.schemas.denial import not_found

router = APIRouter(tags=["console"])


@router.get("/v1/me", responses=answers(Me))
async def me(call: Annotated[Call, needs()]) -> Response:
    """Who the token stands for, and what it can choose from."""
    caller, control = call.caller, await call.plane.reads.control()
    found = Me(
        principal=caller.principal,
        tenant=caller.tenant,
        scopes=caller.scopes,
        region=call.settings.region,
        tenants=sorted(name for name in control.tenants if sees(caller, name)),
        profiles=list(caller.profiles) or control.names(Definable.PROFILE),
        every_profile=not caller.profiles,
        policies=control.names(Definable.POLICY),
        megabytes=call.settings.limits.megabytes,
    )
    return answer(found)


@router.get("/v1/jobs/{job}/artifacts", responses=answers(list[str]))
async def artifacts(job: JobPath, call: Observer) -> Response:
    """The kinds that this token can retrieve now. Asking is no read, so it is not on the log."""
    return answer(readable((await find_job(call.plane, call.caller, job)).job, call.caller))


@router.get("/", include_in_schema=False)
@router.get("/console", include_in_schema=False)
async def entrance() -> Response:
    # Relative, so that it also holds behind a proxy that adds a prefix.
    return RedirectResponse("console/")


@router.get("/console/{path:path}", include_in_schema=False)
async def asset(path: str, request: Request) -> Response:
    found = assets().get(path)
    if found is None:
        raise not_found("file in the console")
    headers = HEADERS | {"ETag": found.etag}
    if request.headers.get("if-none-match") == found.etag:
        return Response(status_code=304, headers=headers)
    return Response(found.content, headers=headers, media_type=found.media_type)
