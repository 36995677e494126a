"""Searching a tenant's archive."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import Field, ValidationError

from scanledger.api.common import Call, ForTenant, Sha256, answer, answers, needs
from scanledger.ledger.search import find
from scanledger.ledger.sight import tenant_for
from scanledger.schemas.denial import Denied
from scanledger.schemas.search import LONGEST_QUERY, MOST_HITS, READERS, USUAL_HITS, Hits

router = APIRouter(tags=["search"])

_READERS = sorted({scope for scopes in READERS.values() for scope in scopes})
_LONGEST_BODY = 8192


class Question(ForTenant):
    q: Annotated[str, Field(max_length=LONGEST_QUERY, description="A hit has all of these words.")]
    limit: Annotated[int, Field(ge=1, le=MOST_HITS)] = USUAL_HITS
    after: Sha256 | None = None


_BODY = {"required": True, "content": {"application/json": {"schema": Question.model_json_schema()}}}


@router.get("/v1/search", responses=answers(Hits))
async def search(question: Annotated[Question, Query()], call: Annotated[Call, needs(*_READERS)]) -> Response:
    """Each snippet is a read of its document, and is on the log. The query never is."""
    await call.plane.journal.require_open(waits=False)
    tenant = tenant_for(call.caller, question.tenant)
    hits = await find(call.plane, call.caller, tenant, question.q, question.limit, question.after)
    return answer(hits, headers={"Cache-Control": "no-store"})


@router.post("/v1/search", responses=answers(Hits), openapi_extra={"requestBody": _BODY})
async def search_privately(request: Request, call: Annotated[Call, needs(*_READERS, body=True)]) -> Response:
    """The same, with the query kept out of the address, and so out of proxies' logs."""
    # Read here, since FastAPI would take a body of any size before it looks at the token.
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > _LONGEST_BODY:
            raise Denied(413, "invalid-request", f"A search is at most {_LONGEST_BODY} bytes of JSON.")
    try:
        question = Question.model_validate_json(body)
    except ValidationError as error:
        raise RequestValidationError([e | {"loc": ("body", *e["loc"])} for e in error.errors()]) from None
    return await search(question, call)
