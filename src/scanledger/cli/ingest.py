"""The main job: files in, searchable PDFs out."""

import json
import os
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from itertools import groupby
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from scanledger import stack
from scanledger.cli import local
from scanledger.cli.connect import checked, connect, remote_url
from scanledger.cli.errand import Errand, Line
from scanledger.cli.output import plain, remark
from scanledger.cli.sources import Entry, Outputs, Source, find_sources, possible_outputs, read_metadata
from scanledger.files import sha256_of
from scanledger.home import Home
from scanledger.producers.client import Client, Terms
from scanledger.schemas.identity import DOCUMENT_PATTERN, LAST_REVISION, NAME_PATTERN
from scanledger.schemas.views import Tenant
from scanledger.services import SetupError

if TYPE_CHECKING:
    from scanledger.cli.manifest import Manifest

_UPLOADS = 3
_WAITERS = 8
_UNDER_WAY = 512
_PATIENCE = 120


def ingest(arguments: Namespace) -> int:
    entries, states, failed = _entries(arguments), Counter[str](), 0
    outputs = Outputs(arguments.out) if arguments.out and not arguments.dry_run else None
    client = _client_to_ask(arguments) if arguments.dry_run else _ready_client(arguments)
    with client or nullcontext(), _progress(len(entries)) as advance:
        errand = Errand(client, outputs, not arguments.no_wait, arguments.dry_run)
        in_folders = arguments.out and isinstance(entries, list)
        for line in (
            _but_own_pdfs(errand, list(entries), arguments.out) if in_folders else _lines(errand, entries)
        ):
            print(json.dumps(_fields(line)) if arguments.json else _described(line), flush=True)
            advance()
            states[line.state] += 1
            failed += not line.went_well
    summary = ", ".join(f"{count} {state}" for state, count in states.most_common())
    remark(f"{summary}. This was a dry run: nothing was sent." if arguments.dry_run else summary)
    return int(failed > 0)


def _but_own_pdfs(errand: Errand, entries: list[Entry], out: Path) -> Iterator[Line]:
    """Where PDFs are written among the scans, a second run must not take them for new documents."""
    doubtful = possible_outputs([entry.source for entry in entries], out)
    digests, unknown = set[str | None](), set[Source]()

    def turn(entry: Entry) -> int:
        # A doubtful one may be a document after all, and its own PDF then has a longer name.
        return len(entry.source.path.name) if entry.source in doubtful else 0

    def is_document(source: Source) -> bool:
        with suppress(OSError):  # it is reported when it is submitted
            if source in doubtful and sha256_of(source.path) in digests:
                return False
        if origin := next((other for other in doubtful.get(source, ()) if other in unknown), None):
            unknown.add(source)
            remark(
                f"Left out {plain(source.path)}, which may be an earlier run's PDF of {plain(origin.path)}. "
                "If it is a document of its own, ingest it alone."
            )
        return origin is None

    for _, some in groupby(sorted(entries, key=turn), turn):
        for line in _lines(errand, [entry for entry in some if is_document(entry.source)]):
            digests.add(line.output)
            if line.hides_output or not errand.client:
                unknown.add(line.entry.source)
            yield line


def _lines(errand: Errand, entries: Iterable[Entry]) -> Iterator[Line]:
    """As each is done. Only so many are under way, however long the list."""
    uploads, waiters = ThreadPoolExecutor(_UPLOADS), ThreadPoolExecutor(_WAITERS)
    done, under_way = SimpleQueue[Future[Line]](), 0

    def submitted(upload: Future[Line]) -> None:
        if upload.cancelled() or upload.exception() or not upload.result().job:
            return done.put(upload)  # a failure is told at once, and not behind the waiting jobs
        with suppress(RuntimeError):  # the run has ended
            waiters.submit(errand.finish, upload.result()).add_done_callback(done.put)
        return None

    try:
        for entry in entries:
            uploads.submit(errand.submit, entry).add_done_callback(submitted)
            under_way += 1
            while under_way >= _UNDER_WAY or not done.empty():
                yield done.get().result()
                under_way -= 1
        yield from (done.get().result() for _ in range(under_way))
    finally:
        for pool in (uploads, waiters):
            pool.shutdown(wait=False, cancel_futures=True)


def _entries(arguments: Namespace) -> "list[Entry] | Manifest":
    terms = _terms(arguments)
    if not 1 <= arguments.revision <= LAST_REVISION:
        raise SetupError("--revision is a whole number from 1.")
    if bool(arguments.paths) == bool(arguments.manifest):
        raise SetupError("Name either files and folders, or a --manifest.")
    if arguments.manifest:
        from scanledger.cli.manifest import Manifest

        if arguments.document is not None:
            raise SetupError("--document names one document. Give a manifest's ids in its column `id`.")
        return Manifest(arguments.manifest, arguments.revision, terms, arguments.date_order)
    sources = find_sources(arguments.paths, arguments.out)
    if arguments.document is not None:
        checked("document id", arguments.document, DOCUMENT_PATTERN)
        if len(sources) > 1:
            raise SetupError("--document names one document, but there are several files.")
    return [Entry(source, arguments.document, arguments.revision, terms) for source in sources]


def _terms(arguments: Namespace) -> Terms:
    for what in ("tenant", "region", "profile", "policy"):
        if (value := getattr(arguments, what)) is not None:
            checked(f"{what} name", value, NAME_PATTERN)
    return Terms(
        metadata=read_metadata(arguments.metadata),
        profile=arguments.profile,
        policy=arguments.policy,
        region=arguments.region,
        bulk=bool(arguments.manifest) if arguments.bulk is None else arguments.bulk,
    )


def _is_own(home: Home, arguments: Namespace) -> bool:
    return not remote_url() and home.settings.local and arguments.region not in home.settings.regions


def _makes_tenant(home: Home, arguments: Namespace) -> bool:
    return _is_own(home, arguments) and bool(arguments.tenant) and not os.environ.get("SCANLEDGER_TOKEN")


def _ready_client(arguments: Namespace) -> Client:
    home = Home.load() if remote_url() else Home.create(arguments.region)
    if _is_own(home, arguments):
        local.start(home)
    client = connect(home, arguments.tenant, arguments.region, _PATIENCE)
    if _makes_tenant(home, arguments):
        client.call("PUT", f"/v1/tenants/{arguments.tenant}", Tenant, body={})
    return client


def _client_to_ask(arguments: Namespace) -> Client | None:
    """A dry run starts and creates nothing."""
    home = Home.load()
    if _is_own(home, arguments) and not stack.pids(home.path):
        remark("The local stack is down, so only the files are checked.")
        return None
    client = connect(home, arguments.tenant, arguments.region, _PATIENCE)
    if _makes_tenant(home, arguments):
        tenants = client.call("GET", "/v1/tenants", list[Tenant])
        if all(known.tenant != arguments.tenant for known in tenants):
            remark("The tenant is not there yet, so only the files are checked.")
            return None
    return client


@contextmanager
def _progress(total: int) -> Iterator[Callable[[], None]]:
    console = Console(stderr=True, soft_wrap=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    hidden = not console.is_terminal
    with Progress(
        *columns, console=console, transient=True, disable=hidden, redirect_stdout=sys.stdout.isatty()
    ) as progress:
        task = progress.add_task("Archiving", total=total)
        yield lambda: progress.advance(task)


def _fields(line: Line) -> dict[str, Any]:
    fields = {"file": str(line.entry.source.path)}
    fields |= {name: getattr(line, name) for name in ("job", "state", "reason", "pages", "pdf")}
    return fields | {"line": line.entry.line, "message": line.message} if line.entry.line else fields


def _described(line: Line) -> str:
    place = f"line {line.entry.line}: " if line.entry.line else ""
    text = f"{line.state:9} {place}{plain(line.entry.source.path)}"
    if line.pdf:
        text += f" -> {plain(line.pdf)}"
    if line.job:
        text += f"\n{'':9} job {line.job}"
    return text + (f"\n{'':9} {line.reason}: {plain(line.message)}" if line.reason else "")
