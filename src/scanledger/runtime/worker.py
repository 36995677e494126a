"""A worker process: any mix of the Faust agents and the parts that follow the log."""

import asyncio
import logging
import signal
import threading
from collections.abc import Awaitable, Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, closing, suppress
from datetime import timedelta
from pkgutil import resolve_name
from typing import Any

from scanledger.home import Home
from scanledger.ledger.check import Checker
from scanledger.ledger.disposal import Disposer
from scanledger.ledger.mending import YOUNG, mend
from scanledger.ledger.plane import Plane, open_plane
from scanledger.processors import steps
from scanledger.processors.dispatcher import dispatch
from scanledger.processors.leases import Worker
from scanledger.processors.publisher import publish
from scanledger.processors.sandbox import Step
from scanledger.projections.rebuild import follow
from scanledger.projections.session import Session, as_leader
from scanledger.runtime.doctor_probe import answer_probes
from scanledger.runtime.setup import check_plane, when_possible
from scanledger.runtime.tools import process_principal, sandbox_for, workshop_for
from scanledger.schemas.messages import Task
from scanledger.schemas.topics import Stage
from scanledger.services import Outage

log = logging.getLogger(__name__)

_WARM: dict[str, tuple[Step[Any], ...]] = {
    Stage.VALIDATE: (steps.VALIDATE,),
    Stage.RENDER: (steps.RENDER, steps.ASSEMBLE),
    Stage.PROMOTE: (steps.CHECK, steps.JUDGE),
}
_LEADERS = ("project", "dispatch", "publish")
_OWN_MODULES = ("seal", "index", "admit")
_ENDING_SECONDS = 10
_SWEEP_EVERY = 24  # times the age at which an unknown object counts as an orphan


async def work(home: Home, stages: Collection[str], health_port: int | None = None) -> None:
    """Runs until SIGTERM or SIGINT. If any part dies, the process ends, for its supervisor to restart."""
    loop, stop, signalled = asyncio.get_running_loop(), threading.Event(), asyncio.Event()
    loop.set_default_executor(ThreadPoolExecutor(16 + 8 * home.settings.work.cores))
    async with open_plane(home.site()) as plane, AsyncExitStack() as running:
        running.callback(stop.set)
        if health_port:
            running.callback((await answer_probes(health_port)).close)
        parts = [asyncio.to_thread(_lead, home, plane, role, stop) for role in stages if role in _LEADERS]
        tasks = [asyncio.create_task(part) for part in parts]
        await when_possible(lambda: check_plane(plane))
        # Imported on demand, as a worker runs few of them.
        runs = [resolve_name(f"{__package__}.{role}:run") for role in stages if role in _OWN_MODULES]
        own = [asyncio.create_task(run(home, plane, stop)) for run in runs]
        running.push_async_callback(_all_ended, own)
        tasks += await _start_agents(home, plane, [Stage(s) for s in stages if s in list(Stage)], running)
        for task in own:  # all drain at the same time
            running.callback(task.cancel)
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, signalled.set)
        log.info("Working on %s", ", ".join(stages))
        tasks += [*own, asyncio.create_task(signalled.wait())]
        for task in (await asyncio.wait(tasks, return_when="FIRST_COMPLETED"))[0]:
            task.result()


async def _all_ended(tasks: list[asyncio.Task[None]]) -> None:
    if tasks:
        await asyncio.wait(tasks, timeout=_ENDING_SECONDS)


def _lead(home: Home, plane: Plane, role: str, stop: threading.Event) -> None:
    site, lease = plane.site, timedelta(seconds=home.settings.work.lease_seconds)
    roles: dict[str, Callable[[Session], None]] = {
        "project": lambda session: follow(session, site.kafka, site.partitions, stop),
        "dispatch": lambda session: dispatch(session, site, lease, stop),
        "publish": lambda session: publish(session, site, stop),
    }
    as_leader(site.database, role, roles[role], stop)


async def _start_agents(
    home: Home, plane: Plane, stages: list[Stage], running: AsyncExitStack
) -> list[asyncio.Task[None]]:
    if not stages:
        return []
    from scanledger.processors.agents import run_agents, task_agent  # Faust is slow to import

    agents = []
    for stage in stages:
        principal = process_principal(stage)
        handle = (
            _disposer(home, plane, principal)
            if stage is Stage.DISPOSE
            else _worker(home, plane, stage, running)
        )
        agents.append(task_agent(plane, stage, principal, handle, 2 * home.settings.work.cores))
    tasks = [await running.enter_async_context(run_agents(agents))]
    if Stage.DISPOSE in stages:
        tasks.append(asyncio.create_task(_sweep(home, plane)))
        running.callback(tasks[-1].cancel)
    return tasks


def _worker(
    home: Home, plane: Plane, stage: Stage, running: AsyncExitStack
) -> Callable[[Task], Awaitable[None]]:
    settings = home.settings.work
    sandbox = running.enter_context(closing(sandbox_for(home, settings.cores, *_WARM[stage])))
    lease = timedelta(seconds=settings.lease_seconds)
    return Worker(
        workshop_for(home, plane, sandbox), process_principal(stage), lease, settings.backoff_seconds
    ).handle


def _disposer(home: Home, plane: Plane, principal: str) -> Callable[[Task], Awaitable[None]]:
    disposer = Disposer(plane, principal, home.settings.custody.key_backup_days)
    return lambda task: disposer.dispose(task.job)


async def _sweep(home: Home, plane: Plane) -> None:
    custody, inbox_age = home.settings.custody, timedelta(hours=home.settings.intake.inbox_hours)
    grace, age = timedelta(seconds=custody.overdue_seconds), timedelta(seconds=custody.orphan_seconds)
    await asyncio.sleep(custody.orphan_seconds)
    while True:
        pause = custody.orphan_seconds
        with suppress(Outage):
            faults = await Checker(plane, grace, rehash=False, inbox_age=inbox_age).faults()
            for fault in await mend(plane, faults, age, process_principal("sweep")):
                if not fault.repaired and fault.note != YOUNG:
                    log.error("The ledger and the store disagree: %s is %s", fault.key, fault.fault)
            pause *= _SWEEP_EVERY
        await asyncio.sleep(pause)
