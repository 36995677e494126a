"""What every route shares: the wired parts, the caller, the parameter types and the JSON answers."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated, Any

import msgspec
from fastapi import Depends, Path, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints

from scanledger.ledger import access, sight
from scanledger.ledger.oidc import Issuer
from scanledger.ledger.plane import Plane
from scanledger.processors.workshop import Workshop
from scanledger.producers.admission import Admission
from scanledger.schemas import identity
from scanledger.schemas.control import Granted
from scanledger.schemas.denial import Denied, invalid
from scanledger.schemas.scopes import Scope
from scanledger.schemas.views import Problem
from scanledger.settings import Settings

Name = Annotated[str, StringConstraints(pattern=f"^{identity.NAME_PATTERN}$")]
Code = Annotated[str, StringConstraints(pattern=f"^{identity.DOCUMENT_PATTERN}$")]
"""A document id, hold name or reason. These stay on the log for good, so none is free text."""
Sha256 = Annotated[str, StringConstraints(pattern=f"^{identity.SHA256_PATTERN}$")]
JobPath = Annotated[Sha256, Path()]
CodePath = Annotated[Code, Path()]


def _with_a_day(text: object) -> object:
    """Pydantic would take `20200131` for seconds since 1970, and retention may count from it."""
    if isinstance(text, str) and not re.match(r"\d{4}-\d\d-\d\d", text):
        raise ValueError("write it as 2030-01-31 or 2030-01-31T09:00Z")
    return text


Time = Annotated[
    datetime,
    BeforeValidator(_with_a_day),
    AfterValidator(lambda time: time if time.tzinfo else time.replace(tzinfo=UTC)),
    Field(description="ISO 8601. A day alone is its first moment. Without a zone, UTC."),
]

COMPONENTS: dict[str, Any] = {}
AT_ONCE = 16
"""How many items of a list are acted on together."""


class Strict(BaseModel):
    """A misspelt parameter, such as a dry run's, must never be taken for an absent one."""

    model_config = ConfigDict(extra="forbid")


class ForTenant(Strict):
    tenant: Name | None = None


@dataclass(frozen=True)
class Parts:
    settings: Settings
    plane: Plane
    admission: Admission
    workshop: Workshop
    issuer: Issuer | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class Call(Parts):
    caller: Granted


async def authenticated(
    request: Request,
    bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
) -> Call:
    parts: Parts = request.app.state.parts
    if bearer is None:
        raise Denied(401, "unauthenticated", "Send a token as `Authorization: Bearer ...`.")
    return Call(
        **vars(parts), caller=await access.authenticate(parts.plane, bearer.credentials, parts.issuer)
    )


def needs(*scopes: Scope, body: bool = False) -> Any:
    """A route's dependency: a caller with any of these scopes."""

    async def allowed(request: Request, call: Annotated[Call, Depends(authenticated)]) -> Call:
        sight.require_scope(call.caller, *scopes or Scope)
        _refuse_the_unread(request, body=body)
        return call

    return Depends(allowed)


def _refuse_the_unread(request: Request, *, body: bool) -> None:
    """FastAPI passes over a query or body that a route does not declare, and that could be a dry run's."""
    headers = request.headers
    if not body and (headers.get("content-length", "0") != "0" or "transfer-encoding" in headers):
        raise Denied(422, "invalid-request", "This route takes no body. Send its parameters in the query.")
    if request.query_params and not request.scope["route"].dependant.query_params:
        raise invalid(next(iter(request.query_params)), "This route takes no parameters in the query.")


def answer(value: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    media_type = "application/problem+json" if isinstance(value, Problem) else "application/json"
    return Response(msgspec.json.encode(value), status, headers, media_type)


def _described(kind: Any, media_type: str, description: str) -> dict[str, Any]:
    (schema,), components = msgspec.json.schema_components([kind], ref_template="#/components/schemas/{name}")
    COMPONENTS.update(components)
    return {"description": description, "content": {media_type: {"schema": schema}}}


def answers(kind: Any, *statuses: int, also: str | None = None) -> dict[int | str, dict[str, Any]]:
    """A route's responses, for the OpenAPI document. `also` is a media type that it offers beside JSON."""
    done = _described(kind, "application/json", "Done.")
    if also:
        done["content"][also] = {}
    return dict.fromkeys(statuses or [200], done)


PROBLEMS: dict[int | str, dict[str, Any]] = {
    "4XX": _described(Problem, "application/problem+json", "Refused. `reason` is a stable code."),
    "5XX": _described(
        Problem, "application/problem+json", "Unknown. Repeat the request after `Retry-After`."
    ),
}
