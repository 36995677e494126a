"""The document work on one file, from validation to the gate's verdict. Nothing is stored or published."""

import asyncio
import os
import pkgutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import Any, TypeVar, cast

import msgspec

from scanledger.ledger.vault import chunks_of
from scanledger.processors.contract import Context
from scanledger.processors.gate.evidence import Evidence
from scanledger.processors.sandbox import Runner, Step, rewind
from scanledger.processors.steps import Copy, Desk, File
from scanledger.schemas.base import Value

T = TypeVar("T")


class Verified(Value, frozen=True):
    evidence: Evidence
    text: str


class InProcess:
    """Runs steps with no sandbox and no limits, so only on files that can be trusted."""

    async def run(self, step: Step[T], files: Sequence[File], request: Value) -> T:
        rewind(files)
        with ExitStack() as stack:
            own = [stack.enter_context(os.fdopen(os.dup(file.fileno()), "r+b")) for file in files]
            # In a thread, because checking a signature starts an event loop of its own.
            return cast(
                T, await asyncio.to_thread(pkgutil.resolve_name(step.function), *own, request=request)
            )


IN_PROCESS = InProcess()


def process(
    source: File, context: Context, metadata: dict[str, Any], runner: Runner = IN_PROCESS
) -> Verified:
    """Raises `Refusal` at bad input."""
    with make_copy(source, context, metadata, runner) as copy:
        return verify(source, copy, context, metadata, runner)


@contextmanager
def make_copy(
    source: File, context: Context, metadata: dict[str, Any], runner: Runner = IN_PROCESS
) -> Iterator[Copy]:
    with closing(Desk(runner, context, metadata=metadata)) as desk:
        copy = asyncio.run(desk.make_copy(source))
        rewind([copy.pdf, copy.ocr])
        yield copy


def verify(
    source: File, copy: Copy, context: Context, metadata: dict[str, Any], runner: Runner = IN_PROCESS
) -> Verified:
    with closing(Desk(runner, context, metadata=metadata)) as desk:
        _, *outputs = asyncio.run(desk.verify(source, copy))
        evidence, text = (b"".join(chunks_of(file)) for file in outputs)
    return Verified(msgspec.json.decode(evidence, type=Evidence), text.decode())
