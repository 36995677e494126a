"""One long scan, from upload to archived, on one single-core worker and then on two.

The lone worker loses nothing by being alone: its plane has the same slots, and the services, which are not
pinned, have the other core to themselves. With two workers, the services take their time from the workers'
cores.
"""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import psutil

from benchmarks.figures import row, table
from benchmarks.inputs import Given, bundle, scans_in
from benchmarks.local import COMMAND, Local, archive, local_stack, until
from benchmarks.timeline import STEPS, Span, spans, trails
from benchmarks.usage import children_of, cpu_spent
from scanledger.producers.client import Client

_SETTINGS = "[work]\ncores = 1\nslots = 4\n"
_CORE = {"core": ("project", "dispatch", "publish", "seal", "index")}
_STAGES = ("validate", "render", "promote")
_WARMING_PAGES = 2


class Run(NamedTuple):
    workers: int
    began: float
    ended: float
    spans: list[Span]
    cpu: dict[str, float]

    @property
    def seconds(self) -> float:
        return self.ended - self.began

    def steps(self) -> dict[str, float]:
        """Each from the end of the one before, so that they add up to the whole."""
        ends = {"upload": self.spans[0].due} | {span.step: span.done for span in self.spans}
        starts = [self.began, *ends.values()]
        return {step: end - start for (step, end), start in zip(ends.items(), starts, strict=False)}

    def children_idle(self) -> float:
        """The seconds for which a worker's core ran none of its children, over all workers."""
        return self.workers * self.seconds - self.cpu[children_of("workers")]


def run(given: Given) -> None:
    cores, scans, pages = sorted(os.sched_getaffinity(0))[:2], scans_in(given.pages), given.size(300, 12)
    if len(cores) < 2:
        print("\nLeft out: it needs two cores.")
        return
    source, warming = bundle(scans, pages), bundle(scans, _WARMING_PAGES)
    with local_stack(_SETTINGS, _CORE) as local, local.client() as client, ExitStack() as running:
        workers, runs = list[psutil.Process](), list[Run]()
        for core in cores:
            workers.append(running.enter_context(_worker(local, core)))
            _warm(local, client, workers[-1], warming)
            runs.append(_measure(local, client, workers, source))
    _report(pages, *runs)


@contextmanager
def _worker(local: Local, core: int) -> Iterator[psutil.Process]:
    command = ["taskset", "--cpu-list", str(core), *COMMAND, "worker", *_STAGES]
    with subprocess.Popen(command, env=local.environment, stderr=subprocess.DEVNULL) as process:
        try:
            yield psutil.Process(process.pid)
        finally:
            process.terminate()


def _warm(local: Local, client: Client, worker: psutil.Process, source: bytes) -> None:
    """Until it has joined each stage's group, and each of its children has loaded what it needs."""
    worked = set[str]()

    def has_worked_on_all() -> bool:
        job = archive(client, source).job
        mine = (span for span in _spans(local, job) if span.worker.endswith(f"/{worker.pid}"))
        worked.update(span.worker for span in mine)
        assert worker.status() != psutil.STATUS_ZOMBIE, "the worker has ended"
        return len(worked) == len(_STAGES)

    until(has_worked_on_all)


def _spans(local: Local, job: str) -> list[Span]:
    return spans(trails(local.home.site())[job].events)


def _measure(local: Local, client: Client, workers: list[psutil.Process], source: bytes) -> Run:
    with ExitStack() as counting:
        cpu = counting.enter_context(cpu_spent(local.parts() | {"client": psutil.Process()}))
        each = [counting.enter_context(cpu_spent({"workers": worker})) for worker in workers]
        began = time.time()
        job = archive(client, source).job
        ended = time.time()
    del cpu[children_of("client")]  # the parts again
    cpu |= {name: sum(one[name] for one in each) for name in each[0]}
    return Run(len(workers), began, ended, _spans(local, job), cpu)


def _report(pages: int, one: Run, two: Run) -> None:
    table(f"{pages} scanned pages, seconds", "One worker", "Two workers", "Ratio")
    row("**Upload to archived**", one.seconds, two.seconds, one.seconds / two.seconds)
    alone, together = one.steps(), two.steps()
    for step in ("upload", *STEPS):
        if step in alone:
            row(step, alone[step], together[step], alone[step] / together[step])
    row("Children not running, over all workers", one.children_idle(), two.children_idle(), "")
    table("CPU seconds", "One worker", "Two workers")
    for name in sorted(two.cpu, key=two.cpu.__getitem__, reverse=True):
        row(name, one.cpu.get(name, 0), two.cpu[name])
