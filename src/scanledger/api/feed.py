"""The promotions feed, for subscribers that have no Kafka client."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import Field

from scanledger.api.common import Call, ForTenant, answer, answers, needs
from scanledger.ledger.access import find_tenant
from scanledger.ledger.sight import tenant_for
from scanledger.projections.feed import read_feed
from scanledger.schemas.denial import invalid
from scanledger.schemas.feed import Feed, FeedEntry
from scanledger.schemas.fold.plane import Control
from scanledger.schemas.scopes import Scope

router = APIRouter(tags=["observe"])

_CURSOR = r"^([0-9a-f]{16}-)?[0-9]{1,18}(\.[0-9]{1,18})*$"


class Paging(ForTenant):
    after: Annotated[str | None, Field(pattern=_CURSOR, description="Left out: from the first.")] = None
    limit: Annotated[int, Field(ge=1, le=1000, description="The most entries on a page.")] = 200
    wait: Annotated[float, Field(ge=0, le=60, description="Seconds to wait at the end of the feed.")] = 0


@router.get("/v1/promotions", responses=answers(Feed))
async def promotions(
    paging: Annotated[Paging, Query()],
    call: Annotated[Call, needs(Scope.OBSERVE, Scope.RETRIEVE, Scope.AUDIT)],
) -> Response:
    """The records of `promoted.<tenant>`: each once, and in order for each document."""
    tenant, reads = tenant_for(call.caller, paging.tenant), call.plane.reads
    await find_tenant(call.plane, tenant)
    place = _Place(_origin(await reads.control()), paging.after, call.plane.site.partitions)

    async def news() -> Feed | None:
        now = await reads.control()
        if now.closed or _origin(now) != place.origin:
            return None
        page = await _page(call, tenant, place, paging.limit)
        return page if page.entries or page.more else None

    return answer(await reads.until(tenant, news, paging.wait) or Feed((), place.cursor, False))


def _origin(control: Control) -> str:
    """Empty for a log that was never restored."""
    return control.restored.origin.rpartition("/")[2] if control.restored else ""


class _Place:
    """A restore uses ordinals again, so a cursor of another origin starts from the first record."""

    def __init__(self, origin: str, cursor: str | None, partitions: int) -> None:
        named, _, listed = (cursor or "").rpartition("-")
        counts = listed.split(".") if cursor and named == origin else ["0"] * partitions
        if len(counts) != partitions:
            raise invalid("after", "This cursor is not from this feed.")
        self.origin = origin
        self.done = {partition: int(count) - 1 for partition, count in enumerate(counts)}

    @property
    def cursor(self) -> str:
        counts = ".".join(str(ordinal + 1) for ordinal in self.done.values())
        return f"{self.origin}-{counts}" if self.origin else counts


async def _page(call: Call, tenant: str, place: _Place, limit: int) -> Feed:
    """Moves `place` on, also past what the caller is not shown."""
    notices, profiles = await read_feed(call.plane.reads, tenant, place.done, limit), call.caller.profiles
    entries = []
    for partition, ordinal, notice in notices:
        place.done[partition] = ordinal
        if (promotion := notice.promotion) and (not profiles or promotion.profile.split("@")[0] in profiles):
            entries.append(FeedEntry(place.cursor, promotion))
    return Feed(tuple(entries), place.cursor, len(notices) == limit)
