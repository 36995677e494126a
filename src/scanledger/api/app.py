"""The application, and how each kind of failure is answered."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from scanledger.api import (
    admin,
    audit,
    bundles,
    console,
    contract,
    custody,
    feed,
    health,
    metrics,
    observe,
    preview,
    retrieve,
    review,
    search,
    stats,
    submit,
)
from scanledger.api.common import COMPONENTS, PROBLEMS, answer
from scanledger.schemas.denial import Denied, invalid
from scanledger.services import Outage, SetupError

_ROUTES = (
    submit,
    observe,
    retrieve,
    search,
    preview,
    bundles,
    review,
    custody,
    feed,
    contract,
    audit,
    stats,
    metrics,
    health,
    admin,
    console,
)
_LONGEST_BODY = 1_000_000
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


def _denied(error: Exception) -> Denied:
    match error:
        case Denied():
            return error
        case Outage() | SetupError():
            return Denied(503, "outage", f"{error} Repeat the request: it may or may not have taken effect.")
        case RequestValidationError():
            return _invalid(error)
        case HTTPException(status_code=404):
            return Denied(404, "invalid-request", "There is no such route, and no id can hold a slash.")
        case HTTPException():
            return Denied(error.status_code, "invalid-request", f"{error.detail}.")
        case ClientDisconnect():
            return Denied(400, "truncated", "The upload was cut off.")
    return Denied(500, "internal-error", "Something went wrong on the server. Its log has the place.")


def _invalid(error: RequestValidationError) -> Denied:
    first = error.errors()[0]
    if first["type"] == "json_invalid":
        return invalid("body", f"It is not JSON: {first['ctx']['error']} at character {first['loc'][1]}.")
    if isinstance(error.body, bytes):
        return invalid("body", "Send it with `Content-Type: application/json`.")
    return invalid(str(first["loc"][:2][-1]), f"{first['msg'].removeprefix('Value error, ')}.")


async def _problem(_: Request, error: Exception) -> Response:
    problem = _denied(error).problem
    if problem.retry_after:
        return answer(problem, problem.status, {"Retry-After": str(problem.retry_after)})
    return answer(
        problem, problem.status, dict(getattr(error, "headers", None) or _HEADERS.get(problem.status, {}))
    )


def _bounded(app: ASGIApp) -> ASGIApp:
    """FastAPI reads a JSON body whole before it asks who sent it. Files stream, within their own limits."""

    async def bounded(scope: Scope, receive: Receive, send: Send) -> None:
        left = _LONGEST_BODY

        async def counted() -> Message:
            nonlocal left
            message = await receive()
            left -= len(message.get("body", b""))
            if left < 0 and getattr(scope.get("route"), "body_field", None):
                raise HTTPException(413, "A JSON body is at most 1 MB")
            return message

        await app(scope, counted, send)

    return bounded


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        document = super().openapi()
        document["components"]["schemas"] |= COMPONENTS
        return document


def create_app() -> FastAPI:
    failures = (
        Denied,
        Outage,
        SetupError,
        RequestValidationError,
        HTTPException,
        ClientDisconnect,
        Exception,
    )
    app = _App(
        title="Scanledger",
        version=version("scanledger"),
        docs_url=None,  # both viewers load their scripts from a CDN
        redoc_url=None,
        redirect_slashes=False,  # behind a TLS proxy, that would send a token to http://
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        responses=PROBLEMS,
        middleware=[Middleware(_bounded)],
        exception_handlers=dict.fromkeys(failures, _problem),
    )
    for module in _ROUTES:
        app.include_router(module.router)
    return app
