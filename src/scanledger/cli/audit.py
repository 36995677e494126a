"""What auditors fetch from the API."""

import shutil
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO
from zipfile import ZipFile

from scanledger import files
from scanledger.cli.audit_verify import kept_checkpoint, own_key_file, show, trusted_key
from scanledger.cli.connect import checked, connect, job_id
from scanledger.cli.output import complain, plain, print_json, remark
from scanledger.home import Home
from scanledger.ledger.audit.checkpoints import Checkpoint
from scanledger.ledger.audit.folder import ARTIFACT_FILES, ARTIFACTS, MANIFEST, Folder
from scanledger.ledger.audit.notes import Unproven
from scanledger.ledger.audit.receipts import check_growth
from scanledger.ledger.audit.verify import verify
from scanledger.producers.client import Client
from scanledger.schemas.audit import Growth, Receipt
from scanledger.schemas.denial import Denied
from scanledger.schemas.fold.state import GONE
from scanledger.schemas.identity import DOCUMENT_PATTERN
from scanledger.schemas.views import DocumentView, JobPage, Status
from scanledger.services import SetupError

_ABSENT = ("no-artifact", "expired", "erased")


def status_at(job: str, time: str) -> Status:
    return connect(Home.load()).call("GET", f"/v1/jobs/{job_id(job)}/at", Status, {"time": time})


def receipt(arguments: Namespace) -> None:
    job = job_id(arguments.job)
    print_json(connect(Home.load()).call("GET", f"/v1/jobs/{job}/receipt", Receipt))


def checkpoint(arguments: Namespace) -> int:
    client = connect(Home.load())
    if arguments.since:
        key, earlier = trusted_key(arguments.key), kept_checkpoint(arguments.since)
        sizes = [head.size for head in Checkpoint.parse(earlier).heads.values()]
        growth = client.call("GET", "/v1/audit/consistency", Growth, {"size": sizes})
        try:
            check_growth(earlier, growth, key)
        except Unproven as error:
            complain(str(error))
            return 1
        note = growth.checkpoint
    else:
        with _fetched(client, "/v1/audit/checkpoint", {}) as file:
            note = file.read().decode()
    print_json({"checkpoint": note}) if arguments.json else sys.stdout.buffer.write(note.encode())
    return 0


def report(arguments: Namespace) -> None:
    client = connect(Home.load(), arguments.tenant)
    query = {"tenant": client.tenant, "since": arguments.since, "until": arguments.until}
    with _fetched(
        client, "/v1/audit/report", query | {"format": "json" if arguments.json else "csv"}
    ) as file:
        shutil.copyfileobj(file, sys.stdout.buffer)


def export(arguments: Namespace) -> int:
    target: Path = arguments.folder.resolve()
    if target.exists() and any(target.iterdir()):
        raise SetupError(f"{plain(target)} is not empty. An export needs a folder of its own.")
    if arguments.artifacts and not (arguments.tenant or arguments.document):
        raise SetupError("--artifacts needs --tenant or --document.")
    if arguments.document is not None:
        checked("document id", arguments.document, DOCUMENT_PATTERN)
    key = trusted_key(arguments.key) if arguments.key or own_key_file().exists() else None
    client = connect(Home.load(), arguments.tenant)
    tenant = client.tenant if arguments.document else arguments.tenant
    with _draft(target) as draft:
        # First, so that the export shows these reads too.
        refused = _fetch_artifacts(client, tenant, arguments.document, draft) if arguments.artifacts else 0
        query = {"tenant": tenant, "document": arguments.document}
        with _fetched(client, "/v1/audit/export", query, draft) as file, ZipFile(file) as archive:
            archive.extractall(draft)
    manifest = Folder(target).manifest()
    if manifest.unsealed:
        complain(
            f"{manifest.unsealed:,} newer records are not sealed, and are left out. See the sealer's log."
        )
    if key:
        verified = verify(target, key, tenant=tenant, document=arguments.document)
        return show(verified, arguments) or int(bool(refused or manifest.unsealed))
    remark(f"Exported {manifest.records:,} records. Check them with `scanledger audit verify --key`.")
    if arguments.json:
        print_json({"records": manifest.records})
    return int(bool(refused or manifest.unsealed))


@contextmanager
def _draft(target: Path) -> Iterator[Path]:
    """The manifest comes last, so an export that was cut short is never taken for one."""
    target.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target, prefix=".") as draft:
        yield Path(draft)
        for made in sorted(Path(draft).iterdir(), key=lambda path: path.name == MANIFEST):
            files.publish(made, target / made.name)


@contextmanager
def _fetched(
    client: Client, path: str, query: Mapping[str, object], near: Path | None = None
) -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile(dir=near) as file:
        client.copy(path, file, {name: str(value) for name, value in query.items() if value is not None})
        file.seek(0)
        yield file


def _fetch_artifacts(client: Client, tenant: str | None, document: str | None, draft: Path) -> int:
    """Says how many were refused."""
    refused = 0
    for job in (job for job in _jobs(client, tenant, document) if job.state not in GONE):
        files.make_folder(folder := draft / ARTIFACTS / job.job)
        for kind, name in ARTIFACT_FILES.items():
            try:
                client.download(job.job, folder / name, kind)
            except Denied as denied:
                if denied.problem.reason not in _ABSENT:
                    complain(f"The {kind} of job {job.job} is left out: {denied}")
                    refused += 1
    return refused


def _jobs(client: Client, tenant: str | None, document: str | None) -> Iterator[Status]:
    query = {"tenant": tenant}
    if document:
        yield from client.call("GET", f"/v1/documents/{document}", DocumentView, query).revisions
        return
    while True:
        page = client.call("GET", "/v1/jobs", JobPage, query)
        yield from page.jobs
        if not page.next:
            return
        query["after"] = page.next
