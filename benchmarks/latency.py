"""Intake and turnaround, idle and under load: `python -m benchmarks.latency FOLDER`, a folder of receipts."""

import argparse
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import count, cycle, islice
from pathlib import Path

from benchmarks.common import Local, local_stack, percentile, scans_in, timed
from benchmarks.reading import as_pdf, bound
from scanledger.producers.client import Client
from scanledger.schemas.views import Tenant

_numbers = count()


def submit(client: Client, source: bytes, *, bulk: bool = False) -> str:
    return client.submit(source, f"doc-{next(_numbers)}", bulk=bulk).job


def padded(size: int) -> bytes:
    return b"%PDF-1.7\n" + os.urandom(size)


def uploads(client: Client, rounds: int) -> list[float]:
    """Spaced out, so that each meets the system as it is without the one before."""
    source, times = padded(200_000), []
    for _ in range(rounds):
        times.append(timed(lambda: submit(client, source)))
        time.sleep(0.1)
    return times


def turnarounds(client: Client, receipts: list[bytes]) -> list[float]:
    def archive(receipt: bytes) -> None:
        assert client.wait(submit(client, receipt)).state == "archived"

    return [timed(lambda receipt=receipt: archive(receipt)) for receipt in receipts]  # type: ignore[misc]


def show(name: str, seconds: list[float]) -> None:
    figures = "  ".join(
        f"{label} {percentile(seconds, share) * 1000:6.0f}" for label, share in (("p50", 0.5), ("p99", 0.99))
    )
    print(f"{name:52}{figures} ms of {len(seconds)}", flush=True)


def idle(local: Local, receipts: list[bytes]) -> None:
    client, source = local.client(), padded(200_000)
    turnarounds(client, receipts[-2:])
    show("One receipt to archived, idle", turnarounds(client, receipts[:20]))
    show("200 KB to a durable 202, idle", uploads(client, 100))
    with ThreadPoolExecutor(8) as pool:
        seconds = timed(lambda: list(pool.map(lambda _: submit(client, source), range(1000))))
    print(f"200 KB uploads from 8 clients: {1000 / seconds:.0f} a second", flush=True)
    large = padded(25_000_000)
    with local.peak("api") as samples, ThreadPoolExecutor(40) as pool:
        list(pool.map(lambda _: submit(client, large), range(40)))
    print(
        f"40 uploads of 25 MB at once: the API grows by {(max(samples) - samples[0]) / 1e6:.0f} MB",
        flush=True,
    )


def beside(
    local: Local, name: str, tenant: str, load: Callable[[Client], object], receipts: list[bytes]
) -> None:
    load(local.client(tenant))
    client = local.client(tenant if "another" not in name else "observer")
    time.sleep(3)
    show(f"One receipt beside {name}", turnarounds(client, receipts[:10]))
    if "another" in name:
        show("200 KB to a durable 202, rendering saturated", uploads(client, 200))
    client.call("PUT", f"/v1/tenants/{tenant}/pause", Tenant)


def loaded(local: Local, scans: list[Path], receipts: list[bytes]) -> None:
    bundle = bound(
        list(islice(cycle([as_pdf(scan) for scan in scans]), 300)), local.folder / "bundle.pdf"
    ).read_bytes()
    many = list(islice(cycle(receipts), 500))
    beside(local, "a 300-page bundle", "bundles", lambda client: submit(client, bundle), receipts)
    beside(local, "another tenant's 500", "crowd", lambda client: [submit(client, r) for r in many], receipts)
    beside(
        local,
        "its tenant's backfill",
        "backfill",
        lambda client: [submit(client, r, bulk=True) for r in many],
        receipts,
    )


def at_rest(local: Local) -> None:
    local.run("down")
    print(f"Warm start: {timed(lambda: local.run('up', '--detach')):.1f} s")
    job = submit(local.client(), padded(10))
    for command in (["--help"], ["status", job]):
        show(
            f"scanledger {command[0]}",
            [timed(lambda command=command: local.run(*command)) for _ in range(10)],
        )  # type: ignore[misc]
    time.sleep(15)
    parts = local.family("supervisor")
    used = lambda: sum(sum(process.cpu_times()[:2]) for process in parts if process.is_running())  # noqa: E731
    before = used()
    time.sleep(20)
    print(
        f"Idle: {(used() - before) / 20:.1%} of a core, {local.resident('supervisor') / 1e9:.2f} GB",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", choices=("rest", "idle", "loaded"))
    arguments = parser.parse_args()
    scans = scans_in(arguments.folder)
    receipts = [scan.read_bytes() for scan in scans]
    parts: dict[str, Callable[[Local], None]] = {
        "rest": at_rest,
        "idle": lambda local: idle(local, receipts),
        "loaded": lambda local: loaded(local, scans, receipts),
    }
    for name, part in parts.items():
        if arguments.only in (None, name):
            with local_stack() as local:
                part(local)


if __name__ == "__main__":
    main()
