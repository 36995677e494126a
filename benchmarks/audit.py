"""Rebuild, seal, export and verify on a made-up log in real Kafka, against a loop that only reads it.

CPU time and memory leave the services out.
"""

import multiprocessing
import os
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from itertools import islice
from zipfile import ZipFile

import psutil
from confluent_kafka import Producer

from benchmarks.audit_log import Log
from benchmarks.figures import row, table, timed
from benchmarks.inputs import Given
from benchmarks.local import empty_home
from benchmarks.usage import cpu_here, memory_samples
from scanledger import stack
from scanledger.ledger.audit.export import Limit, export
from scanledger.ledger.audit.notes import PublicKey
from scanledger.ledger.audit.sealer import Sealer
from scanledger.ledger.audit.signing import KeyFiles
from scanledger.ledger.audit.verify import verify
from scanledger.ledger.journal import key_of
from scanledger.ledger.plane import Site
from scanledger.ledger.store import Store
from scanledger.log.admin import Admin, plane_topics
from scanledger.log.config import producer_config
from scanledger.log.reader import Place, Reader
from scanledger.projections.rebuild import rebuild
from scanledger.projections.session import session
from scanledger.schemas import codec
from scanledger.schemas.events import Event
from scanledger.schemas.fold.records import stream_of
from scanledger.schemas.identity import partition_of

Phase = Callable[[Site, int], None]


def generate(site: Site, events: int) -> None:
    Admin(site.kafka).create(plane_topics(site.topics, site.partitions, 1))
    producer = Producer(producer_config(site.kafka) | {"linger.ms": 200, "delivery.timeout.ms": 120_000})
    for count, event in enumerate(islice(Log(site.region), events), 1):
        partition = partition_of(stream_of(event), site.partitions)
        producer.produce(site.topics.events, codec.encode(event), key_of(event), partition)
        if count % 20_000 == 0:
            producer.flush()
    producer.flush()


def bare(site: Site, events: int) -> None:
    with closing(Reader(site.kafka)) as reader:
        reader.start_at({Place(site.topics.events, partition): 0 for partition in range(site.partitions)})
        while events:
            messages = reader.read(5000, 30)
            assert messages, "Kafka has fewer records than were sent"
            for message in messages:
                codec.decode(message.value() or b"", Event)
            events -= len(messages)


def rebuilding(site: Site, events: int) -> None:
    assert sum(at.records for at in rebuild(site.database, site.kafka, site.partitions)) == events


def sealing(site: Site, _: int) -> None:
    KeyFiles(site.master_key).create(site.region)
    Store(site.s3).make_bucket(site.buckets.inbox)
    with session(site.database) as current, closing(Reader(site.kafka)) as reader:
        sealer = Sealer(current, site, reader)
        while sealer.step():
            pass


def exporting(site: Site, _: int) -> None:
    with tempfile.TemporaryFile() as file:
        file.writelines(export(site, Limit()))
        ZipFile(file).extractall(site.spool / "export")


def verifying(site: Site, events: int) -> None:
    result = verify(site.spool / "export", PublicKey.parse(KeyFiles(site.master_key).public.read_text()))
    assert result.ok and result.records == events, result


PHASES: dict[str, Phase] = {
    "Consume and decode": bare,
    "Rebuild of the read models": rebuilding,
    "Seal": sealing,
    "Export": exporting,
    "Verify": verifying,
}


def _timed(phase: Phase, site: Site, events: int) -> tuple[float, float]:
    before = cpu_here()
    return timed(phase, site, events), cpu_here() - before


def measured(phase: Phase, site: Site, events: int) -> tuple[float, float, int]:
    """In a fresh process: seconds, CPU seconds, and the peak resident bytes of it and its children."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        with memory_samples(psutil.Process(pool.submit(os.getpid).result())) as samples:
            seconds, cpu = pool.submit(_timed, phase, site, events).result()
        return seconds, cpu, max(samples)


def run(given: Given) -> None:
    events, times = given.size(1_000_000, 5000), []
    with empty_home() as local:
        stack.start(local.folder)
        generate(site := local.home.site(), events)
        table(f"On {events:,} events", "Events/s", "Of the first", "CPU µs an event", "Peak MB")
        for name, phase in PHASES.items():
            seconds, cpu, peak = measured(phase, site, events)
            times.append(seconds)
            row(name, events / seconds, times[0] / seconds, cpu / events * 1e6, peak / 1e6)
