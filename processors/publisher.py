"""Tells tenants what happened, exactly once: the records and the position commit in one Kafka transaction."""

import logging
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing

import msgspec
from confluent_kafka import Producer

from scanledger.ledger.plane import Site
from scanledger.log.config import TIMEOUT, producer_config
from scanledger.log.framing import Framing
from scanledger.log.lookout import Lookout, Sighting
from scanledger.log.reader import Place, Reader, kafka_outages
from scanledger.projections.audit import control_of
from scanledger.projections.feed import Placed, notices_after, tenant_notices
from scanledger.projections.session import Session
from scanledger.schemas.messages import Outcome, Promotion
from scanledger.services import Outage, SetupError

log = logging.getLogger(__name__)

_BATCH = 200
_LINGER = 0.2
_PATIENCE = 20
_ROUND_SECONDS = 30
_HEARTBEAT = 2

Told = Outcome | Promotion


class Position(msgspec.Struct):
    """For each partition of the log, the ordinal of the last record that was told."""

    done: dict[int, int]
    behind: dict[str, dict[int, int]] = {}
    """Topics that could not be written, and so have a place of their own until they have caught up."""


def publish(session: Session, site: Site, stop: threading.Event) -> None:
    """Any failure ends the call, so that the next starts with a new producer and the stored position."""
    session.listen()
    producer = _fencing_producer(site)
    at = _starting_position(session, site, stop)
    if at is None:
        return
    publisher, next_round = _Publisher(session, site, producer, at), 0.0
    while not stop.is_set():
        if time.monotonic() >= next_round:
            publisher.make_round()
            next_round = time.monotonic() + _ROUND_SECONDS
        if not publisher.step() | publisher.catch_up():
            stop.wait(_LINGER)  # a transaction costs several writes to disk, so let notices gather
            session.wait_for_change(_HEARTBEAT)


def _starting_position(session: Session, site: Site, stop: threading.Event) -> Position | None:
    """Waits while it is not safe to tell anything. None: ask again, unless stopped."""
    # A restored log may still have a job that was erased since.
    while control_of(session).closed:
        if stop.wait(_LINGER):
            return None
        session.wait_for_change(_HEARTBEAT)
    if stored := _position(session, site):
        return stored
    if not (written := _written_topics(session, site)):
        return Position(dict.fromkeys(range(site.partitions), -1))
    log.critical(
        "Nothing is published: %s has lost the publisher's position, so records would be doubled. "
        "Delete these topics and run `scanledger setup`, and they are filled again with the same ids: %s",
        site.topics.published,
        ", ".join(written),
    )
    for _ in range(_ROUND_SECONDS // _HEARTBEAT):
        stop.wait(_HEARTBEAT)
        session.run("heartbeat")
    return None


def _written_topics(session: Session, site: Site) -> list[str]:
    kinds = (site.topics.promoted, site.topics.outcomes)
    seen = Lookout(site.kafka).look(kind(tenant) for tenant in control_of(session).tenants for kind in kinds)
    return sorted(topic for topic, sighting in seen.items() if sighting is Sighting.PRESENT)


class _Publisher:
    def __init__(self, session: Session, site: Site, producer: Producer, at: Position) -> None:
        self._session, self._topics = session, site.topics
        self._framing, self._lookout = Framing(site.schema_registry), Lookout(site.kafka)
        self._start = dict.fromkeys(range(site.partitions), -1)
        self._complained: set[str] = set()
        self._producer, self._at = producer, at
        if at.done == self._start:
            self._commit([])  # so that no record, not even an aborted one, ever lies there without a position

    def make_round(self) -> None:
        """Looks at the topics of quiet tenants too, and repeats the complaints that still stand."""
        self._complained.clear()
        self._writable(map(self._topics.promoted, control_of(self._session).tenants))

    def step(self) -> bool:
        """Whether more is waiting."""
        notices = notices_after(self._session, self._at.done, _BATCH)
        if notices:
            records = list(self._records(notices))
            self._writable({topic for topic, _ in records})
            self._at.done |= _places(notices)
            self._commit((topic, record) for topic, record in records if topic not in self._at.behind)
        return len(notices) >= _BATCH

    def catch_up(self) -> bool:
        """Whether any topic came closer."""
        topics = self._writable(list(self._at.behind)) if self._at.behind and self._is_projected() else []
        for topic in topics:
            self._catch_up(topic)
        return bool(topics)

    def _catch_up(self, topic: str) -> None:
        place, done = self._at.behind[topic], self._at.done
        owed = {partition: ordinal for partition, ordinal in place.items() if ordinal < done[partition]}
        found = tenant_notices(self._session, _tenant_of(topic), owed, _BATCH)
        place |= {partition: min(ordinal, done[partition]) for partition, ordinal in _places(found).items()}
        if len(found) < _BATCH:
            del self._at.behind[topic]
        due = [
            (partition, ordinal, notice) for partition, ordinal, notice in found if ordinal <= done[partition]
        ]
        self._commit(record for record in self._records(due) if record[0] == topic)

    def _is_projected(self) -> bool:
        """After PostgreSQL fails over, the outbox may for a moment end before what was told."""
        counts = {partition: records for partition, _, records, _ in self._session.run("positions")}
        return all(ordinal < counts[partition] for partition, ordinal in self._at.done.items())

    def _writable(self, topics: Iterable[str]) -> list[str]:
        """Sets the others behind, and also a `promoted` topic that is empty, to be filled from the start."""
        before, writable = dict(self._at.behind), []
        for topic, sighting in self._lookout.look(topics).items():
            promoted = topic == self._topics.promoted(_tenant_of(topic))
            if fault := self._fault(topic, sighting, Promotion if promoted else Outcome):
                self._at.behind.setdefault(topic, dict(self._at.done))
                self._complain(topic, fault)
            else:
                writable.append(topic)
            if promoted and sighting is Sighting.EMPTY:
                self._at.behind[topic] = dict(self._start)
        if self._at.behind != before:
            self._commit([])  # now, since even an aborted record would hide that a topic was empty
        return writable

    def _fault(self, topic: str, sighting: Sighting, record: type[Told]) -> str | None:
        if sighting is Sighting.MISSING:
            return "It is missing, or barred to the product. Run `scanledger setup`."
        try:
            self._framing.prepare(topic, record)
        except SetupError as error:
            return str(error)
        return None

    def _complain(self, topic: str, fault: str) -> None:
        if topic not in self._complained:
            self._complained.add(topic)
            log.error("Records for %s are held back. %s", topic, fault)

    def _records(self, notices: list[Placed]) -> Iterator[tuple[str, Told]]:
        for _, _, notice in notices:
            if notice.promotion:
                yield self._topics.promoted(notice.outcome.tenant), notice.promotion
            yield self._topics.outcomes(notice.outcome.tenant), notice.outcome

    def _commit(self, records: Iterable[tuple[str, Told]]) -> None:
        # Encoded first: a transaction that is left open holds every subscriber back.
        encoded = [(topic, self._framing.encode(topic, record), record.document) for topic, record in records]
        with kafka_outages():
            self._producer.begin_transaction()
            for topic, value, key in encoded:
                self._producer.produce(topic, value, key)
            self._producer.produce(self._topics.published, msgspec.json.encode(self._at), "position", 0)
            self._producer.commit_transaction(TIMEOUT)
        self._session.run("heartbeat")


def _places(notices: list[Placed]) -> Mapping[int, int]:
    return {partition: ordinal for partition, ordinal, _ in notices}


def _tenant_of(topic: str) -> str:
    return topic.rpartition(".")[2]


def _fencing_producer(site: Site) -> Producer:
    transactional = {"transactional.id": site.topics.named("publisher"), "transaction.timeout.ms": 30_000}
    producer = Producer(producer_config(site.kafka) | transactional | {"linger.ms": 5})
    with kafka_outages():
        producer.init_transactions(TIMEOUT)  # fences any earlier publisher, and settles its last transaction
    return producer


def _position(session: Session, site: Site) -> Position | None:
    """The last committed one. It is not a consumer offset, since brokers expire those."""
    place, reach = Place(site.topics.published, 0), 16
    with closing(Reader(site.kafka)) as reader:
        first, end = reader.bounds(place)
        while True:
            start = max(first, end - reach)
            if found := _last_value(session, reader, place, start, end):
                return msgspec.json.decode(found, type=Position)
            if start == first:
                return None
            reach *= 8


def _last_value(session: Session, reader: Reader, place: Place, start: int, end: int) -> bytes | None:
    last = None
    reader.start_at({place: start})
    for _ in range(int(_PATIENCE / 0.05)):
        if max(start, reader.position(place)) >= end:
            return last
        for message in reader.read(1000, 0.05):
            last = message.value()
        session.run("heartbeat")
    raise Outage("The publisher's position cannot be read.")
