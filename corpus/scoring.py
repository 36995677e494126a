"""Scores a profile on the examination or on a folder with truth, and sets scores side by side."""

import io
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO, Literal

import msgspec
from msgspec.structs import replace
from rich import box
from rich.console import Console
from rich.table import Table

from scanledger.corpus import examination
from scanledger.corpus.accuracy import Missed, words_missed
from scanledger.corpus.examination import Case, Expected
from scanledger.corpus.pipeline import IN_PROCESS, Verified, process
from scanledger.processors.contract import Context
from scanledger.processors.sandbox import Runner
from scanledger.schemas.base import Value
from scanledger.schemas.reasons import Refusal

NOT_DOCUMENTS = (".txt", ".json")


class DocumentScore(Value, frozen=True):
    name: str
    outcome: Literal["passed", "review", "refused"]
    reasons: tuple[str, ...]
    pages: int
    text: Missed
    seconds: float
    surprises: tuple[str, ...] = ()
    """How the result departs from what the examination expects."""

    @property
    def passed(self) -> bool:
        return self.outcome == "passed" and not self.surprises


class Score(Value, frozen=True):
    profile_version: str
    documents: tuple[DocumentScore, ...]

    @property
    def text(self) -> Missed:
        return sum((document.text for document in self.documents), Missed())

    @property
    def passed(self) -> bool:
        return all(document.passed for document in self.documents)


class Comparison(Value, frozen=True):
    first: Score
    second: Score
    better: tuple[str, ...]
    """The documents on which the second profile did better: by its outcome, or else by words missed."""
    worse: tuple[str, ...]


def score_examination(
    context: Context, runner: Runner = IN_PROCESS, bundle_pages: int = examination.BUNDLE_PAGES
) -> Score:
    """Tests how a profile reads. What it demands of its own kind of document is set aside."""
    context = _without_metadata(context)
    context = replace(context, profile=replace(context.profile, required_fields=(), require_signature=False))
    scores = (_score_case(case, context, runner) for case in examination.cases(bundle_pages))
    return Score(context.profile_version, tuple(scores))


def score_folder(folder: Path, context: Context, runner: Runner = IN_PROCESS) -> Score:
    """Scores each file that has its true text in NAME.txt. NAME.json, if there is one, is its metadata."""
    files = (path for path in sorted(folder.iterdir()) if path.is_file() and path.suffix not in NOT_DOCUMENTS)
    paths = [path for path in files if path.with_suffix(".txt").is_file()]
    if not paths:
        raise ValueError(
            f"Nothing to score in {folder}: put the true text of each scan beside it, as NAME.txt."
        )
    truths = [(_truth(path.with_suffix(".txt")), _metadata(path.with_suffix(".json"))) for path in paths]
    scores = []
    for path, (truth, metadata) in zip(paths, truths, strict=True):
        with path.open("rb") as source:
            fitted = _without_metadata(context) if metadata is None else context
            scores.append(score_document(path.name, source, truth, fitted, metadata or {}, runner)[0])
    return Score(context.profile_version, tuple(scores))


def score_document(
    name: str,
    source: BinaryIO,
    truth: str,
    context: Context,
    metadata: dict[str, Any],
    runner: Runner = IN_PROCESS,
) -> tuple[DocumentScore, Verified | None]:
    start = time.perf_counter()
    try:
        result = process(source, context, metadata, runner)
    except Refusal as refusal:
        seconds = time.perf_counter() - start
        return DocumentScore(name, "refused", (refusal.reason,), 0, words_missed(truth, ""), seconds), None
    failed = tuple(finding.code for finding in result.evidence.verdict.failed)
    measured = (result.evidence.source_pages, words_missed(truth, result.text), time.perf_counter() - start)
    return DocumentScore(name, "review" if failed else "passed", failed, *measured), result


def compare(first: Score, second: Score) -> Comparison:
    if [one.name for one in first.documents] != [other.name for other in second.documents]:
        raise ValueError("Only scores of the same documents can be compared.")
    pairs = list(zip(first.documents, second.documents, strict=True))
    better = tuple(one.name for one, other in pairs if _faults(other) < _faults(one))
    worse = tuple(one.name for one, other in pairs if _faults(other) > _faults(one))
    return Comparison(first, second, better, worse)


def format_table(result: Score | Comparison) -> str:
    scores = [result] if isinstance(result, Score) else [result.first, result.second]
    table = Table("Document", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for score in scores:
        table.add_column(score.profile_version)
        table.add_column("Words missed", justify="right")
        table.add_column("Seconds", justify="right")
    for row in zip(*(score.documents for score in scores), strict=True):
        table.add_row(row[0].name, *(cell for document in row for cell in _cells(document)))
    table.add_row("All", *(cell for score in scores for cell in _totals(score)))
    out = io.StringIO()
    Console(file=out, width=240, markup=False, emoji=False, color_system=None).print(table)
    lines = [line.rstrip() for line in out.getvalue().splitlines()]
    if isinstance(result, Comparison):
        counts = f"better on {len(result.better)} and worse on {len(result.worse)}"
        lines += [
            "",
            f"{result.second.profile_version} is {counts} of {len(result.first.documents)} documents.",
        ]
    return "\n".join(lines)


def _score_case(case: Case, context: Context, runner: Runner) -> DocumentScore:
    with TemporaryFile() as source:
        source.write(case.content)
        score, result = score_document(case.name, source, "\n".join(case.expected.pages), context, {}, runner)
    return replace(score, surprises=tuple(_surprises(case.expected, result))) if result else score


def _surprises(expected: Expected, result: Verified) -> Iterator[str]:
    pages, texts = result.evidence.pages, result.text.split("\f")
    if len(texts) != len(expected.pages):
        yield "page count"
    elif sum(map(words_missed, expected.pages, texts), Missed()).share > expected.most_missed:
        yield "too many words missed"
    if tuple(page.rotation for page in pages) != (expected.rotations or (0,) * len(pages)):
        yield "not upright"
    if result.evidence.verdict.notes != expected.notes:
        yield "other notes"
    if tuple(code.text for page in pages for code in page.barcodes) != expected.barcodes:
        yield "other barcodes"


def _without_metadata(context: Context) -> Context:
    printed = tuple(field for field in context.profile.required_fields if field.pattern)
    profile = replace(context.profile, metadata_schema=None, public_fields=(), required_fields=printed)
    return replace(context, profile=profile)


def _truth(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"Save {path} as UTF-8.") from None


def _metadata(path: Path) -> dict[str, Any] | None:
    try:
        return msgspec.json.decode(_truth(path), type=dict[str, Any]) if path.is_file() else None
    except msgspec.DecodeError as error:
        raise ValueError(f"{path} must hold a JSON object of metadata: {error}") from None


def _faults(document: DocumentScore) -> tuple[int, int]:
    return ("passed", "review", "refused").index(document.outcome), document.text.missed


def _cells(document: DocumentScore) -> tuple[str, str, str]:
    remarks = ", ".join(document.reasons + document.surprises)
    verdict = "fell short" if document.outcome == "passed" else document.outcome
    outcome = f"{verdict}: {remarks}" if remarks else document.outcome
    return outcome, f"{document.text.share:.1%}", f"{document.seconds:.1f}"


def _totals(score: Score) -> tuple[str, str, str]:
    passed = sum(document.passed for document in score.documents)
    seconds = sum(document.seconds for document in score.documents)
    return f"{passed} of {len(score.documents)} passed", f"{score.text.share:.1%}", f"{seconds:.1f}"
