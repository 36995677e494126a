"""Proves that each region can archive a document and erase it."""

import io
import secrets
import time
from argparse import Namespace

from scanledger.cli.connect import connect, remote_url
from scanledger.cli.output import print_json, print_table
from scanledger.console.offers import Me
from scanledger.corpus import drawing
from scanledger.home import Home
from scanledger.producers.client import Client
from scanledger.schemas.base import Value
from scanledger.schemas.denial import Denied
from scanledger.schemas.fold.state import State
from scanledger.schemas.views import Certificate, Problem, Status
from scanledger.services import Outage, SetupError
from scanledger.settings import DRILL

_PATIENCE = 120


class Report(Value, frozen=True):
    region: str
    passed: bool
    job: str | None = None
    archived_seconds: float | None = None
    erased_seconds: float | None = None
    copies_deleted: int | None = None
    failure: str | None = None


class _Failed(Exception):
    pass


def drill(arguments: Namespace) -> int:
    home, tenant = Home.load(), arguments.tenant
    if remote_url():
        with connect(home, patience=10) as client:
            regions = [client.call("GET", "/v1/me", Me).region]
    else:
        regions = list(dict.fromkeys([home.settings.region, *home.settings.regions]))
        tenant = tenant or home.settings.default_tenant
    reports = [_drill(home, tenant, region) for region in regions]
    if arguments.json:
        print_json(reports)
    else:
        rows = (
            (r.region, r.failure or "passed", r.archived_seconds, r.erased_seconds, r.copies_deleted, r.job)
            for r in reports
        )
        print_table(rows, ("REGION", "RESULT", "ARCHIVED (s)", "ERASED (s)", "COPIES DELETED", "JOB"))
    return int(not all(report.passed for report in reports))


def _drill(home: Home, tenant: str | None, region: str) -> Report:
    job, number = None, str(secrets.randbelow(90_000_000) + 10_000_000)
    page = drawing.encode([drawing.scan(["Erasure drill", f"Synthetic document {number}"])], "JPEG")
    try:
        with connect(home, tenant, region, patience=10, on_busy=_give_up) as client:
            start = time.monotonic()
            job = client.submit(page, f"drill-{number}", region=region, profile=DRILL, policy=DRILL).job
            try:
                _expect_archived(client, job, number)
                archived = time.monotonic()
            finally:
                client.call("POST", f"/v1/jobs/{job}/erasure", Status, {"reason": "drill"})
            deleted = _expect_erased(client, job)
            return Report(
                region, True, job, round(archived - start, 2), round(time.monotonic() - archived, 2), deleted
            )
    except (_Failed, Denied, Outage, SetupError, OSError) as error:
        return Report(region, False, job, failure=str(error))


def _give_up(problem: Problem, _: float) -> None:
    raise _Failed(problem.detail)


def _expect_archived(client: Client, job: str, number: str) -> None:
    if (status := client.wait(job, _PATIENCE)).state is not State.ARCHIVED:
        raise _Failed(f"The job ended in {status.state}: {status.reason}.")
    client.fetch(job, text := io.BytesIO(), "text")
    if number not in text.getvalue().decode():
        raise _Failed("The archived text lacks the document's number.")


def _expect_erased(client: Client, job: str) -> int:
    if (status := client.wait(job, _PATIENCE)).state is not State.ERASED:
        raise _Failed(f"The job was not erased: {status.erasure and status.erasure.cause}")
    try:
        client.fetch(job, io.BytesIO())
    except Denied as denied:
        if denied.problem.reason != "erased":
            raise
        copies = client.call("GET", f"/v1/jobs/{job}/erasure", Certificate).copies
        return sum(copy.disposition == "deleted" for copy in copies)
    raise _Failed("The PDF can still be retrieved.")
