"""Tells tenants what happened, exactly once: the records and the position commit in one Kafka transaction."""

import threading
from contextlib import closing

import msgspec
from confluent_kafka import Producer

from scanledger.ledger.plane import Site
from scanledger.log.config import TIMEOUT, producer_config
from scanledger.log.reader import Place, Reader, kafka_outages
from scanledger.projections.outbox import notices_after
from scanledger.projections.session import Session
from scanledger.schemas import codec
from scanledger.schemas.fold.notices import Notice
from scanledger.services import Outage

_BATCH = 200
_LINGER = 0.2
_PATIENCE = 20


def publish(session: Session, site: Site, stop: threading.Event) -> None:
    """Any failure ends the call, so that the next starts with a new producer and the stored position."""
    transactional = {"transactional.id": site.topics.named("publisher"), "transaction.timeout.ms": 30_000}
    producer = Producer(producer_config(site.kafka) | transactional | {"linger.ms": 5})
    with kafka_outages():
        producer.init_transactions(TIMEOUT)  # fences any earlier publisher, and settles its last transaction
    done = dict.fromkeys(range(site.partitions), -1) | _position(session, site)
    session.listen()
    while not stop.is_set():
        notices = notices_after(session, done, _BATCH)
        if notices:
            done |= {partition: ordinal for partition, ordinal, _ in notices}
            _commit(producer, site, [notice for _, _, notice in notices], done)
        if len(notices) < _BATCH:
            stop.wait(_LINGER)  # a transaction costs several writes to disk, so let notices gather
            session.wait_for_change(2)


def _commit(producer: Producer, site: Site, notices: list[Notice], done: dict[int, int]) -> None:
    topics = site.topics
    with kafka_outages():
        producer.begin_transaction()
        for notice in notices:
            outcome = notice.outcome
            if notice.promotion:
                producer.produce(
                    topics.promoted(outcome.tenant), codec.encode(notice.promotion), outcome.document
                )
            producer.produce(topics.outcomes(outcome.tenant), codec.encode(outcome), outcome.document)
        producer.produce(topics.published, msgspec.json.encode(done), "position", 0)
        producer.commit_transaction(TIMEOUT)


def _position(session: Session, site: Site) -> dict[int, int]:
    """The last committed one. It is not a consumer offset, since brokers expire those."""
    place, reach = Place(site.topics.published, 0), 16
    with closing(Reader(site.kafka)) as reader:
        first, end = reader.bounds(place)
        while True:
            start = max(first, end - reach)
            if found := _last_value(session, reader, place, start, end):
                return msgspec.json.decode(found, type=dict[int, int])
            if start == first:
                return {}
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
