"""Searching a tenant's archive."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import Field

from scanledger.api.common import Call, ForTenant, Sha256, answer, answers, needs
from scanledger.ledger.search import find
from scanledger.ledger.sight import tenant_for
from scanledger.schemas.search import LONGEST_QUERY, MOST_HITS, READERS, USUAL_HITS, Hits

router = APIRouter(tags=["search"])

_READERS = sorted({scope for scopes in READERS.values() for scope in scopes})


class Question(ForTenant):
    q: Annotated[str, Field(max_length=LONGEST_QUERY, description="A hit has all of these words.")]
    limit: Annotated[int, Field(ge=1, le=MOST_HITS)] = USUAL_HITS
    after: Sha256 | None = None


@router.get("/v1/search", responses=answers(Hits))
async def search(question: Annotated[Question, Query()], call: Annotated[Call, needs(*_READERS)]) -> Response:
    """Each snippet is a read of its document, and is on the log. The query never is."""
    await call.plane.journal.require_open(waits=False)
    tenant = tenant_for(call.caller, question.tenant)
    hits = await find(call.plane, call.caller, tenant, question.q, question.limit, question.after)
    return answer(hits, headers={"Cache-Control": "no-store"})


@router.post("/v1/search", responses=answers(Hits))
async def search_privately(
    question: Question, call: Annotated[Call, needs(*_READERS, body=True)]
) -> Response:
    """The same, with the query kept out of the address, and so out of proxies' logs."""
    return await search(question, call)
