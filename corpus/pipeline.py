"""The document work on one file, from validation to the gate's verdict. Nothing is stored or published."""

import hashlib
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from io import BufferedIOBase
from tempfile import TemporaryFile
from typing import Any, BinaryIO, NamedTuple, cast

import msgspec

from scanledger.processors.contract import (
    Assemble,
    Check,
    Context,
    Judge,
    Render,
    Validate,
    Validation,
    gate_ranges,
)
from scanledger.processors.documents.assemble import assemble
from scanledger.processors.documents.render import render
from scanledger.processors.documents.validate import validate
from scanledger.processors.gate.evidence import Evidence
from scanledger.processors.gate.pages import check
from scanledger.processors.gate.verdict import judge
from scanledger.schemas.base import Value
from scanledger.schemas.results import Rendering

Step = Callable[..., Any]
Run = Callable[[Step, Sequence[BinaryIO], Any], Any]
"""Calls a step with its files and its request, and gives back its result."""


class Copy(NamedTuple):
    """A searchable copy that the gate has not seen yet."""

    pdf: BinaryIO
    ocr: BinaryIO
    pages: int
    rendering: Rendering


class Verified(Value, frozen=True):
    evidence: Evidence
    text: str


def direct(step: Step, files: Sequence[BinaryIO], request: object) -> Any:
    return step(*files, request)


def process(source: BinaryIO, context: Context, metadata: dict[str, Any], run: Run = direct) -> Verified:
    """Raises `Refusal` at bad input."""
    with make_copy(source, context, metadata, run) as copy:
        return verify(source, copy, context, metadata, run)


@contextmanager
def make_copy(
    source: BinaryIO, context: Context, metadata: dict[str, Any], run: Run = direct
) -> Iterator[Copy]:
    with (
        TemporaryFile() as parts,
        TemporaryFile() as rendered,
        TemporaryFile() as pdf,
        TemporaryFile() as ocr,
    ):
        validation: Validation = _call(run, validate, [source, parts], Validate(context, metadata))
        sizes = []
        for part in validation.parts:
            with TemporaryFile() as piece:
                piece.write(parts.read(part.size))
                inputs = [piece if part.size else source]
                sizes.append(_append(rendered, run, render, inputs, Render(context, part.pages)))
        rendering = _call(run, assemble, [source, rendered, pdf, ocr], Assemble(context, tuple(sizes)))
        yield Copy(pdf, ocr, validation.pages, rendering)


def verify(
    source: BinaryIO, copy: Copy, context: Context, metadata: dict[str, Any], run: Run = direct
) -> Verified:
    ranges = gate_ranges(copy.pages)
    with TemporaryFile() as checked, TemporaryFile() as evidence, TemporaryFile() as text:
        inputs = [source, copy.pdf, copy.ocr]
        sizes = tuple(_append(checked, run, check, inputs, Check(context, pages)) for pages in ranges)
        request = Judge(context, sizes, metadata, copy.rendering, _sha256(source), _sha256(copy.pdf))
        _call(run, judge, [source, copy.pdf, checked, evidence, text], request)
        return Verified(msgspec.json.decode(evidence.read(), type=Evidence), text.read().decode())


def _append(joined: BinaryIO, run: Run, step: Step, inputs: Sequence[BinaryIO], request: object) -> int:
    """Adds a step's one output to the end of `joined`, and gives its size."""
    with TemporaryFile() as out:
        _call(run, step, [*inputs, out], request)
        shutil.copyfileobj(out, joined)
        return out.tell()


def _call(run: Run, step: Step, files: Sequence[BinaryIO], request: object) -> Any:
    _rewind(files)
    result = run(step, files, request)
    _rewind(files)
    return result


def _rewind(files: Sequence[BinaryIO]) -> None:
    for file in files:
        file.flush()
        # By way of the end, which drops what Python has buffered: another process may have used the file.
        file.seek(0, 2)
        file.seek(0)


def _sha256(file: BinaryIO) -> str:
    _rewind([file])
    return hashlib.file_digest(cast(BufferedIOBase, file), "sha256").hexdigest()
