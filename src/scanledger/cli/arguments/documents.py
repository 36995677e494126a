"""Commands on documents and jobs."""

from pathlib import Path

from scanledger.cli.arguments.common import Commands, command, group, reason_option, tenant_option

_ARTIFACTS = (
    "pdf",
    "source",
    "text",
    "evidence",
    "ocr",
    "metadata",
    "thumbnail",
    "page-image",
    "source-image",
)


def add(commands: Commands) -> None:
    command(commands, "demo", "demo:demo", "archive a few sample scans", json=False).add_argument(
        "folder", metavar="DIR", type=Path, nargs="?", default=Path("demo")
    )
    status = command(commands, "status", "jobs:status", "show a job's state and evidence")
    status.add_argument("job", metavar="JOB")
    status.add_argument("--at", metavar="TIME", help="as it was then, such as 2031-05-04T12:00:00Z")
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
    _bundles(commands)
    _review(commands)


def _bundles(commands: Commands) -> None:
    merge = command(commands, "merge", "bundles:merge", "make one document of archived ones, in this order")
    merge.add_argument("pieces", metavar="JOB[:PAGES]", nargs="+")
    split = command(commands, "split", "bundles:split", "make several documents of an archived one")
    split.add_argument("job", metavar="JOB")
    how = split.add_mutually_exclusive_group(required=True)
    how.add_argument("--ranges", metavar="1-3,4,5-9")
    how.add_argument("--separator", metavar="TEXT", help="split at pages with this barcode, such as PATCHT")
    for parser in (merge, split):
        parser.add_argument("--profile", metavar="P", help="default: the first source's")
        parser.add_argument("--policy", metavar="P", help="default: the first source's")


def _review(commands: Commands) -> None:
    review = group(commands, "review", "decide on a job in review")
    texts = {
        "release": "promote the output, waiving the checks that it failed",
        "retry": "start again with the newest version of the profile",
        "reject": "end the job",
    }
    for action, text in texts.items():
        decide = command(review, action, "review:review", text)
        decide.set_defaults(action=action)
        which = decide.add_mutually_exclusive_group(required=True)
        which.add_argument("job", metavar="JOB", nargs="?")
        which.add_argument("--because", metavar="CODE", help="every job that is in review for this reason")
        decide.add_argument("--dry-run", action="store_true", help="with --because: show what would happen")
        tenant_option(decide)
        reason_option(decide)
