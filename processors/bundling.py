"""Binding pages of archived jobs into the source of a new one."""

import asyncio
import hashlib
import os
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from itertools import accumulate, groupby, pairwise, starmap
from typing import Annotated, NamedTuple

import msgspec

from scanledger.ledger.journal import Subject
from scanledger.ledger.lineage import link
from scanledger.ledger.store import CHUNK
from scanledger.processors.contract import Bind, Bound
from scanledger.processors.gate.evidence import Evidence
from scanledger.processors.steps import BIND, Bench, File
from scanledger.processors.workshop import Workshop
from scanledger.schemas.artifacts import Kind
from scanledger.schemas.denial import Denied
from scanledger.schemas.events import Excerpt, Link
from scanledger.schemas.fold.state import Job, State
from scanledger.schemas.fold.verdicts import Verdict
from scanledger.schemas.results import Pages

_Sizes = Annotated[list[Bound], msgspec.Meta(min_length=1)]


def excerpt_of(job: Job, pages: Pages | None) -> Excerpt:
    if job.erasure:
        raise Denied(410, "erased", "A source is erased, or is to be.", job=job.id)
    if job.state is not State.ARCHIVED or not (
        job.validated and job.output_sha256 and job.artifact(Kind.PDF)
    ):
        raise Denied(409, "not-archived", "A source has no promoted PDF.", job=job.id)
    pages = pages or Pages(1, job.validated.pages)
    if not 1 <= pages.first <= pages.last <= job.validated.pages:
        detail = f"Pages {pages.first}-{pages.last} are not among the job's {job.validated.pages}."
        raise Denied(422, "invalid-request", detail, field="pages", job=job.id)
    return Excerpt(job.document, job.id, job.source_sha256, job.output_sha256, pages)


def bundle_id(excerpts: Sequence[Excerpt], salt: str) -> str:
    """The same pages of the same outputs, on the same terms, are the same bundle."""
    return f"bundle-{hashlib.sha256(msgspec.json.encode([excerpts, salt])).hexdigest()[:32]}"


def between_separators(evidence: bytes, separator: str) -> list[Pages]:
    """From the barcodes that the gate recorded, so a retry finds the same. Separator sheets are left out."""
    pages = msgspec.json.decode(evidence, type=Evidence).pages
    runs = groupby(pages, key=lambda page: any(barcode.text == separator for barcode in page.barcodes))
    numbers = ([page.page for page in run] for is_separator, run in runs if not is_separator)
    return [Pages(run[0], run[-1]) for run in numbers]


class Bundle(NamedTuple):
    """A bundle's source, and the OCR output of its pages."""

    pdf: Iterator[bytes]
    ocr: Iterator[bytes]


def _cut(file: File, sizes: list[int]) -> list[Iterator[bytes]]:
    """Each part is read by its offset, so several can be at once."""

    def chunks(start: int, end: int) -> Iterator[bytes]:
        end = min(end, os.fstat(file.fileno()).st_size)  # the sizes are a sandboxed child's word
        return (os.pread(file.fileno(), min(CHUNK, end - at), at) for at in range(start, end, CHUNK))

    return list(starmap(chunks, pairwise(accumulate(sizes, initial=0))))


class _Opened(NamedTuple):
    bench: Bench
    pdf: File
    ocr: File


class Binder:
    """Reads each source once, however many bundles are made from it."""

    def __init__(
        self, workshop: Workshop, jobs: Sequence[Job], principal: str, stack: AsyncExitStack
    ) -> None:
        self._workshop, self._principal, self._stack = workshop, principal, stack
        self._jobs = {job.id: job for job in jobs}
        self._opened: dict[str, _Opened] = {}

    @asynccontextmanager
    async def bound(self, bundles: Mapping[str, Sequence[Excerpt]]) -> AsyncIterator[list[Bundle]]:
        """The first of the named bundles, and as many of the next as one step makes.

        All have the same sources. Only the first is registered, so a failure leaves no others in the ledger.
        """
        await self.register(*next(iter(bundles.items())))
        order = list(dict.fromkeys(excerpt.job for excerpts in bundles.values() for excerpt in excerpts))
        sources = [await self._open(self._jobs[job]) for job in order]
        bench = sources[0].bench
        wanted = tuple(tuple((order.index(e.job), e.pages) for e in one) for one in bundles.values())
        with bench.blank() as pdfs, bench.blank() as ocrs, bench.blank() as sizes:
            files = [pdfs, ocrs, sizes, *(file for source in sources for file in source[1:])]
            await bench.sandbox.run(BIND, files, Bind(bench.context, wanted))
            made = msgspec.json.decode(os.pread(sizes.fileno(), CHUNK, 0), type=_Sizes)
            pdf_parts, ocr_parts = _cut(pdfs, [m.pdf for m in made]), _cut(ocrs, [m.ocr for m in made])
            yield list(map(Bundle, pdf_parts, ocr_parts))

    async def register(self, name: str, excerpts: Sequence[Excerpt]) -> None:
        """Before a bundle is stored, so that an erasure of a source cannot miss it."""
        await asyncio.gather(*(self._link(self._jobs[job], name) for job in {e.job for e in excerpts}))

    async def _link(self, job: Job, name: str) -> None:
        decision = await link(
            self._workshop.plane, Subject.of(job), name, Link.REGISTERED, self._principal, "requested"
        )
        if decision.verdict not in (Verdict.APPLIED, Verdict.DUPLICATE):
            raise Denied(410, "erased", "A source has been erased or has expired meanwhile.", job=job.id)

    async def _open(self, job: Job) -> _Opened:
        if job.id not in self._opened:
            bench = await self._stack.enter_async_context(self._workshop.bench(job, job.admission.upload))
            self._opened[job.id] = _Opened(
                bench, *await asyncio.gather(bench.fetch(Kind.PDF), bench.fetch(Kind.OCR))
            )
        return self._opened[job.id]
