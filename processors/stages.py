"""What each task does, and the fact that it ends in."""

from collections.abc import Awaitable, Callable

from scanledger.processors.contract import Part, gate_ranges
from scanledger.processors.steps import Bench, File, previews_of
from scanledger.schemas import events
from scanledger.schemas.artifacts import Artifact, Kind
from scanledger.schemas.fold import tasks
from scanledger.schemas.messages import Task
from scanledger.schemas.results import Pages, Rendering
from scanledger.schemas.validator import VALIDATOR


async def perform(bench: Bench, task: Task) -> events.Fact:
    step, number = tasks.split(task.name)
    if not number:
        return await _WHOLE[step](bench, task)
    await _RANGES[step](bench, number)
    return events.RangeFinished(*result_of(bench, task))


def result_of(bench: Bench, task: Task) -> tuple[str, int, str, tuple[Artifact, ...]]:
    return task.name, task.attempt, bench.job.source_sha256, tuple(bench.stored)


async def _validate(bench: Bench, task: Task) -> events.Fact:
    found, parts = await bench.validate(await bench.fetch(Kind.SOURCE))
    # A bundle comes with what was read from its pages, so there is nothing to spread over workers.
    planned = (Part(Pages(1, found.pages), 0),) if bench.job.artifact(Kind.OCR) else found.parts
    for number, part in enumerate(planned, 1):
        if part.size:
            await bench.store(Kind.PART, parts, number, part.size)
    ranges = tuple(part.pages for part in planned)
    return events.Validated(
        *result_of(bench, task), VALIDATOR, found.media_type, found.pages, ranges, found.public_fields
    )


async def _rendered_range(bench: Bench, number: int, source: File | None = None) -> File:
    assert bench.job.validated
    if bench.job.artifact(Kind.PART, number):
        part = await bench.fetch(Kind.PART, number)
    else:
        part = source or await bench.fetch(Kind.SOURCE)
    return await bench.render(part, bench.job.validated.parts[number - 1])


async def _render_range(bench: Bench, number: int) -> None:
    await bench.store(Kind.RENDERED, await _rendered_range(bench, number), number)


async def _render(bench: Bench, task: Task) -> events.Fact:
    assert bench.job.validated
    source = await bench.fetch(Kind.SOURCE)
    make = _finished_bundle if bench.job.artifact(Kind.OCR) else _assembled
    rendering = await make(bench, source)
    return events.Rendered(*result_of(bench, task), rendering, gate_ranges(bench.job.validated.pages))


async def _assembled(bench: Bench, source: File) -> Rendering:
    if ranges := bench.job.artifacts(Kind.RENDERED):
        rendered = await bench.joined(ranges)
    else:
        rendered = await _rendered_range(bench, 1, source)
    rendering, pdf, ocr = await bench.assemble(source, rendered)
    await bench.store(Kind.PDF, pdf)
    await bench.store(Kind.OCR, ocr)
    return rendering


async def _finished_bundle(bench: Bench, source: File) -> Rendering:
    rendering, pdf = await bench.finish(source, await bench.fetch(Kind.OCR))
    await bench.store(Kind.PDF, pdf)
    return rendering


async def _checked_range(bench: Bench, number: int, source: File, pdf: File) -> File:
    assert bench.job.rendered
    return await bench.check(source, pdf, await bench.fetch(Kind.OCR), bench.job.rendered.ranges[number - 1])


async def _check_range(bench: Bench, number: int) -> None:
    checked = await _checked_range(bench, number, await bench.fetch(Kind.SOURCE), await bench.fetch(Kind.PDF))
    await bench.store(Kind.CHECKED, checked, number)


async def _promote(bench: Bench, task: Task) -> events.Fact:
    assert bench.job.output_sha256
    source, pdf = await bench.fetch(Kind.SOURCE), await bench.fetch(Kind.PDF)
    if ranges := bench.job.artifacts(Kind.CHECKED):
        checked = await bench.joined(ranges)
    else:
        checked = await _checked_range(bench, 1, source, pdf)
    gate, evidence, text = await bench.judge(source, pdf, checked)
    await bench.store(Kind.EVIDENCE, evidence)
    await bench.store(Kind.TEXT, text)
    previews = bool(previews_of(bench.context.profile))
    return events.Judged(*result_of(bench, task), bench.job.output_sha256, gate, previews)


async def _preview_range(bench: Bench, number: int) -> None:
    assert bench.job.rendered
    pages = bench.job.rendered.ranges[number - 1]
    for kind in previews_of(bench.context.profile):
        await bench.preview(kind, range(pages.first, pages.last + 1))


_WHOLE: dict[str, Callable[[Bench, Task], Awaitable[events.Fact]]] = {
    "validate": _validate,
    "render": _render,
    "promote": _promote,
}
_RANGES: dict[str, Callable[[Bench, int], Awaitable[None]]] = {
    "render": _render_range,
    "promote": _check_range,
    "preview": _preview_range,
}
