"""The log's notices. A place among them is an ordinal for each partition, which rebuilds keep."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from scanledger.projections.reads import Reads
from scanledger.projections.session import Session
from scanledger.schemas.fold.notices import Notice

Placed = tuple[int, int, Notice]
_decode = msgspec.msgpack.Decoder(Notice).decode


def notices_after(session: Session, done: Mapping[int, int], most: int) -> list[Placed]:
    return _placed(session.run("notices", **_parameters(done, most)))


def tenant_notices(session: Session, tenant: str, done: Mapping[int, int], most: int) -> list[Placed]:
    return _placed(session.run("notices_of_tenant", tenant=tenant, **_parameters(done, most)))


async def read_feed(reads: Reads, tenant: str, done: Mapping[int, int], most: int) -> list[Placed]:
    return _placed(await reads.rows("notices_of_tenant", tenant=tenant, **_parameters(done, most)))


def _parameters(done: Mapping[int, int], most: int) -> dict[str, Any]:
    return {"partitions": list(done), "ordinals": list(done.values()), "most": most}


def _placed(rows: Iterable[Any]) -> list[Placed]:
    return [(partition, ordinal, _decode(notice)) for partition, ordinal, notice in rows]
