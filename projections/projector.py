"""Follows the log, and stores each batch's rows and position in one transaction."""

import logging
from itertools import islice
from typing import Any, NamedTuple

from confluent_kafka import Message
from psycopg import sql

from scanledger.log.reader import Place, Reader
from scanledger.projections.batch import COLUMN_TYPES, Batch, Record, decode_control, decode_document
from scanledger.projections.database import EVERYTHING, NOTIFIED_LENGTH
from scanledger.projections.session import Session
from scanledger.schemas.codec import Undecodable
from scanledger.schemas.fold.records import CONTROL, CONTROL_PARTITION, read_record
from scanledger.schemas.topics import Topics

log = logging.getLogger(__name__)

_BATCH = 5000
_CACHED = 2000
_NAMED = 400  # a notification holds 8,000 bytes


class Position(NamedTuple):
    partition: int
    next_offset: int
    records: int
    halted: str | None


def place_of(topics: Topics, partition: int) -> Place:
    return Place(topics.control, 0) if partition == CONTROL_PARTITION else Place(topics.events, partition)


class Overtaken(Exception):
    """Another projector, or a replay, moved the position first."""


class _Unfoldable(Exception):
    """A fault in the rules. It must stop one partition, and not the plane."""


class Projector:
    def __init__(self, session: Session, reader: Reader, topics: Topics, *, announce: bool = True) -> None:
        self._session, self._reader, self._topics, self._announce = session, reader, topics, announce
        self._control = topics.control
        self._cache: dict[str, Any] = {}
        # A halted partition is tried again at each start, since an upgrade may have mended it.
        self.positions = {row[0]: Position(*row)._replace(halted=None) for row in session.run("positions")}
        reader.start_at({self.place(p): position.next_offset for p, position in self.positions.items()})

    def place(self, partition: int) -> Place:
        return place_of(self._topics, partition)

    def step(self, timeout: float) -> int:
        """Projects what has come, and says how many records that was."""
        messages = self._reader.read(_BATCH, timeout)
        try:
            return self._project(messages)
        except _Unfoldable:
            return sum(map(self._project_or_halt, messages))

    def _project_or_halt(self, message: Message) -> int:
        try:
            return self._project([message])
        except _Unfoldable as error:
            position = self.positions[self._partition_of(message)]
            halted = self._halt(
                position, f"the record at offset {message.offset()} cannot be folded ({error})"
            )
            self._advance(positions := self.positions | {halted.partition: halted})
            self.positions = positions
            return 0

    def _project(self, messages: list[Message]) -> int:
        positions, records = self._decoded(messages)
        if positions == self.positions:
            # This also keeps the session alive, and fails if the read models have been dropped.
            stored = {row[0]: row[1] for row in self._session.run("positions")}
            if stored != {at.partition: at.next_offset for at in positions.values()}:
                raise Overtaken
            return 0
        states = self._states({record.stream for record in records})
        try:
            batch = Batch(states, records)
        except Exception as error:
            raise _Unfoldable(type(error).__name__) from None
        with self._session.connection.transaction():
            self._advance(positions)
            self._store(batch)
        self.positions = positions
        self._remember(batch.after)
        return len(records)

    def _decoded(self, messages: list[Message]) -> tuple[dict[int, Position], list[Record]]:
        positions, records = dict(self.positions), []
        for message in messages:
            partition = self._partition_of(message)
            position, offset, raw = positions[partition], message.offset() or 0, message.value() or b""
            if position.halted:
                continue
            try:
                stream, event = read_record(raw, partition, len(positions) - 1)
            except Undecodable as error:
                positions[partition] = self._halt(position, f"the record at offset {offset} is {error}")
                continue
            records.append(Record(partition, position.records, stream, event, raw))
            positions[partition] = Position(partition, offset + 1, position.records + 1, None)
        return positions, records

    def _partition_of(self, message: Message) -> int:
        return CONTROL_PARTITION if message.topic() == self._control else message.partition() or 0

    def _halt(self, position: Position, cause: str) -> Position:
        place = self.place(position.partition)
        log.critical("%s partition %d is halted: %s", *place, cause)
        self._reader.pause(place)
        return position._replace(halted=cause)

    def _states(self, streams: set[str]) -> dict[str, Any]:
        states = {stream: self._cache.pop(stream) for stream in streams & self._cache.keys()}
        if missing := streams - states.keys():
            for stream, state in self._session.run("states", streams=list(missing)):
                states[stream] = decode_control(state) if stream == CONTROL else decode_document(state)
        return states

    def _remember(self, states: dict[str, Any]) -> None:
        self._cache |= states
        for stream in list(islice(self._cache, max(0, len(self._cache) - _CACHED))):
            del self._cache[stream]

    def _advance(self, positions: dict[int, Position]) -> None:
        for partition, position in positions.items():
            if position != (old := self.positions[partition]):
                moved = self._session.run("advance", **position._asdict(), expected=old.next_offset)
                if not moved.rowcount:
                    raise Overtaken

    def _store(self, batch: Batch) -> None:
        if batch.outdated["streams"]:
            self._session.run("forget", **batch.outdated)
        cursor = self._session.connection.cursor()
        for table, rows in batch.rows.items():
            if rows:
                with cursor.copy(
                    sql.SQL("COPY {} FROM STDIN (FORMAT BINARY)").format(sql.Identifier(table))
                ) as copy:
                    copy.set_types(COLUMN_TYPES[table])
                    for row in rows:
                        copy.write_row(row)
        if added := batch.counters.columns():
            self._session.run("add_counters", **added)
        if self._announce:
            names = [*batch.after, *batch.told]
            changed = " ".join(n[:NOTIFIED_LENGTH] for n in names) if len(names) < _NAMED else EVERYTHING
            self._session.run("notify", channel=self._session.database.schema, payload=changed)
