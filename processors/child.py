"""The sandboxed side: runs steps of the document work on the files that it is handed."""

import errno
import inspect
import pkgutil
import resource
import socket
import sys
import time
import traceback
from contextlib import ExitStack
from multiprocessing.connection import Connection
from multiprocessing.reduction import recvfds
from pathlib import Path
from typing import Generic, Literal, TypeVar

import msgspec

from scanledger.processors.confinement import Confines, confine
from scanledger.schemas.base import Value
from scanledger.schemas.reasons import Reason, Refusal

T = TypeVar("T")

LENGTH_BYTES = 4


class Call(Value, frozen=True):
    step: str
    files: int
    seconds: int
    request: msgspec.Raw


class Done(Value, Generic[T], frozen=True, tag=True):
    result: T


class Stopped(Value, frozen=True, tag=True):
    outcome: Literal["refused", "failed", "out-of-memory", "out-of-space"]
    reason: Reason | None = None
    detail: str = ""


def framed(reply: Done[object] | Stopped) -> bytes:
    body = msgspec.msgpack.encode(reply)
    return len(body).to_bytes(LENGTH_BYTES) + body


def _perform(call: Call, descriptors: list[int]) -> Done[object] | Stopped:
    _, most = resource.getrlimit(resource.RLIMIT_CPU)
    resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + call.seconds + 1, most))
    try:
        with ExitStack() as stack:
            files = [stack.enter_context(open(descriptor, "r+b")) for descriptor in descriptors]  # noqa: PTH123
            step = pkgutil.resolve_name(call.step)
            *_, request = inspect.signature(step, eval_str=True).parameters.values()
            result = step(
                *files, **{request.name: msgspec.msgpack.decode(call.request, type=request.annotation)}
            )
        return Done(result)
    except Refusal as refusal:
        return Stopped("refused", reason=refusal.reason, detail=refusal.detail)
    except MemoryError:
        return Stopped("out-of-memory")
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return Stopped("out-of-space")
        return Stopped("failed", detail=whereabouts(error))


def whereabouts(error: BaseException) -> str:
    """An error's type and place, without its message, which could quote the document."""
    frames = traceback.extract_tb(error.__traceback__)
    ours = [frame for frame in frames if "processors" in Path(frame.filename).parts] or frames
    return f"{type(error).__name__} in {Path(ours[-1].filename).name}, line {ours[-1].lineno}"


def main(descriptor: int, memory: int, confines: Confines, warm: list[str]) -> None:
    confine(confines)
    resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for step in warm:
        pkgutil.resolve_name(step)
    with socket.socket(fileno=descriptor) as channel, Connection(channel.dup().detach()) as connection:
        while True:
            call = msgspec.msgpack.decode(connection.recv_bytes(), type=Call)
            channel.sendall(framed(_perform(call, recvfds(channel, call.files))))


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), msgspec.json.decode(sys.argv[3], type=Confines), sys.argv[4:])
