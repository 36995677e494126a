"""What every route shares: the wired parts, the caller, the parameter types and the JSON answers."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Annotated, Any

import msgspec
from fastapi import Depends, Path, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel, ConfigDict, StringConstraints

from scanledger.ledger import access, sight
from scanledger.ledger.oidc import Issuer
from scanledger.ledger.plane import Plane
from scanledger.processors.workshop import Workshop
from scanledger.producers.admission import Admission
from scanledger.schemas import identity
from scanledger.schemas.control import Granted
from scanledger.schemas.denial import Denied
from scanledger.schemas.scopes import Scope
from scanledger.schemas.views import Problem
from scanledger.settings import Settings

Name = Annotated[str, StringConstraints(pattern=f"^{identity.NAME_PATTERN}$")]
Code = Annotated[str, StringConstraints(pattern=f"^{identity.DOCUMENT_PATTERN}$")]
"""A document id, hold name or reason. These stay on the log for good, so none is free text."""
Sha256 = Annotated[str, StringConstraints(pattern=f"^{identity.SHA256_PATTERN}$")]
JobPath = Annotated[Sha256, Path()]
CodePath = Annotated[Code, Path()]

COMPONENTS: dict[str, Any] = {}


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


_bearer = HTTPBearer(auto_error=False)


def needs(*scopes: Scope, body: bool = False) -> Any:
    """A route's dependency: a caller with any of these scopes."""

    async def call(
        request: Request, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
    ) -> Call:
        parts: Parts = request.app.state.parts
        if bearer is None:
            raise Denied(401, "unauthenticated", "Send a token as `Authorization: Bearer ...`.")
        caller = await access.authenticate(parts.plane, bearer.credentials, parts.issuer)
        sight.require_scope(caller, *scopes or Scope)
        if not body and (
            request.headers.get("content-length", "0") != "0" or "transfer-encoding" in request.headers
        ):
            raise Denied(
                422, "invalid-request", "This route takes no body. Send its parameters in the query."
            )
        return Call(**vars(parts), caller=caller)

    dependency: Callable[..., Awaitable[Call]] = call
    return Depends(dependency)


def answer(value: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    media_type = "application/problem+json" if isinstance(value, Problem) else "application/json"
    return Response(msgspec.json.encode(value), status, headers, media_type)


def _described(kind: Any, media_type: str, description: str) -> dict[str, Any]:
    (schema,), components = msgspec.json.schema_components([kind], ref_template="#/components/schemas/{name}")
    COMPONENTS.update(components)
    return {"description": description, "content": {media_type: {"schema": schema}}}


def answers(kind: Any, *statuses: int) -> dict[int | str, dict[str, Any]]:
    """A route's responses, for the OpenAPI document."""
    return {status: _described(kind, "application/json", "Done.") for status in statuses or [200]}


PROBLEMS: dict[int | str, dict[str, Any]] = {
    "4XX": _described(Problem, "application/problem+json", "Refused. `reason` is a stable code."),
    "5XX": _described(
        Problem, "application/problem+json", "Unknown. Repeat the request after `Retry-After`."
    ),
}
