"""What each rendition costs: CPU seconds a page, bytes against the source's, and the gate's share.

The steps run in this process, warm and on one core. Storage, encryption and the log are left out.
"""

import argparse
import asyncio
import io
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TypeVar

from scanledger.corpus.pipeline import InProcess
from scanledger.processors import steps
from scanledger.processors.contract import Context
from scanledger.processors.sandbox import Step
from scanledger.processors.steps import Desk, File
from scanledger.runtime.tools import tools_for
from scanledger.schemas.artifacts import Kind
from scanledger.schemas.base import Value
from scanledger.schemas.limits import Limits
from scanledger.schemas.profile import Profile, Rendition
from scanledger.schemas.reasons import Refusal

T = TypeVar("T")

_COPIES: tuple[Rendition, ...] = ("original", "ocr")
_IMAGES = {"page-images": Kind.PAGE_IMAGE, "thumbnails": Kind.THUMBNAIL}
_GATE = (steps.CHECK, steps.JUDGE)
_NOT_DOCUMENTS = (".txt", ".json", ".md", ".tsv")


class Cost(InProcess):
    """Runs a rendition's steps, and adds up what they take and make."""

    def __init__(self) -> None:
        self.seconds = self.gate_seconds = 0.0
        self.made = self.records = self.held_back = 0

    async def run(self, step: Step[T], files: Sequence[File], request: Value) -> T:
        start = time.process_time()
        result = await super().run(step, files, request)
        spent = time.process_time() - start
        self.seconds += spent
        self.gate_seconds += spent if step in _GATE else 0
        return result


def _size(*files: File) -> int:
    return sum(file.seek(0, io.SEEK_END) for file in files)


async def _add(source: File, rendition: Rendition, costs: dict[str, Cost]) -> int:
    """Gives the number of pages. Page images are drawn from the searchable copy."""
    profile, cost = Profile(renditions=(rendition,)), costs[rendition]
    with closing(Desk(cost, Context(profile, rendition, Limits(), tools_for(profile)))) as desk:
        copy = await desk.make_copy(source)
        gate, evidence, text = await desk.verify(source, copy)
        cost.made += _size(copy.pdf)
        cost.records += _size(copy.ocr, evidence, text)
        cost.held_back += bool(gate.failed)
        for name, kind in _IMAGES.items() if rendition == "ocr" else ():
            desk.sandbox = costs[name]
            for page in range(1, copy.pages + 1):
                with await desk.draw(kind, page, copy.pdf) as image:
                    costs[name].made += _size(image)
    return copy.pages


async def measure(paths: Sequence[Path]) -> tuple[dict[str, Cost], Counter[str]]:
    costs, totals = {name: Cost() for name in (*_COPIES, *_IMAGES)}, Counter[str]()
    for path in paths:
        with path.open("rb") as source:
            try:
                pages = [await _add(source, rendition, costs) for rendition in _COPIES]
            except Refusal as refusal:
                raise SystemExit(f"{path} is refused ({refusal}). Take it out of the folder.") from None
            totals.update(files=1, pages=pages[0], bytes=_size(source))
    return costs, totals


def report(folder: Path, costs: dict[str, Cost], totals: Counter[str]) -> None:
    pages, stored = totals["pages"], totals["bytes"]
    print(f"\n{folder.name}: {totals['files']} files, {pages} pages, {stored / pages / 1000:.0f} KB a page")
    print(
        "| Rendition | CPU s a page | The gate's share | Bytes, source = 1 | Records, KB a page | To review |"
    )
    print("|---|---|---|---|---|---|")
    for name, cost in costs.items():
        share, records, held_back = (
            (f"{cost.gate_seconds / cost.seconds:.0%}", f"{cost.records / pages / 1000:.1f}", cost.held_back)
            if name in _COPIES
            else ("", "", "")
        )
        cells = f"{cost.seconds / pages:.3f} | {share} | {cost.made / stored:.2f} | {records} | {held_back}"
        print(f"| `{name}` | {cells} |")


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, metavar="DIR")
    parser.add_argument("--most", type=int, help="take only so many files of each folder, evenly spread")
    arguments = parser.parse_args(argv)
    for folder in arguments.folders:
        paths = sorted(p for p in folder.glob("*") if p.is_file() and p.suffix not in _NOT_DOCUMENTS)
        if not paths:
            parser.error(f"{folder} holds no documents")
        paths = paths[:: max(1, len(paths) // (arguments.most or len(paths)))][: arguments.most]
        asyncio.run(measure(paths[:1]))  # loads the libraries and the models
        report(folder, *asyncio.run(measure(paths)))


if __name__ == "__main__":
    main()
