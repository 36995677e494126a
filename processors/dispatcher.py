"""Sends whatever is due and not done. Retries, lost messages, expired leases and timers are all just that."""

import threading
import time
from datetime import timedelta

from confluent_kafka import Producer

from scanledger.ledger.journal import now
from scanledger.ledger.plane import Site
from scanledger.log.admin import Admin
from scanledger.log.config import producer_config
from scanledger.processors.slots import Slots
from scanledger.projections.backlog import due_work
from scanledger.projections.session import Session
from scanledger.schemas import codec
from scanledger.schemas.topics import Stage
from scanledger.services import Outage

_TICK = 1
_RECOUNT_SECONDS = 60


def dispatch(session: Session, site: Site, patience: timedelta, stop: threading.Event) -> None:
    """`patience` is how long a task may go unclaimed before it is sent again."""
    admin = Admin(site.kafka)
    counts = _slot_counts(admin, site)
    stages = {stage: Slots(count, patience) for stage, count in counts.items()}
    # A lost task is sent again, so neither order nor a second replica is worth waiting for.
    producer = Producer(producer_config(site.kafka) | {"enable.idempotence": False, "acks": 1})
    session.listen()
    counted = time.monotonic()
    while not stop.is_set():
        busy = {sent.task.job for slots in stages.values() for sent in slots.busy.values()}
        moment = now()
        backlog = due_work(session, moment, 2 * max(counts.values()), busy)
        for stage, slots in stages.items():
            for slot, task in slots.fill([work for work in backlog if work.stage is stage], moment):
                producer.produce(site.topics.named(stage), codec.encode(task), task.job, slot)
        producer.poll(0)
        session.wait_for_change(_TICK)
        if time.monotonic() - counted > _RECOUNT_SECONDS:
            if _slot_counts(admin, site) != counts:
                return
            counted = time.monotonic()


def _slot_counts(admin: Admin, site: Site) -> dict[Stage, int]:
    found = admin.partitions()
    counts = {stage: found.get(site.topics.named(stage), 0) for stage in Stage}
    if not all(counts.values()):
        raise Outage("Kafka does not list the work topics.")
    return counts
