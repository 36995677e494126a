"""The steps of the document work and their order: on a desk for any file, and on a bench for a job's."""

import asyncio
import hashlib
import io
import os
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, NamedTuple

from scanledger.ledger.keys import Lost
from scanledger.ledger.vault import Box, chunks_of
from scanledger.processors import contract
from scanledger.processors.sandbox import Runner, Step
from scanledger.schemas.artifacts import Artifact, Kind, drawn_from
from scanledger.schemas.fold.state import Job
from scanledger.schemas.profile import Profile
from scanledger.schemas.results import GateSummary, Pages, Rendering

_WORK = "scanledger.processors"
VALIDATE = Step(f"{_WORK}.documents.validate:validate", contract.Validation)
RENDER = Step(f"{_WORK}.documents.render:render", type(None))
ASSEMBLE = Step(f"{_WORK}.documents.assemble:assemble", Rendering)
PREVIEW = Step(f"{_WORK}.documents.previews:preview", type(None))
SOURCE_IMAGE = Step(f"{_WORK}.source_image:source_image", type(None))
BIND = Step(f"{_WORK}.documents.excerpts:bind", type(None))
FINISH = Step(f"{_WORK}.documents.excerpts:finish", Rendering)
CHECK = Step(f"{_WORK}.gate.pages:check", type(None))
JUDGE = Step(f"{_WORK}.gate.verdict:judge", GateSummary)

File = IO[bytes]


class Copy(NamedTuple):
    """A searchable copy that the gate has not seen yet."""

    pdf: File
    ocr: File
    pages: int
    rendering: Rendering


class Judgement(NamedTuple):
    gate: GateSummary
    evidence: File
    text: File


def previews_of(profile: Profile) -> list[Kind]:
    kinds: dict[str, Kind] = {"thumbnails": Kind.THUMBNAIL, "page-images": Kind.PAGE_IMAGE}
    return [kind for rendition, kind in kinds.items() if rendition in profile.renditions]


def sha256_of(file: File) -> str:
    digest = hashlib.sha256()
    for chunk in chunks_of(file):
        digest.update(chunk)
    return digest.hexdigest()


class _Scratch(io.FileIO):
    """Unbuffered, since the child moves the file position that both sides share."""

    def write(self, data: Any) -> int:
        """A disk that fills takes a part and says nothing, and the cut source would then be refused."""
        rest = memoryview(data)
        while rest:
            rest = rest[super().write(rest) :]
        return len(data)


@dataclass
class Desk:
    """Runs steps on scratch files. None has a name, and all go when the desk is closed."""

    sandbox: Runner
    context: contract.Context
    spool: Path | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    _files: ExitStack = field(default_factory=ExitStack, init=False)

    def close(self) -> None:
        self._files.close()

    def blank(self) -> File:
        with tempfile.TemporaryFile(buffering=0, dir=self.spool) as file:
            return self._files.enter_context(_Scratch(os.dup(file.fileno()), "r+"))

    async def validate(self, source: File) -> tuple[contract.Validation, File]:
        parts, request = self.blank(), contract.Validate(self.context, await self._metadata())
        validation = await self.sandbox.run(VALIDATE, [source, parts], request)
        parts.seek(0)
        return validation, parts

    async def render(self, part: File, pages: Pages) -> File:
        rendered = self.blank()
        await self.sandbox.run(RENDER, [part, rendered], contract.Render(self.context, pages))
        return rendered

    async def assemble(self, source: File, rendered: File) -> tuple[Rendering, File, File]:
        pdf, ocr = self.blank(), self.blank()
        request = contract.Assemble(self.context)
        return await self.sandbox.run(ASSEMBLE, [source, rendered, pdf, ocr], request), pdf, ocr

    async def finish(self, source: File, ocr: File) -> tuple[Rendering, File]:
        pdf = self.blank()
        return await self.sandbox.run(FINISH, [source, ocr, pdf], contract.Finish(self.context)), pdf

    async def check(self, source: File, pdf: File, ocr: File, pages: Pages) -> File:
        checked = self.blank()
        await self.sandbox.run(CHECK, [source, pdf, ocr, checked], contract.Check(self.context, pages))
        return checked

    async def draw(self, kind: Kind, page: int, *inputs: File) -> File:
        step, image = SOURCE_IMAGE if kind is Kind.SOURCE_IMAGE else PREVIEW, self.blank()
        request = contract.Preview(page, "thumbnail" if kind is Kind.THUMBNAIL else "page-image")
        await self.sandbox.run(step, [*inputs, image], request)
        return image

    async def make_copy(self, source: File) -> Copy:
        """In one go, what workers do for a job as many tasks."""
        validation, parts = await self.validate(source)
        return await self.copy_parts(source, parts, validation.parts)

    async def copy_parts(self, source: File, parts: File, wanted: Sequence[contract.Part]) -> Copy:
        """The wanted parts lie end to end in `parts`, from its position on."""
        rendered = self.blank()
        for part in wanted:
            with self.blank() as own:
                own.writelines(chunks_of(parts, part.size))
                _move(await self.render(own if part.size else source, part.pages), rendered)
        rendering, pdf, ocr = await self.assemble(source, rendered)
        return Copy(pdf, ocr, wanted[-1].pages.last, rendering)

    async def verify(self, source: File, copy: Copy) -> Judgement:
        """The whole gate in one go."""
        checked = self.blank()
        for pages in contract.gate_ranges(copy.pages):
            _move(await self.check(source, copy.pdf, copy.ocr, pages), checked)
        digests = [await asyncio.to_thread(sha256_of, file) for file in (source, copy.pdf)]
        request = contract.Judge(self.context, await self._metadata(), copy.rendering, *digests)
        return await self._judge(source, copy.pdf, checked, request)

    async def _judge(self, source: File, pdf: File, checked: File, request: contract.Judge) -> Judgement:
        evidence, text = self.blank(), self.blank()
        gate = await self.sandbox.run(JUDGE, [source, pdf, checked, evidence, text], request)
        return Judgement(gate, evidence, text)

    async def _metadata(self) -> dict[str, Any]:
        return self.metadata


def _move(piece: File, joined: File) -> None:
    """Closes `piece`, since a long document has more of them than a process may hold open."""
    with piece:
        joined.writelines(chunks_of(piece))


@dataclass(kw_only=True)
class Bench(Desk):
    """The desk of one attempt at a job's task: it fetches its inputs, and stores what its steps made."""

    job: Job
    box: Box
    prefix: str
    stored: list[Artifact] = field(default_factory=list)

    async def fetch(self, kind: Kind, number: int = 0) -> File:
        artifact = self.job.artifact(kind, number)
        if artifact is None:
            raise Lost(kind, "missing")
        return await self.joined([artifact])

    async def joined(self, artifacts: Sequence[Artifact]) -> File:
        file = self.blank()
        await asyncio.to_thread(self.box.copy, artifacts, file)
        return file

    async def store(self, kind: Kind, file: File, number: int = 0, size: int | None = None) -> None:
        self.stored.append(
            await asyncio.to_thread(self.box.put, self.prefix, kind, chunks_of(file, size), number)
        )

    async def judge(self, source: File, pdf: File, checked: File) -> Judgement:
        job, metadata = self.job, await self._metadata()
        assert job.rendered and job.output_sha256
        request = contract.Judge(
            self.context, metadata, job.rendered.rendering, job.source_sha256, job.output_sha256
        )
        return await self._judge(source, pdf, checked, request)

    async def preview(self, kind: Kind, pages: Iterable[int]) -> None:
        inputs = [await self.fetch(drawn_from(kind))]
        if kind is Kind.SOURCE_IMAGE:
            inputs.append(await self.joined(self.job.artifacts(Kind.OCR)))
        for page in pages:
            with await self.draw(kind, page, *inputs) as image:
                await self.store(kind, image, page)

    async def _metadata(self) -> dict[str, Any]:
        return await asyncio.to_thread(self.box.metadata, self.job.artifact(Kind.METADATA))
