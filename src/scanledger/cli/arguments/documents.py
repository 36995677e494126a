"""Commands on documents and jobs."""

from pathlib import Path

from scanledger.cli.arguments.common import Commands, command, group, reason_option

_ARTIFACTS = ("pdf", "source", "text", "evidence", "ocr", "metadata", "thumbnail", "page-image")


def add(commands: Commands) -> None:
    command(commands, "demo", "demo:demo", "archive a few sample scans", json=False).add_argument(
        "folder", metavar="DIR", type=Path, nargs="?", default=Path("demo")
    )
    command(commands, "status", "jobs:status", "show a job's state and evidence").add_argument(
        "job", metavar="JOB"
    )
    command(commands, "history", "jobs:history", "show every record about a job").add_argument(
        "job", metavar="JOB"
    )

    jobs = command(commands, "jobs", "jobs:listing", "list jobs, newest first")
    for name in ("tenant", "state", "reason", "profile"):
        jobs.add_argument(f"--{name}")
    jobs.add_argument("--limit", metavar="N", type=int, default=50)

    fetch = command(commands, "fetch", "jobs:fetch", "retrieve an artifact; the read is logged")
    fetch.add_argument("job", metavar="JOB")
    fetch.add_argument("--artifact", choices=_ARTIFACTS, default="pdf")
    fetch.add_argument("--page", metavar="N", type=int, help="of a thumbnail or page image")
    fetch.add_argument("--out", metavar="FILE", type=Path, required=True)

    score = command(commands, "score", "score:score", "score a profile, or compare two, publishing nothing")
    score.add_argument(
        "folder", metavar="DIR", type=Path, nargs="?", help="scans with NAME.txt; default: the corpus"
    )
    score.add_argument("--profile", metavar="P")
    score.add_argument("--against", metavar="P", help="a second profile to compare it with")
    score.add_argument(
        "--jobs", metavar="JOB", nargs="+", help="stored documents, where their policy permits"
    )
    score.add_argument(
        "--bundle-pages", metavar="N", type=int, default=300, help="length of the corpus's bundle"
    )
    _review(commands)


def _review(commands: Commands) -> None:
    review = group(commands, "review", "decide on a job in review")
    texts = {
        "release": "promote the output, waiving the checks that it failed",
        "retry": "start again with the newest version of the profile",
        "reject": "end the job",
    }
    for action, text in texts.items():
        decide = command(review, action, "jobs:review", text)
        decide.set_defaults(action=action)
        decide.add_argument("job", metavar="JOB")
        reason_option(decide)
