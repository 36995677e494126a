"""One supervised program: how to start it, tell that it is ready, and end it."""

import asyncio
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from http.client import HTTPException
from typing import NoReturn

from scanledger.stack import logs, marks
from scanledger.stack.errors import StackError
from scanledger.stack.home import Home, Listener
from scanledger.stack.probe import status_of

READY_SECONDS = 300  # Kafka checks its newest segments after a crash, which can be slow


class Part:
    stop_signal = signal.SIGTERM
    stop_seconds = 5.0

    def __init__(self, home: Home, name: str, argv: Sequence[str], env: Mapping[str, str]) -> None:
        self.home, self.name, self.argv, self.env = home, name, argv, env
        self.log = home.log(name)
        self._marks = marks.of_part(home.path, name)
        self._process: asyncio.subprocess.Process | None = None
        self._log_start = 0

    async def set_up(self) -> None:
        """Runs before each start, when none of the part's processes is left."""

    def answers(self) -> bool:
        """Asked in a thread, again and again, until it is true."""
        return True

    async def launch(self) -> int:
        await self.set_up()
        self._process = await self._spawn(self.argv)
        return self._process.pid

    async def until_ready(self) -> None:
        assert self._process
        try:
            async with asyncio.timeout(READY_SECONDS):
                while not await asyncio.to_thread(self.answers):
                    if self._process.returncode is not None:
                        await self.until_failure()
                    await asyncio.sleep(0.05)
        except TimeoutError:
            raise self._failure(f"did not answer within {READY_SECONDS} s") from None

    async def until_failure(self) -> NoReturn:
        assert self._process
        raise self._failure(_ending(await self._process.wait()))

    async def run(self, argv: Sequence[str], *, quiet: bool = False) -> None:
        """Run one step to its end. If `quiet`, only its errors are logged."""
        process = await self._spawn(argv, quiet)
        if status := await process.wait():
            raise self._failure(_ending(status))

    async def end(self) -> None:
        if self._process and self._process.returncode is None:
            with suppress(ProcessLookupError, TimeoutError):
                os.kill(self._process.pid, self.stop_signal)
                await asyncio.wait_for(self._process.wait(), self.stop_seconds)
        await asyncio.to_thread(marks.sweep, self._marks)

    async def _spawn(self, argv: Sequence[str], quiet: bool = False) -> asyncio.subprocess.Process:
        with logs.append_to(self.log) as log:
            self._log_start = log.tell()
            return await asyncio.create_subprocess_exec(
                *argv,
                cwd=self.home.path,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL if quiet else log,
                stderr=log,
                process_group=0,  # Linux shares CPU among sessions, and heeds niceness only within one
                preexec_fn=marks.marker(self._marks),
            )

    def _failure(self, what: str) -> StackError:
        said = logs.last_lines(self.log, self._log_start)
        return StackError("\n".join(filter(None, [f"{self.name} {what}.", said, f"See {self.log}"])))


class WebPart(Part):
    """A part that is ready once a path on its port gives 200."""

    def __init__(
        self,
        home: Home,
        name: str,
        argv: Sequence[str],
        env: Mapping[str, str],
        listener: Listener,
        path: str,
    ) -> None:
        super().__init__(home, name, argv, env)
        self._listener, self._path = listener, path

    def answers(self) -> bool:
        try:
            return status_of(self._listener, self._path, 2) == 200
        except (OSError, HTTPException):
            return False


def service_environment(home: Home) -> dict[str, str]:
    """None of the user's variables: JAVA_TOOL_OPTIONS, PGPORT or MINIO_BROWSER would undo the settings."""
    return {"PATH": os.defpath, "LC_ALL": "C.UTF-8", "TZ": "UTC", "HOME": str(home.run)}


def _ending(status: int) -> str:
    return f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
