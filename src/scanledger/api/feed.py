"""The promotions feed, for subscribers that have no Kafka client."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import Field

from scanledger.api.common import Call, ForTenant, answer, answers, needs
from scanledger.ledger.sight import tenant_for
from scanledger.projections.feed import read_feed
from scanledger.schemas.denial import Denied, not_found
from scanledger.schemas.feed import Feed, FeedEntry
from scanledger.schemas.scopes import Scope

router = APIRouter(tags=["observe"])


class Paging(ForTenant):
    after: Annotated[
        str | None, Field(pattern=r"^[0-9]{1,18}(\.[0-9]{1,18})*$", description="Left out: from the first.")
    ] = None
    limit: Annotated[int, Field(ge=1, le=1000, description="The most entries on a page.")] = 200
    wait: Annotated[float, Field(ge=0, le=60, description="Seconds to wait at the end of the feed.")] = 0


@router.get("/v1/promotions", responses=answers(Feed))
async def promotions(
    paging: Annotated[Paging, Query()],
    call: Annotated[Call, needs(Scope.OBSERVE, Scope.RETRIEVE, Scope.AUDIT)],
) -> Response:
    """The records of `promoted.<tenant>`: each once, and in order for each document."""
    tenant = tenant_for(call.caller, paging.tenant)
    if tenant not in (await call.plane.reads.control()).tenants:
        raise not_found("tenant")
    done = _place(paging.after, call.plane.site.partitions)

    async def news() -> Feed | None:
        page = await _page(call, tenant, done, paging.limit)
        return page if page.entries or page.more else None

    return answer(await call.plane.reads.until(tenant, news, paging.wait) or Feed((), _cursor(done), False))


async def _page(call: Call, tenant: str, done: dict[int, int], limit: int) -> Feed:
    """Moves `done` on, also past what the caller is not shown."""
    notices, profiles = await read_feed(call.plane.reads, tenant, done, limit), call.caller.profiles
    entries = []
    for partition, ordinal, notice in notices:
        done[partition] = ordinal
        if (promotion := notice.promotion) and (not profiles or promotion.profile.split("@")[0] in profiles):
            entries.append(FeedEntry(_cursor(done), promotion))
    return Feed(tuple(entries), _cursor(done), len(notices) == limit)


def _cursor(done: dict[int, int]) -> str:
    return ".".join(str(ordinal + 1) for ordinal in done.values())


def _place(cursor: str | None, partitions: int) -> dict[int, int]:
    counts = cursor.split(".") if cursor else ["0"] * partitions
    if len(counts) != partitions:
        raise Denied(422, "invalid-request", "after: This cursor is not from this feed.", field="after")
    return {partition: int(count) - 1 for partition, count in enumerate(counts)}
