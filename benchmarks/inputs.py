"""The documents that the benchmarks send: the user's scans, and generated ones."""

import io
import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import img2pdf
import pikepdf

from scanledger.corpus import drawing, texts

_DPI = 300
_GENERATED = 8
_WORDS = (*texts.GOODS, *texts.PORTS, *texts.FAULTS)


@dataclass(frozen=True)
class Given:
    receipts: Path
    pages: Path
    quick: bool
    """Small sizes, which show that a benchmark runs and little else."""

    def size(self, full: int, quick: int) -> int:
        return quick if self.quick else full


def scans_in(folder: Path) -> list[Path]:
    """The files that have their true text beside them."""
    files = (path for path in sorted(folder.iterdir()) if path.suffix not in (".txt", ".json"))
    return [path for path in files if path.with_suffix(".txt").exists()]


def draw_scans(folder: Path) -> tuple[Path, Path]:
    """Stand-ins for a folder of receipts and one of pages."""
    receipts, pages = folder / "receipts", folder / "pages"
    for seed in range(_GENERATED):
        _draw(receipts / f"{seed}.jpg", texts.receipt(seed), seed, (3.2, 4.5))
        _draw(pages / f"{seed}.jpg", texts.claim(seed, 30), seed, drawing.A4)
    return receipts, pages


def _draw(path: Path, lines: list[str], seed: int, size: drawing.Inches) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(drawing.encode([drawing.scan(lines, seed=seed, size=size)], "JPEG"))
    path.with_suffix(".txt").write_text("\n".join(lines))


def as_pdf(scan: Path) -> bytes:
    layout = img2pdf.get_fixed_dpi_layout_fun((_DPI, _DPI))
    return bytes(img2pdf.convert(scan.read_bytes(), layout_fun=layout))


def bound(pdfs: Iterable[bytes]) -> bytes:
    with pikepdf.new() as whole:
        for pdf in pdfs:
            with pikepdf.open(io.BytesIO(pdf)) as one:
                whole.pages.extend(one.pages)
        return _saved(whole)


def bundle(scans: Sequence[Path], pages: int) -> bytes:
    """The scans in turn. A repeat costs as much as a new page: it has its own image, and none is cached."""
    return bound(islice(cycle(map(as_pdf, scans)), pages))


def born_digital(pages: int, seed: int, lines: int = 45) -> bytes:
    chance = random.Random(seed)
    with pikepdf.new() as pdf:
        font = pikepdf.Dictionary(
            Type=pikepdf.Name.Font, Subtype=pikepdf.Name.Type1, BaseFont=pikepdf.Name.Helvetica
        )
        resources = pdf.make_indirect(pikepdf.Dictionary(Font=pikepdf.Dictionary(F=font)))
        for _ in range(pages):
            text = " ".join(
                f"({' '.join(chance.choices(_WORDS, k=9))} {chance.randrange(10**8)}) '" for _ in range(lines)
            )
            page = pdf.add_blank_page()
            page.Resources = resources
            page.Contents = pdf.make_stream(f"BT /F 11 Tf 15 TL 60 750 Td {text} ET".encode())
        return _saved(pdf)


def _saved(pdf: pikepdf.Pdf) -> bytes:
    pdf.save(out := io.BytesIO(), deterministic_id=True)
    return out.getvalue()
