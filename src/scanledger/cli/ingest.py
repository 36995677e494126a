"""The main job: files in, searchable PDFs out."""

import json
import os
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from scanledger.cli import local
from scanledger.cli.connect import checked, connect
from scanledger.cli.output import plain, remark
from scanledger.cli.sources import Outputs, Source, find_sources, sha256_of
from scanledger.home import Home
from scanledger.producers.client import Client
from scanledger.schemas.denial import Denied
from scanledger.schemas.fold.state import LIVE, State
from scanledger.schemas.identity import DOCUMENT_PATTERN, NAME_PATTERN
from scanledger.schemas.metadata import parse_metadata
from scanledger.schemas.views import Status, Tenant
from scanledger.services import SetupError

_UPLOADS = 3
_WAITERS = 8
_PATIENCE = 120
_ABOUT_THE_FILE = {"empty", "not-a-document", "too-large", "conflict", "erased", "digest-mismatch"}


class Line(NamedTuple):
    file: str
    job: str | None
    state: str
    reason: str | None
    pages: int | None = None
    pdf: str | None = None
    message: str | None = None


@dataclass(frozen=True)
class Run:
    client: Client
    arguments: Namespace
    metadata: dict[str, Any] | None
    outputs: Outputs | None

    def submit(self, source: Source) -> Status | Line:
        given = self.arguments
        try:
            document = given.document or f"sha256-{sha256_of(source.path)[:32]}"
            terms = {"profile": given.profile, "policy": given.policy, "region": given.region}
            return self.client.submit(source.path, document, given.revision, metadata=self.metadata, **terms)
        except OSError as error:
            return Line(str(source.path), None, State.REJECTED, "unreadable", message=f"{error.strerror}.")
        except Denied as denied:
            problem = denied.problem
            if problem.reason not in _ABOUT_THE_FILE:
                raise SetupError(problem.detail) from None
            state, job = (State.ERASED, problem.job) if problem.reason == "erased" else (State.REJECTED, None)
            return Line(str(source.path), job, state, problem.reason, message=problem.detail)

    def finish(self, source: Source, submitted: Future[Status | Line]) -> Line:
        status = submitted.result()
        if isinstance(status, Line):
            return status
        if not self.arguments.no_wait and not status.settled:
            status = self.client.wait(status.job)
        line = Line(
            str(source.path), status.job, status.state, status.reason, status.pages, None, status.message
        )
        if not (self.outputs and status.state is State.ARCHIVED and status.output_sha256):
            return line
        path, there = self.outputs.place(source, status.job, status.output_sha256)
        try:
            if not there:
                self.client.download(status.job, path)
        except Denied as denied:
            return line._replace(reason=denied.problem.reason, message=denied.problem.detail)
        return line._replace(pdf=str(path))


def ingest(arguments: Namespace) -> int:
    sources = find_sources(arguments.paths, arguments.out)
    _check_names(arguments, len(sources))
    metadata = _metadata(arguments)
    outputs = arguments.out and Outputs(arguments.out)
    with _ready_client(arguments) as client, _progress(len(sources)) as progress:
        states = Counter[str]()
        complete = True
        for line in _lines(Run(client, arguments, metadata, outputs), sources):
            print(json.dumps(_fields(line)) if arguments.json else _described(line), flush=True)
            progress.advance(progress.task_ids[0])
            states[line.state] += 1
            complete &= line.state in LIVE or (line.state == State.ARCHIVED and not line.reason)
    remark(", ".join(f"{count} {state}" for state, count in states.most_common()))
    return 0 if complete else 1


def _lines(run: Run, sources: list[Source]) -> Iterator[Line]:
    uploads, waiters = ThreadPoolExecutor(_UPLOADS), ThreadPoolExecutor(_WAITERS)
    try:
        finished = [
            waiters.submit(run.finish, source, uploads.submit(run.submit, source)) for source in sources
        ]
        yield from (future.result() for future in as_completed(finished))
    finally:
        for pool in (uploads, waiters):
            pool.shutdown(wait=False, cancel_futures=True)


def _check_names(arguments: Namespace, files: int) -> None:
    if arguments.document is not None:
        checked("document id", arguments.document, DOCUMENT_PATTERN)
        if files > 1:
            raise SetupError("--document names one document, but there are several files.")
    for what in ("tenant", "region", "profile", "policy"):
        if (value := getattr(arguments, what)) is not None:
            checked(f"{what} name", value, NAME_PATTERN)


def _metadata(arguments: Namespace) -> dict[str, Any] | None:
    try:
        return arguments.metadata and parse_metadata(arguments.metadata.read_bytes())
    except Denied as denied:
        raise SetupError(f"{arguments.metadata}: {denied}") from None


def _ready_client(arguments: Namespace) -> Client:
    home = Home.create(arguments.region)
    own = home.settings.local and arguments.region not in home.settings.regions
    if own:
        local.start(home)
    client = connect(home, arguments.tenant, arguments.region, _PATIENCE)
    if own and arguments.tenant and "SCANLEDGER_TOKEN" not in os.environ:
        client.call("PUT", f"/v1/tenants/{arguments.tenant}", Tenant, body={})
    return client


@contextmanager
def _progress(total: int) -> Iterator[Progress]:
    console = Console(stderr=True, soft_wrap=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    hidden = not console.is_terminal
    with Progress(
        *columns, console=console, transient=True, disable=hidden, redirect_stdout=sys.stdout.isatty()
    ) as progress:
        progress.add_task("Archiving", total=total)
        yield progress


def _fields(line: Line) -> dict[str, Any]:
    return {name: value for name, value in line._asdict().items() if name != "message"}


def _described(line: Line) -> str:
    text = f"{line.state:9} {plain(line.file)}" + (f" -> {plain(line.pdf)}" if line.pdf else "")
    if line.job:
        text += f"\n{'':9} job {line.job}"
    return text + (f"\n{'':9} {line.reason}: {line.message}" if line.reason else "")
