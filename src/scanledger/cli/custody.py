"""Holds, erasure and policies."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec.structs import replace

from scanledger import files
from scanledger.cli.connect import awaited, checked, connect, job_id
from scanledger.cli.jobs import print_copies
from scanledger.cli.output import complain, plain, print_facts, print_json, print_table, remark
from scanledger.home import Home
from scanledger.producers.client import Client
from scanledger.schemas.fold.state import State
from scanledger.schemas.identity import DOCUMENT_PATTERN, NAME_PATTERN
from scanledger.schemas.views import Answer, Answers, Certificate, LedgerEntry, PolicyMove, Status
from scanledger.services import SetupError

_AT_ONCE = 500
_AROUND_A_CELL = ' \t\xa0",;'  # what a spreadsheet leaves, and no id has


def place(arguments: Namespace) -> int:
    return _hold(arguments, "place")


def release(arguments: Namespace) -> int:
    return _hold(arguments, "release")


def _hold(arguments: Namespace, action: str) -> int:
    name = checked("hold name", arguments.name or arguments.reason, DOCUMENT_PATTERN)
    answers = list(_ask(connect(Home.load(), arguments.tenant), f"/v1/holds/{name}/{action}", arguments))
    report(answers, arguments)
    return int(any(answer.problem for answer in answers))


def erase(arguments: Namespace) -> int:
    client = connect(Home.load(), arguments.tenant)
    answers = list(_ask(client, "/v1/erasures", arguments))
    if not arguments.dry_run:
        latest = {job.job: job for job in awaited(client, [job for answer in answers for job in answer.jobs])}
        answers = [replace(answer, jobs=tuple(latest[job.job] for job in answer.jobs)) for answer in answers]
    report(answers, arguments)
    done = ("pending", "erasing", "erased") if arguments.dry_run else ("erased",)
    return int(
        any(a.problem or any(not j.erasure or j.erasure.state not in done for j in a.jobs) for a in answers)
    )


def certificate(arguments: Namespace) -> None:
    found = connect(Home.load()).call("GET", f"/v1/jobs/{job_id(arguments.job)}/erasure", Certificate)
    if arguments.json:
        return print_json(found)
    print_facts(
        {
            "job": found.job,
            "document": f"{found.tenant}/{found.document}, revision {found.revision}",
            "requested by": f"{found.requested.principal}: {found.requested.reason}",
            "erased (UTC)": found.finished,
            "revisions that remain": ", ".join(map(str, found.remaining_revisions)) or "none",
            "key backups must expire by": found.key_backups_expire.date(),
        }
    )
    print()
    print_copies(found.copies)
    return print("\nThe log keeps:", *found.stays_on_the_log, sep="\n- ")


def move(arguments: Namespace) -> None:
    client, policy = connect(Home.load()), checked("policy name", arguments.policy, NAME_PATTERN)
    job = client.status(job_id(arguments.job))
    query = {"tenant": job.tenant, "reason": arguments.reason, "confirm": arguments.yes}
    found = client.call("PUT", f"/v1/documents/{job.document}/policy/{policy}", PolicyMove, query)
    if arguments.json:
        return print_json(found)
    print_copies(copy for ledger in found.ledgers for copy in ledger.copies if copy.disposition == "present")
    doomed = ", ".join(copy.kind for copy in found.deletes_now) or "nothing"
    print(f"\nAlready due for deletion under {found.policy}: {doomed}.")
    return print("The document was moved." if found.applied else "Nothing has changed. Add --yes to move it.")


def drop_previews(arguments: Namespace) -> None:
    dropped = connect(Home.load()).call(
        "DELETE", "/v1/previews", list[LedgerEntry], {"tenant": arguments.tenant}
    )
    freed = sum(copy.size or 0 for copy in dropped)
    return (
        print_json(dropped) if arguments.json else print(f"Dropped {len(dropped)} previews, {freed:,} bytes.")
    )


def _targets(arguments: Namespace) -> list[str]:
    check = _document_id if arguments.document else job_id
    listed = _listed(arguments.list, check) if arguments.list else ()
    if not (targets := list(dict.fromkeys([*map(check, arguments.targets), *listed]))):
        raise SetupError("Name at least one job, or a file of them with --list.")
    return targets


def _document_id(value: str) -> str:
    return checked("document id", value, DOCUMENT_PATTERN)


def _listed(path: Path, check: Callable[[str], str]) -> Iterator[str]:
    """A line is never split: "claim 1042" must not erase the document 1042."""
    for number, line in enumerate(files.read_text(path).split("\n"), 1):
        try:
            if cell := line.strip(_AROUND_A_CELL):
                yield check(cell)
        except SetupError as error:
            raise SetupError(
                f"{plain(path)}, line {number}: {error} Give one id a line, and no title."
            ) from None


def _ask(client: Client, path: str, arguments: Namespace) -> Iterator[Answer]:
    targets, reason = _targets(arguments), checked("reason code", arguments.reason, DOCUMENT_PATTERN)
    for start in range(0, len(targets), _AT_ONCE):
        some = {"documents" if arguments.document else "jobs": targets[start : start + _AT_ONCE]}
        body = {**some, "tenant": client.tenant, "reason": reason, "dry_run": arguments.dry_run}
        yield from client.call("POST", path, Answers, body=body).answers


def _standing(job: Status) -> str:
    holds = [f"held: {hold.name}" + (" (too late)" if job.job in hold.too_late else "") for hold in job.holds]
    if job.erasure and job.state is not State.ERASED:
        holds.append(f"erasure {job.erasure.state}. {job.erasure.cause or ''}")
    return "; ".join(holds)


def report(answers: list[Answer], arguments: Namespace) -> None:
    for answer in answers:
        if arguments.json:  # a line each, as `status` prints it
            for line in answer.jobs or [answer]:
                print_json(line)
        if answer.problem:
            complain(f"{answer.target}: {answer.problem.detail}")
    if not arguments.json:
        print_table((job.job, job.state, _standing(job)) for answer in answers for job in answer.jobs)
    if arguments.dry_run:
        remark("A dry run: nothing has changed.")
