"""What each part spends on a document, and where the time goes in a mix of receipts and long bundles.

Each part has a process of its own, so that its CPU time can be told apart. That time includes its polling
while it waits, and its batches are small at this rate, so the figures for a large plane err on the high side.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle, islice
from operator import itemgetter
from typing import NamedTuple

import psycopg

from benchmarks.capacity import ONE_AT_A_TIME, cores_for, first_to_saturate
from benchmarks.figures import SPREAD, figure, row, spread, table, timed
from benchmarks.inputs import Given, born_digital, bundle, scans_in
from benchmarks.local import Local, caught_up, local_stack, settled, submit, until
from benchmarks.timeline import STEPS, spans, trails
from benchmarks.usage import cpu_spent, memory_samples
from scanledger.producers.client import Client
from scanledger.producers.kafka_client import KafkaClient
from scanledger.schemas.events import stored_by

_AGENTS = ("validate", "render", "promote")
_WORKERS = {name: [name] for name in (*ONE_AT_A_TIME, *_AGENTS, "dispose")}
_RECEIPTS_AT_ONCE, _BUNDLES_AT_ONCE = 4, 2
_PAGES_A_DAY = 10_000_000


class Sent(NamedTuple):
    job: str
    upload: float
    whole: float


class Cost(NamedTuple):
    """Of one document."""

    kind: str
    pages: int
    cpu: dict[str, float]
    volume: dict[str, float]


def run(given: Given) -> None:
    pages, scans = given.size(300, 10), scans_in(given.pages)
    files = cycle(scan.read_bytes() for scan in scans_in(given.receipts))
    long, short = bundle(scans, pages), bundle(scans, given.size(30, 5))
    with local_stack(workers=_WORKERS) as local, local.client() as client:
        _send(client, list(islice(files, 2 * _RECEIPTS_AT_ONCE)))
        with memory_samples(*(local.parts()[name] for name in _AGENTS)) as small:
            caught_up(client, [sent.job for sent in _send(client, [short])])
        receipts = _cost(local, client, "receipt", 1, list(islice(files, given.size(80, 8))))
        with memory_samples(*(local.parts()[name] for name in _AGENTS)) as large:
            bundles = _cost(local, client, "bundle", pages, [long])
        _report_costs(receipts, bundles)
        table("Peak memory of the agents and their children", "MB", "Ratio")
        row(f"{given.size(30, 5)} scanned pages", max(small) / 1e6, "")
        row(f"{pages} scanned pages", max(large) / 1e6, max(large) / max(small))
        _mix(local, client, list(islice(files, given.size(100, 8))), [long] * _BUNDLES_AT_ONCE)


def _send(client: Client, sources: Sequence[bytes], at_once: int = _RECEIPTS_AT_ONCE) -> list[Sent]:
    """Each sender waits until its document is archived before it sends the next."""

    def one(source: bytes) -> Sent:
        began = time.perf_counter()
        job = submit(client, source)
        upload = time.perf_counter() - began
        return Sent(job, upload, upload + timed(settled, client, job))

    with ThreadPoolExecutor(at_once) as senders:
        return list(senders.map(one, sources))


def _cost(local: Local, client: Client, kind: str, pages: int, sources: list[bytes]) -> Cost:
    stored = _database_bytes(local)
    with cpu_spent(local.parts()) as cpu:
        jobs = [sent.job for sent in _send(client, sources)]
        caught_up(client, jobs[-1:])
    del cpu["supervisor"]
    volume = _volume(local, client, jobs) | {"KB in PostgreSQL": (_database_bytes(local) - stored) / 1000}
    each = ({name: value / len(jobs) for name, value in whole.items()} for whole in (cpu, volume))
    return Cost(kind, pages, *each)


def _volume(local: Local, client: Client, jobs: list[str]) -> dict[str, float]:
    log = trails(local.home.site())
    facts = [event.fact for job in jobs for event in log[job].events]
    copies = [copy for job in jobs for copy in client.ledger(job).copies]
    return {
        "Events": len(facts),
        "KB on the log": sum(sum(log[job].sizes) for job in jobs) / 1000,
        "KB written to the vault": sum(one.size for fact in facts for one in stored_by(fact)) / 1000,
        "KB kept in the vault": sum(copy.size or 0 for copy in copies if copy.disposition == "present")
        / 1000,
    }


def _database_bytes(local: Local) -> int:
    """Without dead rows, whose room PostgreSQL would use again."""
    with psycopg.connect(local.home.site().database.url, autocommit=True) as connection:
        tables = connection.execute("SELECT relid::regclass::text FROM pg_stat_user_tables").fetchall()
        connection.execute(f"VACUUM FULL {', '.join(name for (name,) in tables)}")
        sizes = connection.execute("SELECT pg_total_relation_size(relid) FROM pg_stat_user_tables")
        return sum(size for (size,) in sizes)


def _report_costs(receipt: Cost, long: Cost) -> None:
    columns = ("A receipt", f"A {long.pages}-page bundle", "A page of it")
    needs = [f"for {_PAGES_A_DAY:,} pages a day as {cost.kind}s" for cost in (receipt, long)]
    table("CPU ms", *columns, *(f"Cores {need}" for need in needs))
    spent = [(part, seconds, long.cpu[part]) for part, seconds in receipt.cpu.items()]
    spent.append(("**All**", sum(receipt.cpu.values()), sum(long.cpu.values())))
    for part, one, whole in sorted(spent, key=itemgetter(1), reverse=True):
        page = whole / long.pages
        row(part, 1000 * one, 1000 * whole, 1000 * page, *(cores_for(s, _PAGES_A_DAY) for s in (one, page)))
    table("Volume", *columns, *(f"Millions {need}" for need in needs))
    for name, one in receipt.volume.items():
        page = long.volume[name] / long.pages
        row(name, one, long.volume[name], page, *(each * _PAGES_A_DAY / 1e6 for each in (one, page)))
    table(
        "Pages sent as", "Busiest part of which only one works", "Its core is good for at least, pages a day"
    )
    for cost in (receipt, long):
        row(f"{cost.kind}s", *first_to_saturate({part: s / cost.pages for part, s in cost.cpu.items()}))


def _mix(local: Local, client: Client, receipts: list[bytes], bundles: list[bytes]) -> None:
    with _subscribed(local) as seen, ThreadPoolExecutor() as pool:
        began = time.perf_counter()
        sending = pool.submit(_send, client, bundles, _BUNDLES_AT_ONCE)
        sent = {"Receipt": _send(client, receipts), "Bundle": sending.result()}
        seconds = time.perf_counter() - began
        until(lambda: all(one.job in seen for kind in sent.values() for one in kind))
    print(
        f"\n{len(receipts)} receipts from {_RECEIPTS_AT_ONCE} senders beside {len(bundles)} bundles at once, "
        f"all of one tenant, took {figure(seconds)} s.\nSteps are counted by task. A task waits from the end "
        "of the step before until its lease, and works from then until its result."
    )
    table("Kind", "Stage", *SPREAD)
    for kind, documents in sent.items():
        for stage, times in _stage_times(local, documents, seen).items():
            row(kind, stage, *spread(times))


def _stage_times(local: Local, documents: list[Sent], seen: dict[str, float]) -> dict[str, list[float]]:
    log, times = trails(local.home.site()), defaultdict[str, list[float]](list)
    for sent in documents:
        times["upload"].append(sent.upload)
        tasks = spans(log[sent.job].events)
        for span in (span for span in tasks if span.step in STEPS):
            times[f"{span.step}, waiting"].append(span.leased - span.due)
            times[f"{span.step}, working"].append(span.done - span.leased)
        times["promoted to seen on Kafka"].append(seen[sent.job] - tasks[-1].done)
        times["**upload to archived**"].append(sent.whole)
    return times


@contextmanager
def _subscribed(local: Local) -> Iterator[dict[str, float]]:
    """When a subscriber first saw each promotion. It is reading by the time that the block begins."""
    seen, stop, settings = dict[str, float](), threading.Event(), local.principal("subscriber")

    def subscribe() -> None:
        with KafkaClient(settings) as client:
            for promotion in client.subscribe("benchmark"):
                seen.setdefault(promotion.job, time.time())
                if stop.is_set():
                    return

    (subscriber := threading.Thread(target=subscribe, daemon=True)).start()
    until(lambda: seen)
    yield seen
    stop.set()
    with local.client() as client:  # one more record, which wakes the subscriber
        settled(client, submit(client, born_digital(1, seed=0)))
    subscriber.join()
