"""A private second set of read models, built from Kafka to the very positions of the live ones."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

import msgspec
from confluent_kafka import Message
from psycopg import sql

from scanledger.log.reader import Place, Reader
from scanledger.projections.batch import COLUMN_TYPES, decode_control, decode_document
from scanledger.projections.database import Database
from scanledger.projections.projector import Position, Projector
from scanledger.projections.rebuild import catch_up
from scanledger.projections.session import Session, session
from scanledger.schemas.fold.records import CONTROL
from scanledger.schemas.topics import Topics
from scanledger.services import Kafka

_UNMATCHED = """
    SELECT * FROM ((TABLE {live} EXCEPT ALL TABLE {twin})
         UNION ALL (TABLE {twin} EXCEPT ALL TABLE {live})) odd
    ORDER BY odd LIMIT 1
"""
_UNLIKE_STATES = """
    SELECT stream, live.state, twin.state FROM {live} live FULL JOIN {twin} twin USING (stream)
    WHERE live.state IS DISTINCT FROM twin.state
"""


class _Bounded(Reader):
    """Sees each partition only up to its end."""

    def __init__(self, kafka: Kafka) -> None:
        super().__init__(kafka)
        self.ends: dict[Place, int] = {}

    def bounds(self, place: Place) -> tuple[int, int]:
        first, end = super().bounds(place)
        return first, min(end, self.ends[place])

    def read(self, most: int, timeout: float) -> list[Message]:
        found = super().read(most, timeout)
        return [m for m in found if (m.offset() or 0) < self.ends[Place(m.topic() or "", m.partition() or 0)]]


class Twin:
    def __init__(self, current: Session, kafka: Kafka, partitions: int) -> None:
        self.session = current
        """Its queries read the twin."""
        self.live = [
            Position(*row) for row in current.connection.execute(self._query("TABLE {live}", "positions"))
        ]
        current.run("tables")
        current.run("add_positions", partitions=partitions)
        with closing(_Bounded(kafka)) as reader:
            projector = Projector(current, reader, Topics(current.database.region), announce=False)
            offsets = {at.partition: at.next_offset for at in self.live}
            reader.ends = {projector.place(p): offsets.get(p, 0) for p in projector.positions}
            catch_up(projector, reader, lambda *_: None)
        self.positions = projector.positions
        current.run("indexes")

    def differences(self) -> Iterator[tuple[str, str]]:
        """Each live table that is not what the log implies, with the key of its first such row."""
        for table in ("positions", *COLUMN_TYPES, "counters"):
            if key := self._unlike_state() if table == "states" else self._unmatched(table):
                yield table, key

    def _unmatched(self, table: str) -> str | None:
        cursor = self.session.connection.execute(self._query(_UNMATCHED, table))
        columns = zip(cursor.description or (), (cursor.fetchone() or ())[:2], strict=False)
        return ", ".join(f"{column.name} {value}" for column, value in columns)

    def _unlike_state(self) -> str | None:
        # Equal states can differ as bytes, since a set has no order.
        with self.session.connection.cursor("states", binary=True) as cursor:
            for stream, live, twin in cursor.execute(self._query(_UNLIKE_STATES, "states")):
                if not (live and twin and _same(stream, live, twin)):
                    return f"stream {stream}"
        return None

    def _query(self, text: str, table: str) -> sql.Composed:
        live, twin = (sql.Identifier(schema, table) for schema in (self.session.database.schema, "pg_temp"))
        return sql.SQL(text).format(live=live, twin=twin)


def _same(stream: str, live: bytes, twin: bytes) -> bool:
    decode = decode_control if stream == CONTROL else decode_document
    try:
        return decode(live) == decode(twin)
    except msgspec.DecodeError:
        return False


@contextmanager
def twin_of(database: Database, kafka: Kafka, partitions: int) -> Iterator[Twin]:
    """Work goes on meanwhile: the live tables are seen as they stood at the start."""
    with session(database, "pg_temp") as current, current.connection.transaction(force_rollback=True):
        current.run("hold_still")
        yield Twin(current, kafka, partitions)
