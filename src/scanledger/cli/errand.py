"""What `ingest` does with one file: submit it, wait for it, and write its PDF."""

import errno
from dataclasses import dataclass
from typing import NamedTuple

from scanledger.cli.sources import Entry, Outputs
from scanledger.files import sha256_of
from scanledger.producers.client import Client
from scanledger.schemas.denial import Denied
from scanledger.schemas.fold.state import GONE, LIVE, State
from scanledger.schemas.media import HEAD_BYTES, sniff
from scanledger.schemas.reasons import ADVICE, Reason
from scanledger.schemas.views import Problem, Status
from scanledger.services import SetupError

NEW = "new"
_ABOUT_THE_FILE = {
    "empty",
    "not-a-document",
    "too-large",
    "conflict",
    "erased",
    "digest-mismatch",
    "artifact-lost",
}
_ABOUT_THE_LINE = {"metadata", "original_date", "profile", "policy"}


class Line(NamedTuple):
    entry: Entry
    job: str | None
    state: str
    reason: str | None
    message: str | None = None
    pages: int | None = None
    output: str | None = None
    """The digest of its PDF, once that is archived."""
    pdf: str | None = None

    @property
    def went_well(self) -> bool:
        return self.state in (NEW, *LIVE) or (self.state == State.ARCHIVED and not self.reason)

    @property
    def hides_output(self) -> bool:
        """Whether the file may once have had a PDF, whose digest this run cannot learn."""
        return self.state in GONE or self.reason in ("conflict", "artifact-lost", "unreadable")


@dataclass(frozen=True)
class Errand:
    client: Client | None
    """None in a dry run that has no plane to ask."""
    outputs: Outputs | None
    wait: bool
    dry_run: bool

    def submit(self, entry: Entry) -> Line:
        if entry.fault:
            return Line(entry, None, State.REJECTED, "invalid-line", entry.fault)
        try:
            return self._submitted(entry)
        except OSError as error:
            return Line(entry, None, State.REJECTED, "unreadable", f"{error.strerror}.")
        except Denied as denied:
            return _refused(entry, denied.problem)

    def finish(self, line: Line) -> Line:
        if not (self.client and line.job) or line.state == State.ERASED or self.dry_run:
            return line
        try:
            if self.wait and (line.state in LIVE or line.state == State.ERASING):
                line = _line(line.entry, self.client.wait(line.job))
        except Denied as denied:
            raise SetupError(f"Cannot wait for a job. {denied} Pass --no-wait to do without.") from None
        return self._written(self.client, self.outputs, line) if self.outputs and line.output else line

    def _submitted(self, entry: Entry) -> Line:
        path = entry.source.path
        if path.exists() and not path.is_file():  # a pipe or a device might never end
            raise OSError(errno.EINVAL, "Not a regular file")
        digest = sha256_of(path)
        named = (entry.document or f"sha256-{digest[:32]}", entry.revision)
        # Asking first spares the upload of what an earlier run has sent.
        if self.client and (known := self.client.check(digest, *named, **entry.terms)):
            return _line(entry, known)
        if self.client and not self.dry_run:
            return _line(entry, self.client.submit(entry.source.path, *named, **entry.terms))
        return _foreseen(entry)

    def _written(self, client: Client, outputs: Outputs, line: Line) -> Line:
        assert line.job and line.output
        path, there = outputs.place(line.entry.source, line.job, line.output)
        try:
            if not there:
                client.download(line.job, path)
        except Denied as denied:
            return line._replace(reason=denied.problem.reason, message=denied.problem.detail)
        finally:
            if line.entry.line:  # a manifest may be too long to remember
                outputs.release(path)
        return line._replace(pdf=str(path))


def _line(entry: Entry, status: Status) -> Line:
    output = status.output_sha256 if status.state is State.ARCHIVED else None
    return Line(entry, status.job, status.state, status.reason, status.message, status.pages, output)


def _refused(entry: Entry, problem: Problem) -> Line:
    if problem.reason not in _ABOUT_THE_FILE and not (entry.line and problem.field in _ABOUT_THE_LINE):
        raise SetupError(problem.detail) from None  # every other file would fare the same
    state, job = (State.ERASED, problem.job) if problem.reason == "erased" else (State.REJECTED, None)
    return Line(entry, job, state, problem.reason, problem.detail)


def _foreseen(entry: Entry) -> Line:
    with entry.source.path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    if sniff(head):
        return Line(entry, None, NEW, None)
    reason = Reason.NOT_A_DOCUMENT if head else Reason.EMPTY
    return Line(entry, None, State.REJECTED, reason, ADVICE[reason])
