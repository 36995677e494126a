"""Times rebuild and verify on a made-up log in real Kafka, against a bare consume-and-decode loop.

python -m benchmarks.audit --events 1000000
"""

import argparse
import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, wait
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from zipfile import ZipFile

import psutil
from confluent_kafka import Producer

from benchmarks.audit_log import Log
from scanledger import stack
from scanledger.home import Home
from scanledger.ledger.audit.export import Limit, export
from scanledger.ledger.audit.live import verify_live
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
from scanledger.settings import Settings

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
    result = verify(site.spool / "export", _key(site))
    assert result.ok and result.records == events, result


def verifying_live(site: Site, events: int) -> None:
    result = verify_live(site, _key(site))
    assert result.ok and result.records == events, result


def _key(site: Site) -> PublicKey:
    return PublicKey.parse(KeyFiles(site.master_key).public.read_text())


PHASES: dict[str, Phase] = {
    "bare": bare,
    "rebuild": rebuilding,
    "seal": sealing,
    "export": exporting,
    "verify": verifying,
    "verify-live": verifying_live,
}
TARGETS = {"rebuild": "20,000", "verify": "50,000"}


def _timed(phase: Phase, site: Site, events: int) -> tuple[float, float]:
    before, start = sum(os.times()[:4]), time.perf_counter()
    phase(site, events)
    return time.perf_counter() - start, sum(os.times()[:4]) - before


def _resident(process: psutil.Process) -> int:
    with suppress(psutil.NoSuchProcess):
        return sum(one.memory_info().rss for one in (process, *process.children(recursive=True)))
    return 0


def measured(phase: Phase, site: Site, events: int) -> tuple[float, float, int]:
    """In a fresh process: seconds, CPU seconds, and the peak resident bytes of it and its children."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        process, peak = psutil.Process(pool.submit(os.getpid).result()), 0
        running = pool.submit(_timed, phase, site, events)
        while wait([running], 0.2).not_done:
            peak = max(peak, _resident(process))
        return *running.result(), max(peak, _resident(process))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--until", choices=PHASES, default="verify", help="the last phase to run")
    arguments = parser.parse_args()
    events, names = arguments.events, list(PHASES)
    with tempfile.TemporaryDirectory(prefix="scanledger-benchmark-") as folder:
        home = Home(Path(folder), Settings())
        try:
            stack.start(home.path)
            generate(site := home.site(), events)
            print(
                f"{events:,} events on {site.partitions} partitions. CPU and memory leave the services out."
            )
            print(f"{'':12}{'events/s':>10}{'target':>8}{'of bare':>9}{'CPU µs/event':>14}{'peak MB':>9}")
            times = {}
            for name in names[: names.index(arguments.until) + 1]:
                times[name], cpu, peak = measured(PHASES[name], site, events)
                print(
                    f"{name:12}{events / times[name]:10,.0f}{TARGETS.get(name, ''):>8}"
                    f"{times['bare'] / times[name]:9.2f}{cpu / events * 1e6:14.1f}{peak / 1e6:9.0f}",
                    flush=True,
                )
        finally:
            stack.stop(home.path)


if __name__ == "__main__":
    main()
