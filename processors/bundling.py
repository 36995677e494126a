"""Binding pages of archived jobs into the source of a new one."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from itertools import groupby
from typing import NamedTuple

import msgspec

from scanledger.ledger.journal import Subject
from scanledger.ledger.lineage import link
from scanledger.processors.contract import Bind
from scanledger.processors.gate.evidence import Evidence
from scanledger.processors.steps import BIND, Bench, File
from scanledger.processors.workshop import Workshop
from scanledger.schemas.artifacts import Kind
from scanledger.schemas.denial import Denied
from scanledger.schemas.events import Excerpt, Link
from scanledger.schemas.fold.state import Job, State
from scanledger.schemas.fold.verdicts import Verdict
from scanledger.schemas.results import Pages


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
    async def bound(self, name: str, excerpts: Sequence[Excerpt]) -> AsyncIterator[tuple[File, File]]:
        """The bundle's source, and the OCR output of its pages."""
        order = list(dict.fromkeys(excerpt.job for excerpt in excerpts))
        await asyncio.gather(*(self._register(self._jobs[job], name) for job in order))
        sources = [await self._open(self._jobs[job]) for job in order]
        bench = sources[0].bench
        request = Bind(
            bench.context, tuple((order.index(excerpt.job), excerpt.pages) for excerpt in excerpts)
        )
        with bench.blank() as pdf, bench.blank() as ocr:
            await bench.sandbox.run(
                BIND, [pdf, ocr, *(file for source in sources for file in source[1:])], request
            )
            yield pdf, ocr

    async def _register(self, job: Job, name: str) -> None:
        # Before the first read, so that an erasure of the source cannot miss the bundle.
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
