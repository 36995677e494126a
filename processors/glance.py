"""One page of a file that was never submitted. It is given no plane, so it cannot store or append."""

from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from scanledger.ledger.vault import chunks_of
from scanledger.processors import contract
from scanledger.processors.sandbox import Sandbox
from scanledger.processors.steps import Desk, File
from scanledger.schemas import media
from scanledger.schemas.artifacts import Kind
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
    with closing(Desk(sandbox, context, spool)) as desk:
        found, parts = await desk.validate(source)
        if page > found.pages:
            raise Denied(422, "no-preview", f"The file's last page is {found.pages}.", field="page")
        before = [part for part in found.parts if part.pages.last < page]
        wanted = found.parts[len(before)]
        parts.seek(sum(part.size for part in before))
        # A PDF is assembled whole. A part of images becomes a document of its own, numbered from 1.
        skipped = 0 if found.media_type == media.PDF else wanted.pages.first - 1
        pages = Pages(wanted.pages.first - skipped, wanted.pages.last - skipped)
        copy = await desk.copy_parts(source, parts, [contract.Part(pages, wanted.size)])
        image = await desk.draw(Kind.PAGE_IMAGE, page - skipped, copy.pdf)
        return Glance(b"".join(chunks_of(image)), found.pages)
