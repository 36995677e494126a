"""Whether this process lives and is ready, and how far the log's followers are behind."""

from datetime import datetime
from functools import cached_property
from typing import Annotated, NamedTuple

from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]
from fastapi import APIRouter, Request, Response

from scanledger.api.common import Call, Parts, answer, answers, needs
from scanledger.ledger.access import require_operator
from scanledger.ledger.audit.seals import last_seal, place_of
from scanledger.ledger.plane import Plane, Site
from scanledger.log.config import TIMEOUT, client_config
from scanledger.log.lag import Lags
from scanledger.log.reader import kafka_outages
from scanledger.projections.projector import Position
from scanledger.schemas.fold.records import CONTROL_PARTITION, read_record
from scanledger.schemas.scopes import Scope
from scanledger.schemas.views import Health

router = APIRouter(tags=["operations"])


@router.get("/healthz", responses=answers(str))
async def alive() -> Response:
    """200 while the process answers, whatever the state of the services. It needs no token."""
    return answer("alive")


@router.get("/ready", responses=answers(str))
async def ready(request: Request) -> Response:
    """200 once the read models can be reached. It needs no token."""
    parts: Parts = request.app.state.parts
    await parts.plane.reads.positions()
    return answer("ready")


@router.get("/v1/health", responses=answers(Health))
async def health(call: Annotated[Call, needs(Scope.ADMIN)]) -> Response:
    require_operator(call.caller, "see its health")
    halted = {at.partition: at.halted for at in await call.plane.reads.positions() if at.halted}
    skipped = {place: found.count for place, found in (await call.plane.reads.control()).skipped.items()}
    return answer(Health(call.settings.region, halted, skipped))


class Marks(NamedTuple):
    """What only Kafka knows."""

    ends: dict[int, int]
    sealed: dict[int, int]
    submissions: dict[str, int]


class Behind(NamedTuple):
    unprojected: int
    unsealed: int
    unsealed_since: datetime | None


class Gauger:
    def __init__(self, site: Site) -> None:
        self._site, self._lags = site, Lags(site.kafka, site.topics)

    @cached_property
    def _admin(self) -> AdminClient:
        return AdminClient(client_config(self._site.kafka))

    def marks(self, tenants: list[str]) -> Marks:
        """Blocks."""
        ends, (seal, _) = self._ends(), last_seal(self._site)
        sealed = {partition: head.size for partition, head in seal.claim.heads.items()} if seal else {}
        return Marks(ends, sealed, self._lags.waiting(tenants))

    def _ends(self) -> dict[int, int]:
        site = self._site
        places = {p: TopicPartition(*place_of(site, p)) for p in range(CONTROL_PARTITION, site.partitions)}
        latest = OffsetSpec.latest()  # type: ignore[no-untyped-call]
        with kafka_outages():
            found = self._admin.list_offsets(dict.fromkeys(places.values(), latest), request_timeout=TIMEOUT)
            return {partition: found[place].result().offset for partition, place in places.items()}


async def behind(plane: Plane, marks: Marks, positions: list[Position]) -> Behind:
    unsealed = {at.partition: max(0, at.records - marks.sealed.get(at.partition, 0)) for at in positions}
    firsts = await plane.reads.rows(
        "records_at", partitions=list(unsealed), ordinals=[marks.sealed.get(p, 0) for p in unsealed]
    )
    times = [read_record(record, partition, plane.site.partitions)[1].time for partition, record in firsts]
    return Behind(
        sum(max(0, marks.ends[at.partition] - at.next_offset) for at in positions),
        sum(unsealed.values()),
        min(times, default=None),
    )
