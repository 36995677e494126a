"""Warm child processes for the document work, with limits on memory and time, and no credentials."""

import asyncio
import os
import select
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from functools import partial
from multiprocessing.connection import Connection
from multiprocessing.reduction import sendfds
from typing import IO, Generic, NamedTuple, Protocol, TypeVar

import msgspec

from scanledger.processors.child import LENGTH_BYTES, Call, Done, Stopped
from scanledger.processors.confinement import Confines
from scanledger.schemas.base import Value
from scanledger.schemas.events import Fault
from scanledger.schemas.reasons import Reason, Refusal
from scanledger.services import Outage

T = TypeVar("T")

_PASSED_ON = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "ONEDNN_MAX_CPU_ISA", "OV_CPU_MAX_ISA")
_ONE_THREAD = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_THREAD_LIMIT": "1",
    "MALLOC_ARENA_MAX": "1",
}
_NO_HOME = {"HOME": "/nonexistent"}  # libraries ask for one, which fails for a user with no passwd entry
_NICENESS = 15  # so that rendering never slows intake
_LONGEST_REPLY = 16 * 1024 * 1024


class Step(NamedTuple, Generic[T]):
    function: str
    result: type[T]


class Runner(Protocol):
    async def run(self, step: Step[T], files: Sequence[IO[bytes]], request: Value) -> T:
        """The step gets each file from its start, and leaves its position anywhere."""


class StepFailed(Exception):
    def __init__(self, fault: Fault, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.fault, self.reason, self.detail = fault, reason, detail


def rewind(files: Iterable[IO[bytes]]) -> None:
    for file in files:
        file.flush()
        os.lseek(file.fileno(), 0, os.SEEK_SET)


def receive(channel: socket.socket, result: type[T], seconds: float) -> Done[T] | Stopped | None:
    """A child's reply, or None if it is not whole in time. Raises OSError if it is cut short or garbled.

    A document may have taken the child over, so neither the length nor the pace of a reply is left to it.
    """
    deadline, waiting = time.monotonic() + seconds, select.poll()
    waiting.register(channel, select.POLLIN)

    def read(size: int) -> bytearray:
        data = bytearray()
        while len(data) < size:
            if not waiting.poll(1000 * max(0, deadline - time.monotonic())):
                raise TimeoutError
            if not (more := channel.recv(size - len(data))):
                raise ConnectionError("the reply is cut short")
            data += more
        return data

    try:
        if (size := int.from_bytes(read(LENGTH_BYTES))) > _LONGEST_REPLY:
            raise ConnectionError("the reply is too long")
        reply: Done[T] | Stopped = msgspec.msgpack.decode(read(size), type=Done[result] | Stopped)  # type: ignore[valid-type]
    except TimeoutError:
        return None
    except (ValueError, RecursionError):
        raise ConnectionError("the reply is garbled") from None
    return reply


class _Child:
    def __init__(self, memory: int, confines: Confines, warm: Sequence[str]) -> None:
        self._channel, theirs = socket.socketpair()
        self._connection = Connection(self._channel.dup().detach())
        inherited = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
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
                env=inherited | _ONE_THREAD | _NO_HOME,
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,  # parsers quote what they choke on
            )
        os.setpriority(os.PRIO_PROCESS, self.process.pid, max(_NICENESS, os.getpriority(os.PRIO_PROCESS, 0)))

    def call(self, call: Call, files: Sequence[IO[bytes]], result: type[T]) -> Done[T] | Stopped:
        try:
            self._connection.send_bytes(msgspec.msgpack.encode(call))
            sendfds(self._channel, [file.fileno() for file in files])
            # Wall time is longer than CPU time, as a busy machine gives this child only a share.
            if reply := receive(self._channel, result, 3 * call.seconds):
                return reply
        except OSError:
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
        rewind(files)
        call = Call(step.function, len(files), self._seconds, msgspec.Raw(msgspec.msgpack.encode(request)))
        async with self._room:
            child = self._take()
            try:
                reply = await asyncio.to_thread(child.call, call, files, step.result)
            except BaseException:
                child.end()
                raise
            if isinstance(reply, Done) or reply.outcome == "refused":
                self._idle.append(child)
            else:
                child.end()  # its libraries may be in any state
        if isinstance(reply, Stopped):
            raise self._error(reply)
        return reply.result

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

    def _error(self, reply: Stopped) -> Exception:
        match reply.outcome:
            case "refused":
                return Refusal(reply.reason or Reason.DAMAGED, reply.detail)
            case "out-of-space":
                return Outage("The spool is full.")
            case "out-of-memory":
                return StepFailed(
                    Fault.CRASH, Reason.WORKER_CRASHED, f"a step needs over {self._memory >> 20} MB"
                )
            case "failed":
                return StepFailed(Fault.TRANSIENT, Reason.PROCESSING_ERROR, reply.detail)
