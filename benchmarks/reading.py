"""Speed and accuracy against OCRmyPDF, both on the same cores: `python -m benchmarks.reading FOLDER...`.

Each folder holds scans with their true text in NAME.txt. Our time is that of `scanledger ingest --out`, so it
runs from upload to the archived PDF on disk, gate included. Words are counted in what pdfium extracts.
"""

import argparse
import io
import json
import tempfile
from itertools import cycle, islice
from pathlib import Path

import img2pdf
import pikepdf
import pypdfium2 as pdfium

from benchmarks.common import Local, born_digital, local_stack, scans_in, timed
from benchmarks.peer import CORES, MODES, Peer, peer
from scanledger.corpus import examination
from scanledger.corpus.accuracy import Missed, runs_missed, words_missed

_DPI = 300


def as_pdf(scan: Path) -> bytes:
    """OCRmyPDF refuses images with no credible dpi, so it gets them wrapped, and is not timed for that."""
    return bytes(
        img2pdf.convert(scan.read_bytes(), layout_fun=img2pdf.get_fixed_dpi_layout_fun((_DPI, _DPI)))
    )


def bound(pages: list[bytes], out: Path) -> Path:
    with pikepdf.new() as pdf:
        for page in pages:
            with pikepdf.open(io.BytesIO(page)) as one:
                pdf.pages.extend(one.pages)
        pdf.save(out)
    return out


def texts_in(folder: Path) -> list[str]:
    return [
        page.get_textpage().get_text_range()
        for pdf in sorted(folder.glob("*.pdf"))
        for page in pdfium.PdfDocument(pdf)
    ]


def missed(truths: list[str], texts: list[str]) -> str:
    """Words as split at spaces, so that punctuation counts; and as runs of letters and digits."""
    pairs = list(zip(truths, texts, strict=True))
    shares = (
        sum((measure(*pair) for pair in pairs), Missed()).share for measure in (words_missed, runs_missed)
    )
    return "".join(f"{share:9.2%}" for share in shares)


def ingest(local: Local, sources: list[Path], out: Path) -> float:
    lines: list[str] = []
    seconds = timed(lambda: lines.extend(local.run("ingest", *sources, "--out", out, "--json").splitlines()))
    assert {json.loads(line)["state"] for line in lines} == {"archived"}, lines
    return seconds


def compare(
    local: Local, theirs: Peer, name: str, ours: list[Path], wrapped: list[Path], truths: list[str]
) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        seconds = ingest(local, ours, out := Path(scratch, "ours"))
        print(
            f"{name:24}{'Scanledger':30}{len(truths) / seconds:8.2f}{'':8}{missed(truths, texts_in(out))}",
            flush=True,
        )
        for mode in MODES:
            out = Path(scratch, mode)
            slower = timed(lambda out=out, mode=mode: theirs.read(wrapped, out, mode))  # type: ignore[misc]
            row = f"{len(truths) / slower:8.2f}{slower / seconds:7.2f}x{missed(truths, texts_in(out))}"
            print(f"{'':24}{'OCRmyPDF, ' + mode:30}{row}", flush=True)


def against_the_peer(folders: list[Path], scratch: Path) -> None:
    with local_stack() as local, peer() as theirs:
        samples = examination.write_samples(scratch / "samples")
        ingest(local, samples, scratch / "warm")
        theirs.read(
            [bound([as_pdf(scans_in(folders[0])[0])], scratch / f"warm-{n}.pdf") for n in range(CORES)],
            scratch / "w",
            "defaults",
        )
        print(f"{'':54}{'pages/s':>8}{'ours is':>8}{'missed':>9}{'of runs':>9}")
        for folder in folders:
            scans = scans_in(folder)
            truths, pages = (
                [scan.with_suffix(".txt").read_text() for scan in scans],
                [as_pdf(scan) for scan in scans],
            )
            singles = [
                bound([page], scratch / f"{scan.stem}.pdf") for scan, page in zip(scans, pages, strict=True)
            ]
            compare(local, theirs, f"{folder.name}, {len(scans)} files", scans, singles, truths)
            long = [bound(pages, scratch / f"{folder.name}-long.pdf")]
            compare(local, theirs, f"{folder.name}, one PDF", long, long, truths)


def typed_pages(scratch: Path) -> None:
    with local_stack() as local:
        for pages in (30, 30, 300, 3000):
            (source := scratch / "typed.pdf").write_bytes(
                born_digital(pages, seed=len(list(scratch.iterdir())))
            )
            seconds = ingest(local, [source], Path(tempfile.mkdtemp(dir=scratch)))
            print(f"Born-digital, {pages} pages: {pages / seconds:.0f} pages/s", flush=True)


def memory(folders: list[Path], scratch: Path) -> None:
    pages, peaks = [as_pdf(scan) for scan in scans_in(folders[0])[:30]], []
    for count in (30, 300):
        with local_stack() as local, local.peak("worker") as samples:
            seconds = ingest(
                local, [bound(list(islice(cycle(pages), count)), scratch / "long.pdf")], scratch / "memory"
            )
        peaks.append(peak := max(samples))
        print(
            f"{count} pages: {count / seconds:.2f} pages/s; worker and children peak at {peak / 1e6:.0f} MB"
        )
    print(f"Memory, 300 pages against 30: {peaks[1] / peaks[0]:.2f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", metavar="FOLDER", type=Path, nargs="+")
    parser.add_argument("--only", choices=("peer", "typed", "memory"))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        parts = {
            "peer": lambda: against_the_peer(arguments.folders, Path(folder)),
            "typed": lambda: typed_pages(Path(folder)),
            "memory": lambda: memory(arguments.folders, Path(folder)),
        }
        for name, part in parts.items():
            if arguments.only in (None, name):
                part()


if __name__ == "__main__":
    main()
