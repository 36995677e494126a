"""The notices that the log implies, in the log's order."""

from collections.abc import Mapping

import msgspec

from scanledger.projections.session import Session
from scanledger.schemas.fold.notices import Notice

_decode = msgspec.msgpack.Decoder(Notice).decode


def notices_after(session: Session, done: Mapping[int, int], most: int) -> list[tuple[int, int, Notice]]:
    """Each with its partition and ordinal, which are the same after every rebuild."""
    rows = session.run("notices", partitions=list(done), ordinals=list(done.values()), most=most)
    return [(partition, ordinal, _decode(notice)) for partition, ordinal, notice in rows]
