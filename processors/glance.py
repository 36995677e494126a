"""One page of a file that was never submitted. It is given no plane, so it cannot store or append."""

import io
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from scanledger.ledger.vault import chunks_of
from scanledger.processors import contract, steps
from scanledger.processors.sandbox import Sandbox
from scanledger.processors.steps import File
from scanledger.schemas import media
from scanledger.schemas.denial import Denied
from scanledger.schemas.limits import Limits
from scanledger.schemas.profile import Profile
from scanledger.schemas.results import Pages


class Glance(NamedTuple):
    png: bytes
    pages: int


def context_for(profile: Profile, limits: Limits) -> contract.Context:
    """The profile's refusals, without its OCR, and without its rules for metadata, as there is none."""
    bare = replace(profile, renditions=("original",), metadata_schema=None)
    return contract.Context(bare, "preview", limits, contract.Tools(models=""))


async def glance(sandbox: Sandbox, context: contract.Context, spool: Path, source: File, page: int) -> Glance:
    """The pipeline's own steps, on only the part that holds the page."""
    with ExitStack() as files:
        parts, part, rendered, pdf, ocr, image = (
            files.enter_context(tempfile.TemporaryFile(buffering=0, dir=spool)) for _ in range(6)
        )
        found = await sandbox.run(steps.VALIDATE, [source, parts], contract.Validate(context, {}))
        if page > found.pages:
            raise Denied(422, "no-preview", f"The file's last page is {found.pages}.", field="page")
        wanted = _cut(found, page, parts, part)
        # A PDF is assembled whole. A part of images becomes a document of its own, numbered from 1.
        skipped = 0 if found.media_type == media.PDF else wanted.pages.first - 1
        render = contract.Render(context, Pages(wanted.pages.first - skipped, wanted.pages.last - skipped))
        await sandbox.run(steps.RENDER, [part if wanted.size else source, rendered], render)
        assemble = contract.Assemble(context, (rendered.seek(0, io.SEEK_END),))
        await sandbox.run(steps.ASSEMBLE, [source, rendered, pdf, ocr], assemble)
        await sandbox.run(steps.PREVIEW, [pdf, image], contract.Preview(page - skipped, "page-image"))
        return Glance(b"".join(chunks_of(image)), found.pages)


def _cut(found: contract.Validation, page: int, parts: File, out: File) -> contract.Part:
    before = [part for part in found.parts if part.pages.last < page]
    wanted = found.parts[len(before)]
    parts.seek(sum(part.size for part in before))
    out.writelines(chunks_of(parts, wanted.size))
    return wanted
