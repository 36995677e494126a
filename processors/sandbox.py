"""Warm child processes for the document work, with limits on memory and time, and no credentials."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Sequence
from functools import partial
from multiprocessing.connection import Connection
from multiprocessing.reduction import sendfds
from typing import IO, Generic, NamedTuple, TypeVar

import msgspec

from scanledger.processors.child import Call, Reply
from scanledger.processors.confinement import Confines
from scanledger.schemas.base import Value
from scanledger.schemas.events import Fault
from scanledger.schemas.reasons import Reason, Refusal
from scanledger.services import Outage

T = TypeVar("T")

_PASSED_ON = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "ONEDNN_MAX_CPU_ISA")
_ONE_THREAD = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_THREAD_LIMIT": "1",
    "MALLOC_ARENA_MAX": "1",
}
_NICENESS = 15  # so that rendering never slows intake
_LONGEST_REPLY = 16 * 1024 * 1024


class Step(NamedTuple, Generic[T]):
    function: str
    result: type[T]


class StepFailed(Exception):
    def __init__(self, fault: Fault, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.fault, self.reason, self.detail = fault, reason, detail


class _Child:
    def __init__(self, memory: int, confines: Confines, warm: Sequence[str]) -> None:
        self._channel, theirs = socket.socketpair()
        self._connection = Connection(self._channel.dup().detach())
        with theirs:
            self.process = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    "scanledger.processors.child",
                    str(theirs.fileno()),
                    str(memory),
                    msgspec.json.encode(confines),
                    *warm,
                ],
                pass_fds=[theirs.fileno()],
                env={name: os.environ[name] for name in _PASSED_ON if name in os.environ} | _ONE_THREAD,
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,  # parsers quote what they choke on
            )
        os.setpriority(os.PRIO_PROCESS, self.process.pid, max(_NICENESS, os.getpriority(os.PRIO_PROCESS, 0)))

    def call(self, call: Call, files: Sequence[IO[bytes]]) -> Reply:
        try:
            self._connection.send_bytes(msgspec.msgpack.encode(call))
            sendfds(self._channel, [file.fileno() for file in files])
            # Wall time is longer than CPU time, as a busy machine gives this child only a share.
            if self._connection.poll(3 * call.seconds):
                return msgspec.msgpack.decode(self._connection.recv_bytes(_LONGEST_REPLY), type=Reply)
        except (EOFError, OSError, msgspec.DecodeError):
            self.process.kill()
            if (code := self.process.wait()) != -signal.SIGXCPU:
                raise StepFailed(
                    Fault.CRASH, Reason.WORKER_CRASHED, f"the child ended with status {code}"
                ) from None
        raise StepFailed(Fault.CRASH, Reason.TIMED_OUT, f"a step took more than {call.seconds} seconds")

    def end(self) -> None:
        self.process.kill()
        self.process.wait()
        self._connection.close()
        self._channel.close()


class Sandbox:
    def __init__(
        self,
        size: int,
        memory_megabytes: int,
        seconds: int,
        confines: Confines,
        warm: Sequence[Step[object]] = (),
    ) -> None:
        self._memory, self._seconds = memory_megabytes * 1024 * 1024, seconds
        self._spawn = partial(_Child, self._memory, confines, [step.function for step in warm])
        self._room = asyncio.Semaphore(size)
        self._idle = [self._spawn()] if warm else []

    async def run(self, step: Step[T], files: Sequence[IO[bytes]], request: Value) -> T:
        for file in files:
            file.flush()
            os.lseek(file.fileno(), 0, os.SEEK_SET)
        call = Call(step.function, len(files), self._seconds, msgspec.Raw(msgspec.msgpack.encode(request)))
        async with self._room:
            child = self._take()
            try:
                reply = await asyncio.to_thread(child.call, call, files)
            except BaseException:
                child.end()
                raise
            if reply.outcome in ("done", "refused"):
                self._idle.append(child)
            else:
                child.end()  # its libraries may be in any state
        return msgspec.msgpack.decode(self._result(reply), type=step.result)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().end()

    def _take(self) -> _Child:
        while self._idle:
            child = self._idle.pop()
            if child.process.poll() is None:
                return child
            child.end()  # it died idle, which is no document's fault
        return self._spawn()

    def _result(self, reply: Reply) -> msgspec.Raw:
        match reply.outcome:
            case "done":
                return reply.result
            case "refused":
                raise Refusal(reply.reason or Reason.DAMAGED, reply.detail)
            case "out-of-space":
                raise Outage("The spool is full.")
            case "out-of-memory":
                raise StepFailed(
                    Fault.CRASH, Reason.WORKER_CRASHED, f"a step needs over {self._memory >> 20} MB"
                )
            case "failed":
                raise StepFailed(Fault.TRANSIENT, Reason.PROCESSING_ERROR, reply.detail)
