"""The judged records of the log, as the audit trail reads them."""

from collections.abc import Collection, Iterator, Sequence
from itertools import starmap

from scanledger.projections.batch import decode_control
from scanledger.projections.database import QUERIES
from scanledger.projections.projector import Position
from scanledger.projections.session import Session
from scanledger.schemas.audit import Entry
from scanledger.schemas.fold.plane import Control
from scanledger.schemas.fold.records import CONTROL

_PAGE = 2000


def control_of(session: Session) -> Control:
    row = session.run("state", stream=CONTROL).fetchone()
    return decode_control(row[0]) if row else Control()


def sizes_of(session: Session) -> dict[int, int]:
    return {at.partition: at.records for at in starmap(Position, session.run("positions"))}


def entries(session: Session, partition: int, start: int, end: int) -> Iterator[Entry]:
    cursor = session.connection.cursor(binary=True)
    for first in range(start, end, _PAGE):
        page = {"partition": partition, "start": first, "end": min(end, first + _PAGE)}
        yield from starmap(Entry, cursor.execute(QUERIES["trail"], page).fetchall())


def entries_of_tenant(
    session: Session, partition: int, end: int, tenant: str, profiles: Sequence[str]
) -> Iterator[Entry]:
    wanted = {"partition": partition, "end": end, "tenant": tenant, "profiles": list(profiles)}
    with session.connection.cursor("trail", binary=True, withhold=True) as cursor:
        cursor.itersize = _PAGE
        yield from starmap(Entry, cursor.execute(QUERIES["trail_of_tenant"], wanted))


def entries_of_document(session: Session, stream: str) -> list[Entry]:
    return list(starmap(Entry, session.run("trail_of_document", stream=stream)))


def records_before(session: Session, streams: Collection[str], end: int) -> Iterator[bytes]:
    with session.connection.cursor("earlier", binary=True, withhold=True) as cursor:
        cursor.itersize = _PAGE
        for (record,) in cursor.execute(QUERIES["records_before"], {"streams": list(streams), "end": end}):
            yield record
