"""One attempt at a task: fetch its inputs, run its steps in the sandbox, store what they made."""

import asyncio
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from scanledger.ledger.keys import Lost
from scanledger.ledger.vault import Box, chunks_of
from scanledger.processors import contract
from scanledger.processors.sandbox import Sandbox, Step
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


def previews_of(profile: Profile) -> list[Kind]:
    kinds: dict[str, Kind] = {"thumbnails": Kind.THUMBNAIL, "page-images": Kind.PAGE_IMAGE}
    return [kind for rendition, kind in kinds.items() if rendition in profile.renditions]


@dataclass
class Bench:
    """The scratch files of one attempt. None has a name, and all go when it ends."""

    job: Job
    box: Box
    sandbox: Sandbox
    context: contract.Context
    prefix: str
    spool: Path
    stored: list[Artifact] = field(default_factory=list)
    _files: ExitStack = field(default_factory=ExitStack)

    def close(self) -> None:
        self._files.close()

    def blank(self) -> File:
        # Unbuffered, since the child moves the file position that both sides share.
        return self._files.enter_context(tempfile.TemporaryFile(buffering=0, dir=self.spool))

    async def fetch(self, kind: Kind, number: int = 0) -> File:
        artifact = self.job.artifact(kind, number)
        if artifact is None:
            raise Lost(kind, "missing")
        return (await self.joined([artifact]))[0]

    async def joined(self, artifacts: Sequence[Artifact]) -> tuple[File, tuple[int, ...]]:
        file = self.blank()
        await asyncio.to_thread(self.box.copy, artifacts, file)
        return file, tuple(artifact.size for artifact in artifacts)

    async def store(self, kind: Kind, file: File, number: int = 0, size: int | None = None) -> None:
        self.stored.append(
            await asyncio.to_thread(self.box.put, self.prefix, kind, chunks_of(file, size), number)
        )

    async def validate(self, source: File) -> tuple[contract.Validation, File]:
        parts = self.blank()
        metadata = await asyncio.to_thread(self.box.metadata, self.job.artifact(Kind.METADATA))
        validation = await self.sandbox.run(
            VALIDATE, [source, parts], contract.Validate(self.context, metadata)
        )
        parts.seek(0)
        return validation, parts

    async def render(self, part: File, pages: Pages) -> File:
        rendered = self.blank()
        await self.sandbox.run(RENDER, [part, rendered], contract.Render(self.context, pages))
        return rendered

    async def assemble(
        self, source: File, rendered: File, sizes: tuple[int, ...]
    ) -> tuple[Rendering, File, File]:
        pdf, ocr = self.blank(), self.blank()
        request = contract.Assemble(self.context, sizes)
        return await self.sandbox.run(ASSEMBLE, [source, rendered, pdf, ocr], request), pdf, ocr

    async def finish(self, source: File, ocr: File) -> tuple[Rendering, File]:
        pdf = self.blank()
        return await self.sandbox.run(FINISH, [source, ocr, pdf], contract.Finish(self.context)), pdf

    async def check(self, source: File, pdf: File, ocr: File, pages: Pages) -> File:
        checked = self.blank()
        await self.sandbox.run(CHECK, [source, pdf, ocr, checked], contract.Check(self.context, pages))
        return checked

    async def judge(
        self, source: File, pdf: File, checked: File, sizes: tuple[int, ...]
    ) -> tuple[GateSummary, File, File]:
        job, evidence, text = self.job, self.blank(), self.blank()
        assert job.rendered and job.output_sha256
        metadata = await asyncio.to_thread(self.box.metadata, job.artifact(Kind.METADATA))
        request = contract.Judge(
            self.context, sizes, metadata, job.rendered.rendering, job.source_sha256, job.output_sha256
        )
        return await self.sandbox.run(JUDGE, [source, pdf, checked, evidence, text], request), evidence, text

    async def preview(self, kind: Kind, pages: Iterable[int]) -> None:
        step, inputs = PREVIEW, [await self.fetch(drawn_from(kind))]
        if kind is Kind.SOURCE_IMAGE:
            step, inputs = SOURCE_IMAGE, [*inputs, (await self.joined(self.job.artifacts(Kind.OCR)))[0]]
        for page in pages:
            request = contract.Preview(page, "thumbnail" if kind is Kind.THUMBNAIL else "page-image")
            with self.blank() as image:
                await self.sandbox.run(step, [*inputs, image], request)
                await self.store(kind, image, page)
