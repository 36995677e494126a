"""The fixed examination: ugly documents, drawn from seeds, each with the result that it must get."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from PIL import Image

from scanledger.corpus import marks, texts
from scanledger.corpus.drawing import A4, A5, DPI, LETTER, encode, scan, scanned, sheet
from scanledger.schemas.base import Value
from scanledger.schemas.checks import Note
from scanledger.schemas.results import Finding

BUNDLE_PAGES = 300
TILL_ROLL = (3.1, 4.0)
SLIP = (4.1, 1.6)


class Expected(Value, frozen=True):
    """Every document of the examination passes the gate."""

    pages: tuple[str, ...]
    """The true text of each page."""
    most_missed: float = 0.02
    """The share of the words that may be missed."""
    rotations: tuple[int, ...] | None = None
    notes: tuple[Finding, ...] = ()
    barcodes: tuple[str, ...] = ()


class Case(Value, frozen=True):
    name: str
    content: bytes
    expected: Expected


def cases(bundle_pages: int = BUNDLE_PAGES) -> Iterator[Case]:
    yield rotated_pages()
    yield faint_thermal()
    yield handwriting_near_the_edge()
    yield mixed_page_sizes()
    yield accented_names()
    yield duplicated_pages()
    yield signature_on_last_page()
    yield barcode_across_a_fold()
    yield bundle(bundle_pages)


def write_samples(folder: Path) -> list[Path]:
    """Four small scans to try the product on."""
    folder.mkdir(parents=True, exist_ok=True)
    samples = (faint_thermal(), accented_names(), barcode_across_a_fold(), signature_on_last_page())
    for case in samples:
        (folder / case.name).write_bytes(case.content)
    return [folder / case.name for case in samples]


def rotated_pages() -> Case:
    wording, turns = [texts.claim(seed) for seed in range(10, 14)], (0, 90, 180, 270)
    skewed = (scanned(sheet(lines), skew=skew) for lines, skew in zip(wording, (4, -1, 2, 0), strict=True))
    pages = [page.rotate(turn, expand=True) for page, turn in zip(skewed, turns, strict=True)]
    return Case("rotated-pages.pdf", encode(pages, "PDF"), Expected(_truth(wording), rotations=turns))


def faint_thermal() -> Case:
    lines = texts.receipt(20)
    paper = sheet(lines, size=TILL_ROLL)
    marks.fade(paper)
    page = scanned(paper, ink=170, paper=238)
    return Case("faint-thermal.jpg", encode([page], "JPEG"), Expected(_truth([lines]), most_missed=0.05))


def handwriting_near_the_edge() -> Case:
    lines, remarks = texts.claim(30), ["Checked at gate 7", "Two more boxes refused"]
    paper = sheet(lines)
    marks.write_by_hand(paper, remarks[0], (paper.width - 400, 42), seed=1)
    marks.write_by_hand(paper, remarks[1], (6, paper.height - 14), seed=2)
    content = encode([scanned(paper, skew=0)], "JPEG")
    return Case(
        "handwriting-near-the-edge.jpg", content, Expected(_truth([lines + remarks]), most_missed=0.04)
    )


def mixed_page_sizes() -> Case:
    wording = [texts.claim(40), texts.claim(41), texts.receipt(42), texts.claim(43)]
    sizes = (A4, (LETTER[1], LETTER[0]), TILL_ROLL, A5)
    pages = [scan(lines, size=size) for lines, size in zip(wording, sizes, strict=True)]
    return Case("mixed-page-sizes.pdf", encode(pages, "PDF"), Expected(_truth(wording)))


def accented_names() -> Case:
    lines = ["Consignees", *texts.ACCENTED]
    content = encode([sheet(lines, size=(A5[0], 3), dpi=300)], "PNG")
    return Case("accented-names.png", content, Expected(_truth([lines]), most_missed=0.05))


def duplicated_pages() -> Case:
    """The first sheet went through the feeder twice, with the blank back of another in between."""
    first, second = texts.claim(50), texts.claim(51)
    wording = [first, second, [], first]
    pages = [scanned(sheet(lines), seed=seed, skew=seed / 5) for seed, lines in enumerate(wording)]
    notes = (Finding(Note.BLANK_PAGE, (3,)), Finding(Note.DUPLICATED_PAGE, (4,)))
    return Case("duplicated-pages.pdf", encode(pages, "PDF"), Expected(_truth(wording), notes=notes))


def signature_on_last_page() -> Case:
    wording = [texts.claim(60), [*texts.claim(61, items=2), "Signed for the carrier"]]
    papers = [sheet(lines) for lines in wording]
    marks.sign(papers[-1], (140, 480))
    content = encode([scanned(paper) for paper in papers], "PDF")
    return Case("signature-on-last-page.pdf", content, Expected(_truth(wording)))


def barcode_across_a_fold() -> Case:
    lines, code = texts.claim(70), "BOL-2047-5518"
    paper = sheet(lines)
    marks.print_barcode(paper, code, (200, paper.height // 2 - 70))
    marks.fold(paper, paper.height // 2)
    content = encode([scanned(paper, skew=1)], "JPEG")
    return Case("barcode-across-a-fold.jpg", content, Expected(_truth([lines]), barcodes=(code,)))


def bundle(pages: int) -> Case:
    """Small faxed slips that look much alike, so that a page out of place is hard to see."""
    wording = [
        [f"Slip {page} of {pages}", *texts.claim(1000 + page, items=0)] for page in range(1, pages + 1)
    ]
    slips = [sheet(lines, size=SLIP, dpi=DPI).convert("1", dither=Image.Dither.NONE) for lines in wording]
    return Case("bundle.tif", encode(slips, "TIFF"), Expected(_truth(wording)))


def _truth(wording: Sequence[Sequence[str]]) -> tuple[str, ...]:
    return tuple("\n".join(lines) for lines in wording)
