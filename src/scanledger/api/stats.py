"""How long each stage takes, and how far behind it is."""

import asyncio
from datetime import timedelta
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import Field

from scanledger.api.common import Call, ForTenant, Time, answer, answers, needs
from scanledger.ledger.access import find_tenant
from scanledger.ledger.journal import now
from scanledger.ledger.sight import tenant_for
from scanledger.projections.stats import stats_of
from scanledger.schemas.denial import Denied, invalid
from scanledger.schemas.operations import Stats
from scanledger.schemas.scopes import Scope

router = APIRouter(tags=["operations"])

_USUAL, _SHORTEST, _LONGEST = timedelta(hours=1), timedelta(seconds=1), timedelta(days=31)
_one_at_a_time = asyncio.Lock()
"""A long period is slow to read, and must not take the connections that uploads need."""


class Period(ForTenant):
    since: Annotated[
        Time | timedelta,
        Field(description="A time, or how long ago, as in `PT15M` or `P7D`. At most 31 days."),
    ] = _USUAL
    buckets: Annotated[int, Field(ge=1, le=500, description="Points in each series of lag.")] = 60
    bulk: Annotated[bool, Field(description="The bulk lane, in place of the standard one.")] = False


@router.get("/v1/stats", responses=answers(Stats))
async def stats(
    period: Annotated[Period, Query()],
    call: Annotated[Call, needs(Scope.OBSERVE, Scope.AUDIT, Scope.REVIEW, Scope.ADMIN)],
) -> Response:
    """Of the token's tenant. An operator who names none gets the whole plane."""
    if call.caller.profiles:
        raise Denied(403, "forbidden", "These figures cover profiles that this token does not.")
    tenant = tenant_for(call.caller, period.tenant) if period.tenant else call.caller.tenant
    if tenant:
        await find_tenant(call.plane, tenant)
    until = now()
    length = period.since if isinstance(period.since, timedelta) else until - period.since
    if not _SHORTEST <= length <= _LONGEST:
        raise invalid("since", "give between a second and 31 days ago.")
    async with _one_at_a_time:
        found = await stats_of(
            call.plane.reads, until - length, until, tenant, bulk=period.bulk, buckets=period.buckets
        )
    return answer(found)
