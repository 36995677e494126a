"""A reviewer's decisions."""

from argparse import Namespace

from scanledger.cli.connect import connect, job_id
from scanledger.cli.custody import report
from scanledger.cli.jobs import print_status
from scanledger.home import Home
from scanledger.schemas.views import Answers, Status
from scanledger.services import SetupError


def review(arguments: Namespace) -> int:
    if arguments.because:
        return _in_bulk(arguments)
    if arguments.dry_run:
        raise SetupError(
            "--dry-run goes with --because. For one job, `status` shows what a release would waive."
        )
    job, client = job_id(arguments.job), connect(Home.load())
    query: dict[str, object] = {"reason": arguments.reason}
    if arguments.action == "release":
        seen = client.status(job)
        failed = [finding.code for finding in seen.gate.failed] if seen.gate else []
        # With nothing to waive, the plane says why the job cannot be released.
        query |= {"output_sha256": seen.output_sha256 or job, "waive": failed or ["nothing"]}
    print_status(client.call("POST", f"/v1/jobs/{job}/{arguments.action}", Status, query), arguments)
    return 0


def _in_bulk(arguments: Namespace) -> int:
    client = connect(Home.load(), arguments.tenant)
    body = {name: getattr(arguments, name) for name in ("reason", "because", "dry_run")} | {
        "tenant": client.tenant
    }
    answers = client.call("POST", f"/v1/reviews/{arguments.action}", Answers, body=body).answers
    report(list(answers), arguments)
    return int(any(answer.problem for answer in answers))
