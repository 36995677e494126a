"""The records of the `checkpoints` topic."""

import time
from collections.abc import Iterator
from contextlib import closing, suppress

import msgspec
from confluent_kafka import Message

from scanledger.ledger.audit.checkpoints import Checkpoint
from scanledger.ledger.plane import Site
from scanledger.log.reader import Place, Reader
from scanledger.projections import projector
from scanledger.schemas.audit import Signed
from scanledger.schemas.base import MALFORMED_JSON, Value
from scanledger.services import Outage

_PATIENCE = 30
_SAMPLE = 1000


class Tip(Value, frozen=True):
    """What it takes to go on with a partition's tree."""

    frontier: tuple[bytes, ...] = ()
    next_offset: int = 0
    last_record: bytes = b""
    """Its SHA-256."""


class Seal(Signed, frozen=True):
    offset: int
    """Where its sealer meant it to land. Anywhere else another sealer came first, and it is void."""
    tips: dict[int, Tip]

    @property
    def signed(self) -> Signed:
        return Signed(self.checkpoint, self.handovers)

    @property
    def claim(self) -> Checkpoint:
        return Checkpoint.parse(self.checkpoint)


def place_of(site: Site, partition: int) -> Place:
    return projector.place_of(site.topics, partition)


def read_range(reader: Reader, place: Place, start: int, end: int) -> Iterator[Message]:
    if start < end:
        reader.start_at({place: start})
    deadline = time.monotonic() + _PATIENCE
    while start < end:
        for message in reader.read(1000, 0.2):
            start, deadline = (message.offset() or 0) + 1, time.monotonic() + _PATIENCE
            if start <= end:
                yield message
        if time.monotonic() > deadline:
            raise Outage(f"Kafka stopped sending {place.topic}.")


def read_at(reader: Reader, offsets: dict[Place, int]) -> Iterator[tuple[Place, bytes]]:
    """One record of each place."""
    reader.start_at(offsets)
    unread, deadline = set(offsets), time.monotonic() + _PATIENCE
    while unread:
        for message in reader.read(1000, 0.2):
            if (place := Place(message.topic() or "", message.partition() or 0)) in unread:
                unread.remove(place)
                yield place, message.value() or b""
        if time.monotonic() > deadline:
            raise Outage("Kafka stopped sending the log.")


def _seals(messages: Iterator[Message]) -> Iterator[Seal]:
    for message in messages:
        with suppress(*MALFORMED_JSON):
            seal = msgspec.json.decode(message.value() or b"", type=Seal)
            if seal.offset == message.offset():
                yield seal


def last_seal(site: Site) -> tuple[Seal | None, int]:
    """With the offset at which the next must land."""
    place, reach = Place(site.topics.checkpoints, 0), 4
    with closing(Reader(site.kafka)) as reader:
        first, end = reader.bounds(place)
        while True:
            start = max(first, end - reach)
            found = list(_seals(read_range(reader, place, start, end)))
            if found or start == first:
                return found[-1] if found else None, end
            reach *= 8


def earlier_checkpoints(site: Site, seal: Seal) -> list[str]:
    """Evenly spread, and at most a thousand. They narrow down where a log was rewritten."""
    place = Place(site.topics.checkpoints, 0)
    with closing(Reader(site.kafka)) as reader:
        messages = read_range(reader, place, reader.bounds(place)[0], seal.offset)
        step = seal.offset // _SAMPLE + 1
        return [s.checkpoint for s in _seals(m for m in messages if (m.offset() or 0) % step == 0)]


def seal_covering(site: Site, sizes: dict[int, int], patience: float) -> Seal:
    """Waits for the sealer to reach these sizes. When patience ends, the last seal has to do."""
    deadline = time.monotonic() + patience
    while True:
        seal, _ = last_seal(site)
        late = time.monotonic() >= deadline
        if seal and (late or not unsealed(seal, sizes)):
            return seal
        if late:
            raise Outage("Nothing has been sealed yet. Is `scanledger worker seal` running?")
        time.sleep(0.3)


def unsealed(seal: Seal, sizes: dict[int, int]) -> int:
    heads = seal.claim.heads
    return sum(max(0, size - heads[partition].size) for partition, size in sizes.items())
