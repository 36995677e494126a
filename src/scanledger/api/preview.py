"""A look at one page of a file, which stores nothing and appends nothing."""

import asyncio
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from scanledger.api.common import Call, ForTenant, Name, needs
from scanledger.ledger.sight import tenant_for
from scanledger.processors.glance import context_for, glance
from scanledger.processors.sandbox import StepFailed
from scanledger.processors.steps import File
from scanledger.producers.admission import tenant_here
from scanledger.producers.spool import refused, spool_outages
from scanledger.schemas.control import Definable
from scanledger.schemas.denial import Denied
from scanledger.schemas.profile import Profile
from scanledger.schemas.reasons import Reason, Refusal
from scanledger.schemas.scopes import Scope
from scanledger.schemas.validator import VALIDATOR

router = APIRouter(tags=["preview"])

MEGABYTES = 20
SECONDS = 20
"""For the upload and the drawing together."""
_FILE = {"schema": {"type": "string", "format": "binary"}}
_under_way: set[Request] = set()


class Wanted(ForTenant):
    page: Annotated[int, Field(ge=1, le=1_000_000)] = 1
    profile: Name | None = None


@router.post(
    "/v1/preview",
    response_class=Response,
    responses={200: {"content": {"image/png": _FILE}}},
    openapi_extra={"requestBody": {"required": True, "content": {"application/octet-stream": _FILE}}},
)
async def preview(
    request: Request,
    wanted: Annotated[Wanted, Query()],
    call: Annotated[Call, needs(Scope.SUBMIT, body=True)],
) -> Response:
    """The page as a PNG, with the file's length in `Page-Count`. 429: too many are being drawn."""
    context = context_for(await _profile(call, wanted), call.settings.limits)
    if len(_under_way) >= call.settings.work.cores:
        raise Denied(429, "busy", "Too many previews are under way.", retry_after=1)
    spool = call.plane.site.spool
    with _turn(request), spool_outages(), _refusals(), tempfile.TemporaryFile(dir=spool) as source:
        async with asyncio.timeout(SECONDS):
            await _receive(request, source, min(MEGABYTES, call.settings.limits.megabytes))
            png, pages = await glance(call.workshop.sandbox, context, spool, source, wanted.page)
    return Response(
        png, media_type="image/png", headers={"Page-Count": str(pages), "Cache-Control": "no-store"}
    )


async def _profile(call: Call, wanted: Wanted) -> Profile:
    await tenant_here(call.plane, tenant_for(call.caller, wanted.tenant))
    control, allowed = await call.plane.reads.control(), call.caller.profiles
    name = wanted.profile or next(iter(allowed), call.settings.default_profile)
    version = len(control.versions(Definable.PROFILE, name))
    if not version or (allowed and name not in allowed):
        raise Denied(422, "unknown-profile", "There is no such profile.", field="profile")
    return control.profile(name, version)


@contextmanager
def _turn(request: Request) -> Iterator[None]:
    _under_way.add(request)
    try:
        yield
    finally:
        _under_way.remove(request)


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        cause = refusal.detail and f"{refusal.detail[0].upper()}{refusal.detail[1:]}."
        raise refused(
            415 if refusal.reason is Reason.NOT_A_DOCUMENT else 422, refusal.reason, cause
        ) from None
    except StepFailed as failure:
        raise Denied(422, failure.reason, f"The page cannot be drawn: {failure}.") from None
    except TimeoutError:
        raise Denied(
            422, Reason.TIMED_OUT, f"A preview has {SECONDS} seconds. Submit the file instead."
        ) from None


async def _receive(request: Request, file: File, megabytes: int) -> None:
    _check_size(int(request.headers.get("content-length", 0)), megabytes)
    async for chunk in request.stream():
        _check_size(file.tell() + len(chunk), megabytes)
        file.write(chunk)
    if not file.tell():
        raise Refusal(Reason.EMPTY)


def _check_size(size: int, megabytes: int) -> None:
    if size > megabytes * 1_000_000:
        raise Denied(413, Reason.TOO_LARGE, f"A preview takes at most {megabytes} MB.", validator=VALIDATOR)
