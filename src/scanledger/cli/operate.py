"""Commands that work on the services themselves, and so need the plane's own credentials."""

import asyncio
import getpass
import os
import time
from argparse import Namespace
from contextlib import closing
from datetime import timedelta

import uvloop

from scanledger.cli.connect import require_running
from scanledger.cli.output import complain, print_json, print_table
from scanledger.home import Home
from scanledger.ledger.check import Checker
from scanledger.ledger.faults import Fault
from scanledger.ledger.mending import mend
from scanledger.processors.derivatives import repair_derivatives
from scanledger.projections.rebuild import rebuild
from scanledger.runtime.logs import configure_logs
from scanledger.runtime.setup import checked_plane, set_up
from scanledger.runtime.tools import sandbox_for, workshop_for
from scanledger.schemas.control import MasterKeyRotated


def operator_home() -> Home:
    home = Home.load()
    require_running(home)
    return home


def shell_principal() -> str:
    return f"shell/{getpass.getuser()}"


def setup(_: Namespace) -> None:
    uvloop.run(set_up(Home.create()))


def api(_: Namespace) -> None:
    from scanledger.runtime.serve import serve

    configure_logs()
    uvloop.run(serve(Home.load()))


def worker(arguments: Namespace) -> None:
    from scanledger.runtime.worker import work

    configure_logs()
    if "project" not in arguments.stages:  # an upload waits for the projector, and for nothing else here
        os.nice(5)
    uvloop.new_event_loop().run_until_complete(
        work(Home.load(), list(dict.fromkeys(arguments.stages)), arguments.health_port)
    )
    os._exit(0)  # all that matters is on the log, and a thread may be waiting on a dead service


def replay(arguments: Namespace) -> int:
    from rich.console import Console
    from rich.progress import Progress

    site, console, start = operator_home().site(), Console(stderr=True), time.monotonic()
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("Replaying")
        positions = rebuild(
            site.database,
            site.kafka,
            site.partitions,
            lambda done, total: progress.update(task, completed=done, total=total),
        )
    records, seconds = sum(at.records for at in positions), round(time.monotonic() - start, 2)
    halted = {at.partition: at.halted for at in positions if at.halted}
    if arguments.json:
        print_json({"records": records, "seconds": seconds, "halted": halted})
    else:
        print(f"Rebuilt the read models from {records:,} records in {seconds} s.")
    for partition, cause in halted.items():
        complain(f"Partition {partition} is halted: {cause}.")
    return int(bool(halted))


def rotate(arguments: Namespace) -> None:
    async def run(home: Home) -> str:
        async with checked_plane(home) as plane:
            key = await asyncio.to_thread(plane.keys.rotate)
            await plane.journal.govern(MasterKeyRotated(key), shell_principal(), "requested")
            return key

    home = operator_home()
    key = uvloop.run(run(home))
    if arguments.json:
        return print_json({"master_key": key})
    site = home.site()
    return print(
        f"The master key is now {key}. Back up {site.master_key} and the bucket {site.buckets.keys} again."
    )


def check(arguments: Namespace) -> int:
    objects, faults = uvloop.run(_checked(operator_home(), repair=arguments.repair))
    left = sum(not fault.repaired for fault in faults)
    if arguments.json:
        print_json({"objects": objects, "faults": faults})
    else:
        print_table(
            (f.fault, "repaired" if f.repaired else f.note, f.job, f"{f.bucket}/{f.key}") for f in faults
        )
        print(f"Checked {objects:,} objects: {len(faults)} faults, {len(faults) - left} repaired.")
    return int(left > 0)


async def _checked(home: Home, *, repair: bool) -> tuple[int, list[Fault]]:
    custody = home.settings.custody
    async with checked_plane(home) as plane:
        inbox_age = timedelta(hours=home.settings.intake.inbox_hours)
        checker = Checker(plane, timedelta(seconds=custody.overdue_seconds), inbox_age=inbox_age)
        faults = await checker.faults()
        if repair:
            faults = await mend(plane, faults, timedelta(seconds=custody.orphan_seconds), shell_principal())
            with closing(sandbox_for(home, 1)) as sandbox:
                faults = await repair_derivatives(
                    workshop_for(home, plane, sandbox), faults, shell_principal()
                )
        return checker.objects, faults
