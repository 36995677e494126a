"""The process that starts a home's parts in order, starts again any that dies, and ends them all."""

import asyncio
import logging
import os
import resource
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from scanledger import files
from scanledger.stack import logs, s3
from scanledger.stack.errors import StackError
from scanledger.stack.home import Access, Home, Listener, Plan, Report
from scanledger.stack.kafka import KafkaPart
from scanledger.stack.part import Part, WebPart
from scanledger.stack.postgres import PostgresPart
from scanledger.stack.programs import cache_folder

FIRST_PAUSE, LONGEST_PAUSE = 0.2, 15.0
STEADY_SECONDS = 30  # a part that lasted this long is not in a crash loop

logger = logging.getLogger(__name__)


class Supervisor:
    def __init__(self, home: Home, plan: Plan, access: Access) -> None:
        self._home, self._plan = home, plan
        program = {name: Path(prefix) for name, prefix in plan.programs.items()}
        self._services = [
            KafkaPart(home, access, program["java"], program["kafka"]),
            PostgresPart(home, access, program["postgresql"]),
            s3.part(home, access, program["minio"]),
        ]
        api = msgspec.structs.replace(plan.api, port=plan.api.port or access.ports.api)
        self._parts = [_product_part(home, api, name, argv) for name, argv in plan.parts.items()]
        self._prepare = _product_part(home, api, "prepare", plan.prepare or [])
        self._report = Report({"supervisor": os.getpid()}, [part.name for part in self._services])
        self._report.waiting_for += ["prepare", *plan.parts]
        self._changed = asyncio.Event()
        self._started = False

    async def run(self) -> None:
        work = asyncio.create_task(self._work())
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, work.cancel)
        try:
            with suppress(asyncio.CancelledError):
                await work
        except* (StackError, OSError) as errors:
            self._report.error = str(errors.exceptions[0])
            logger.error("%s", self._report.error)
        finally:
            await self._end_all()

    async def _work(self) -> None:
        self._publish()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._keep_house())
            await self._start(self._services, tasks)
            await self._run_prepare()
            await self._start(self._parts, tasks)
            self._started = True
            self._set_waiting("prepare", False)
            logger.info("ready")

    async def _start(self, parts: list[Part], tasks: asyncio.TaskGroup) -> None:
        for part in parts:
            tasks.create_task(self._keep_running(part))
        while any(part.name in self._report.waiting_for for part in parts):
            self._changed.clear()
            await self._changed.wait()

    async def _run_prepare(self) -> None:
        if self._prepare.argv:
            await self._prepare.run(self._prepare.argv)

    async def _keep_running(self, part: Part) -> None:
        pause = FIRST_PAUSE
        while True:
            began = time.monotonic()
            try:
                await self._run_once(part)
            except (StackError, OSError) as error:
                cause = str(error) if isinstance(error, StackError) else f"{part.name} cannot run: {error}"
                if not self._started:
                    raise StackError(cause) from error
                logger.warning("%s Starting it again.", cause.splitlines()[0])
            self._report.pids.pop(part.name, None)
            self._set_waiting(part.name, True)
            await part.end()
            pause = FIRST_PAUSE if time.monotonic() - began > STEADY_SECONDS else pause
            await asyncio.sleep(pause)
            pause = min(pause * 2, LONGEST_PAUSE)

    async def _run_once(self, part: Part) -> None:
        self._report.pids[part.name] = await part.launch()
        self._publish()
        await part.until_ready()
        if isinstance(part, PostgresPart) and part.is_empty:
            if self._started:
                await self._run_prepare()
            part.is_empty = False
        self._set_waiting(part.name, False)
        await part.until_failure()

    async def _keep_house(self) -> None:
        while self._plan.owner in (None, os.getppid()):
            if not files.is_locked(self._home.supervisor_lock):
                raise StackError(f"{self._home.path} was moved or deleted.")
            logs.trim(self._home.logs)
            await asyncio.to_thread(s3.empty_trash, self._home)
            await asyncio.sleep(1)
        raise StackError("The command that ran the stack in the foreground has gone.")

    async def _end_all(self) -> None:
        self._report.stopping = True
        self._publish()
        # The product goes first, while it can still leave its groups and finish its writes.
        for parts in ([self._prepare, *self._parts], self._services):
            await asyncio.gather(*(part.end() for part in parts))
        s3.empty_trash(self._home)
        logger.info("stopped")

    def _set_waiting(self, name: str, waiting: bool) -> None:
        others = [other for other in self._report.waiting_for if other != name]
        self._report.waiting_for = [*others, name] if waiting else others
        self._changed.set()
        self._publish()

    def _publish(self) -> None:
        try:
            files.write(self._home.report_file, msgspec.json.encode(self._report))
        except OSError as error:  # a full disk must not end the supervisor
            logger.warning("Could not write the report: %s", error)


def _product_part(home: Home, api: Listener, name: str, argv: list[str]) -> Part:
    env = {**os.environ, "SCANLEDGER_HOME": str(home.path), "SCANLEDGER_CACHE": str(cache_folder())}
    if name == "api":
        return WebPart(home, name, argv, env, api, "/ready")
    return Part(home, name, argv, env)


def main() -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a worker's core dump would hold documents and keys
    home = Home(Path(sys.argv[1]))
    plan, access = msgspec.json.decode(sys.stdin.buffer.read(), type=tuple[Plan, Access])
    asyncio.run(Supervisor(home, plan, access).run())


if __name__ == "__main__":
    main()
