"""Intake and turnaround, idle and under load, and what the stack costs at rest."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice

from benchmarks.figures import SPREAD, duration, figure, row, spread, table, timed
from benchmarks.inputs import Given, born_digital, scans_in
from benchmarks.local import Local, archive, caught_up, local_stack, submit
from benchmarks.usage import cpu_spent, memory_samples, resident
from scanledger.producers.client import Client
from scanledger.schemas.views import JobPage, Tenant

_CLIENTS, _LARGE_AT_ONCE = 8, 40
# On a slow CPU these loads would be told to wait, and the waiting would be timed.
_NO_QUEUE_LIMIT = "[intake]\ntenant_queue_seconds = 86400\nqueue_seconds = 86400\n"


def run(given: Given) -> None:
    receipts = [scan.read_bytes() for scan in scans_in(given.receipts)]
    with local_stack(_NO_QUEUE_LIMIT) as local:
        local.run("down")
        facts = {"Warm start of the local stack": duration(timed(local.run, "up", "--detach"))}
        facts["The idle stack"] = _at_rest(local, given.size(15, 2))
        with local.client() as client:
            table("", *SPREAD)
            _turnarounds(client, receipts[::-1], 2)
            row("One receipt to archived, idle", *_turnarounds(client, receipts, given.size(20, 2)))
            caught_up(client)
            row("200 KB upload to a durable 202, idle", *_uploads(client, given.size(100, 5)))
            _beside_crowds(local, client, receipts, given)
            facts |= _floods(local, client, given)
    with local_stack(_NO_QUEUE_LIMIT, workers={"core": ["project"]}) as local, local.client() as client:
        facts["The same flood, with only the API and the projector"] = _rate(client, given)
    table("", "")
    for name, fact in facts.items():
        row(name, fact)


def _at_rest(local: Local, seconds: int) -> str:
    time.sleep(seconds)  # Kafka is still compiling itself
    with cpu_spent(parts := local.parts()) as spent:
        time.sleep(seconds)
    return f"{sum(spent.values()) / seconds:.1%} of a core, {resident(parts['supervisor']) / 1e9:.2f} GB"


def _padded(size: int) -> bytes:
    """Accepted as a PDF, and then rejected at little cost."""
    return b"%PDF-1.7\n" + os.urandom(size)


def _uploads(client: Client, rounds: int) -> list[str]:
    """Spaced out, so that each meets the system as it is without the one before."""
    source, times = _padded(200_000), []
    for _ in range(rounds):
        times.append(timed(submit, client, source))
        time.sleep(0.1)
    return spread(times)


def _turnarounds(client: Client, receipts: list[bytes], rounds: int) -> list[str]:
    return spread([timed(archive, client, receipt) for receipt in islice(cycle(receipts), rounds)])


def _beside_crowds(local: Local, client: Client, receipts: list[bytes], given: Given) -> None:
    many, rounds = list(islice(cycle(receipts), given.size(500, 40))), given.size(10, 2)
    with local.client("crowd") as crowd:
        for receipt in many:
            submit(crowd, receipt)
        row(f"One receipt beside another tenant's {len(many)}", *_turnarounds(client, receipts, rounds))
        row("200 KB upload, with rendering saturated", *_uploads(client, given.size(200, 5)))
        _pause(crowd)
    with local.client("backfill") as backfill:
        for receipt in many:
            submit(backfill, receipt, bulk=True)
        row(
            f"One receipt beside its tenant's backfill of {len(many)}",
            *_turnarounds(backfill, receipts, rounds),
        )
        _pause(backfill)


def _pause(client: Client) -> None:
    """Ends a load, which must have lasted for as long as it was measured against."""
    path = f"/v1/tenants/{client.tenant}/pause"
    client.call("PUT", path, Tenant)
    assert client.call("GET", "/v1/jobs", JobPage, {"tenant": client.tenant, "state": "processing"}).jobs


def _floods(local: Local, client: Client, given: Given) -> dict[str, str]:
    archive(client, born_digital(1, seed=0))  # behind the last tasks of the paused tenants
    rate, megabytes = _rate(client, given), given.size(25, 1)
    large = _padded(megabytes * 1_000_000)
    with memory_samples(local.parts()["api"]) as samples:
        _flood(client, large, _LARGE_AT_ONCE, _LARGE_AT_ONCE)
    growth = (max(samples) - samples[0]) / 1e6
    return {
        f"200 KB uploads from {_CLIENTS} clients": rate,
        f"{_LARGE_AT_ONCE} uploads of {megabytes} MB at once": f"The API grows by {growth:.0f} MB",
    }


def _rate(client: Client, given: Given) -> str:
    uploads = given.size(1000, 16)
    return f"{figure(uploads / timed(_flood, client, _padded(200_000), uploads, _CLIENTS))} a second"


def _flood(client: Client, source: bytes, uploads: int, at_once: int) -> None:
    with ThreadPoolExecutor(at_once) as pool:
        list(pool.map(lambda _: submit(client, source), range(uploads)))
