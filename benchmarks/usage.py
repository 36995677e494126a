"""The CPU time and memory of running processes."""

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

import psutil


def cpu_here() -> float:
    """Of this process, and of its children that have ended."""
    return sum(os.times()[:4])


def own_seconds(process: psutil.Process) -> float:
    times = process.cpu_times()
    return float(times.user + times.system)


def _descendants_seconds(process: psutil.Process) -> float:
    """Also of those that have ended."""
    times = process.cpu_times()
    total = float(times.children_user + times.children_system)
    for one in process.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            times = one.cpu_times()
            total += times.user + times.system + times.children_user + times.children_system
    return total


def all_seconds(process: psutil.Process) -> float:
    return own_seconds(process) + _descendants_seconds(process)


def children_of(part: str) -> str:
    return f"{part}: children"


def _seconds_of(parts: Mapping[str, psutil.Process]) -> dict[str, float]:
    seconds = {}
    for name, process in parts.items():
        if name == "supervisor":  # its children are the other parts
            seconds[name] = own_seconds(process)
        elif name == "postgres":
            seconds[name] = all_seconds(process)
        else:
            seconds[name] = own_seconds(process)
            if process.children():
                seconds[children_of(name)] = _descendants_seconds(process)
    return seconds


@contextmanager
def cpu_spent(parts: Mapping[str, psutil.Process]) -> Iterator[dict[str, float]]:
    """Filled when the block ends: the CPU seconds of each part, and apart from those, of its children."""
    spent, before = dict[str, float](), _seconds_of(parts)
    yield spent
    spent.update({name: seconds - before.get(name, 0) for name, seconds in _seconds_of(parts).items()})


def resident(*processes: psutil.Process) -> int:
    """With their descendants."""
    total = 0
    for one in (*processes, *(child for process in processes for child in process.children(recursive=True))):
        with suppress(psutil.NoSuchProcess):
            total += one.memory_info().rss
    return total


@contextmanager
def memory_samples(*processes: psutil.Process) -> Iterator[list[int]]:
    samples, stop = [resident(*processes)], threading.Event()

    def watch() -> None:
        while not stop.wait(0.2):
            samples.append(resident(*processes))

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield samples
    finally:
        stop.set()
        watcher.join()
        samples.append(resident(*processes))
