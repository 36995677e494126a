"""Looking at jobs, and retrieving their artifacts."""

from argparse import Namespace
from collections.abc import Iterable

from scanledger.cli.connect import connect, job_id
from scanledger.cli.output import plain, print_facts, print_json, print_table
from scanledger.home import Home
from scanledger.schemas.results import Finding
from scanledger.schemas.views import JobPage, LedgerEntry, Status

_PAGE = 1000


def status(arguments: Namespace) -> None:
    job = job_id(arguments.job)
    if arguments.at:
        from scanledger.cli.audit import status_at

        return print_status(status_at(job, arguments.at), arguments)
    return print_status(connect(Home.load()).status(job), arguments)


def history(arguments: Namespace) -> None:
    job = job_id(arguments.job)
    found = connect(Home.load()).history(job)
    if arguments.json:
        return print_json(found)
    rows = (
        (r.number, r.time, r.event, _subject(r.details), r.verdict, r.state, r.reason, r.principal)
        for r in found.records
    )
    return print_table(rows, ("#", "TIME (UTC)", "EVENT", "OF", "VERDICT", "STATE", "REASON", "PRINCIPAL"))


def ledger(arguments: Namespace) -> int:
    if arguments.job == "check":
        from scanledger.cli.operate import check

        return check(arguments)
    job = job_id(arguments.job)
    found = connect(Home.load()).ledger(job)
    print_json(found) if arguments.json else print_copies(found.copies)
    return 0


def listing(arguments: Namespace) -> None:
    client, jobs = connect(Home.load()), list[Status]()
    query = {name: getattr(arguments, name) for name in ("tenant", "state", "reason", "profile")}
    while len(jobs) < arguments.limit:
        page = client.call(
            "GET", "/v1/jobs", JobPage, query | {"limit": min(_PAGE, arguments.limit - len(jobs))}
        )
        jobs += page.jobs
        query["after"] = page.next
        if not page.next:
            break
    if arguments.json:
        return print_json(jobs)
    rows = (
        (job.job, job.state, job.reason, job.tenant, job.document, job.revision, job.accepted.time)
        for job in jobs
    )
    return print_table(rows, ("JOB", "STATE", "REASON", "TENANT", "DOCUMENT", "REV", "ACCEPTED (UTC)"))


def fetch(arguments: Namespace) -> None:
    job = job_id(arguments.job)
    connect(Home.load()).download(job, arguments.out, arguments.artifact, page=arguments.page)
    if arguments.json:
        print_json({"job": job, "artifact": arguments.artifact, "file": plain(arguments.out)})


def print_copies(copies: Iterable[LedgerEntry]) -> None:
    rows = (
        (
            f"{c.kind} {c.number}" if c.number else c.kind,
            c.disposition,
            c.size,
            c.created,
            _until(c),
            _where(c),
        )
        for c in copies
    )
    print_table(rows, ("COPY", "DISPOSITION", "BYTES", "CREATED (UTC)", "UNTIL", "WHERE"))


def _until(copy: LedgerEntry) -> object:
    if copy.disposition != "present":
        return copy.deleted
    return f"held: {', '.join(copy.holds)}" if copy.holds else copy.expires or "erased on request"


def _where(copy: LedgerEntry) -> str:
    if copy.placement:
        return f"{copy.placement.bucket}/{copy.placement.key}"
    return f"with {copy.recipient}" if copy.recipient else f"in the document {copy.document}"


def _subject(details: dict[str, object]) -> object:
    return (
        f"{details['task']} #{details['attempt']}"
        if "task" in details
        else details.get("kind", details.get("name"))
    )


def _findings(findings: Iterable[Finding]) -> str:
    return "; ".join(
        f.code + (f" (pages {', '.join(map(str, f.pages))})" if f.pages else "") for f in findings
    )


def print_status(job: Status, arguments: Namespace) -> None:
    if arguments.json:
        return print_json(job)
    notes = (*(job.rendering.notes if job.rendering else ()), *(job.gate.notes if job.gate else ()))
    return print_facts(
        {
            "job": job.job,
            "document": f"{job.tenant}/{job.document}, revision {job.revision}, in {job.region}",
            "state": job.state,
            "reason": job.reason and f"{job.reason}: {job.message}",
            "review by (UTC)": job.review_by,
            "holds": ", ".join(hold.name for hold in job.holds),
            "erasure": job.erasure and f"{job.erasure.state}. {job.erasure.cause or ''}",
            "superseded by": job.superseded_by and f"revision {job.superseded_by}",
            "accepted": f"{plain(job.accepted.time)} UTC from {job.accepted.principal}",
            "elapsed": job.elapsed_seconds and f"{job.elapsed_seconds:.1f} s",
            "source": f"{job.source_sha256} ({job.media_type}, {job.size:,} bytes)",
            "output": job.rendering and f"{job.output_sha256} ({job.rendering.conformance})",
            "pages": job.pages,
            "gate": job.gate and (_findings(job.gate.failed) or f"passed, {job.gate.words:,} words"),
            "waived": job.waiver
            and f"{', '.join(job.waiver.checks)} by {job.waiver.principal}: {job.waiver.reason}",
            "notes": _findings(notes),
            "profile": job.profile,
            "policy": job.policy,
            "engine": job.rendering and job.rendering.engine,
            "validator": job.validator,
        }
    )
