"""Speed and accuracy against OCRmyPDF on the same cores, and the speed of pages that need no OCR.

Our time is that of `scanledger ingest --out`, so it runs from upload to the archived PDF on disk, gate
included. OCRmyPDF refuses images with no credible dpi, so it gets them wrapped as PDFs, and is not timed for
that. Words are counted in what pdfium extracts.
"""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pypdfium2 as pdfium

from benchmarks.figures import row, table, timed
from benchmarks.inputs import Given, as_pdf, born_digital, bound, scans_in
from benchmarks.local import Local, local_stack
from benchmarks.peer import CORES, MODES, Peer, peer
from scanledger.corpus.accuracy import Missed, runs_missed, words_missed


class Input(NamedTuple):
    name: str
    ours: list[Path]
    theirs: list[Path]
    truths: list[str]


def run(given: Given) -> None:
    with local_stack() as local, peer() as theirs:
        warming = scans_in(given.receipts)[: 2 * CORES]
        _ingest(local, _written(local, [as_pdf(scan) + b"\n" for scan in warming]))
        theirs.read(_written(local, [as_pdf(scan) for scan in warming]), _scratch(local), "defaults")
        table(
            "Input", "Read by", "Pages/s", "Times as long as ours", "Words missed", "Runs of letters missed"
        )
        for name, folder in (("receipts", given.receipts), ("pages", given.pages)):
            for one in _inputs(local, name, scans_in(folder)[: 2 if given.quick else None]):
                _compare(local, theirs, one)
        pages = given.size(3000, 30)
        seconds, _ = _ingest(local, _written(local, [born_digital(pages, seed=0)]))
        row(f"{pages:,} born-digital pages", "Scanledger", pages / seconds, "", "", "")


def _scratch(local: Local) -> Path:
    return Path(tempfile.mkdtemp(dir=local.folder))


def _written(local: Local, pdfs: Sequence[bytes]) -> list[Path]:
    folder = _scratch(local)
    paths = [folder / f"{number:06}.pdf" for number in range(len(pdfs))]
    for path, pdf in zip(paths, pdfs, strict=True):
        path.write_bytes(pdf)
    return paths


def _inputs(local: Local, name: str, scans: list[Path]) -> list[Input]:
    truths, pages = [scan.with_suffix(".txt").read_text() for scan in scans], [as_pdf(scan) for scan in scans]
    whole = _written(local, [bound(pages)])
    return [
        Input(f"{len(scans)} {name}", scans, _written(local, pages), truths),
        Input("The same as one PDF", whole, whole, truths),
    ]


def _ingest(local: Local, sources: list[Path]) -> tuple[float, Path]:
    out = _scratch(local)
    return timed(local.run, "ingest", *sources, "--out", out), out


def _compare(local: Local, theirs: Peer, one: Input) -> None:
    ours, out = _ingest(local, one.ours)
    row(one.name, "Scanledger", len(one.truths) / ours, "", *_missed(one.truths, out))
    for mode in MODES:
        seconds = timed(theirs.read, one.theirs, out := _scratch(local), mode)
        row("", f"OCRmyPDF, {mode}", len(one.truths) / seconds, seconds / ours, *_missed(one.truths, out))


def _missed(truths: list[str], folder: Path) -> list[str]:
    """Words as split at spaces, so that punctuation counts; and as runs of letters and digits."""
    pages = (page for pdf in sorted(folder.glob("*.pdf")) for page in pdfium.PdfDocument(pdf))
    pairs = list(zip(truths, (page.get_textpage().get_text_range() for page in pages), strict=True))
    totals = (sum((measure(*pair) for pair in pairs), Missed()) for measure in (words_missed, runs_missed))
    return [f"{total.share:.2%}" for total in totals]
