"""Commands that send documents in."""

from argparse import ArgumentParser, BooleanOptionalAction
from pathlib import Path

from scanledger.cli.arguments.common import Commands, command, tenant_option


def add(commands: Commands) -> None:
    text = "archive files and folders, starting the local stack if it is down"
    ingest = command(commands, "ingest", "ingest:ingest", text)
    ingest.add_argument("paths", metavar="PATH", type=Path, nargs="*")
    ingest.add_argument("--out", metavar="DIR", type=Path, help="write each archived PDF under DIR")
    tenant_option(ingest)
    ingest.add_argument("--document", metavar="ID", help="default: made from the file's digest")
    ingest.add_argument("--revision", metavar="N", type=int, default=1)
    ingest.add_argument("--region", metavar="R")
    _terms(ingest)
    text = "in place of paths: CSV or JSON Lines of file, id, revision, metadata, original_date"
    ingest.add_argument("--manifest", metavar="FILE", type=Path, help=text)
    ingest.add_argument("--date-order", choices=("dmy", "mdy"), help="how to read a manifest's 01/02/2024")
    ingest.add_argument("--dry-run", action="store_true", help="say what would happen, and send nothing")

    reprocess = command(
        commands, "reprocess", "reprocess:reprocess", "make a new revision from a job's source"
    )
    reprocess.add_argument("job", metavar="JOB")
    reprocess.add_argument("--revision", metavar="N", type=int, help="default: the document's next")
    _terms(reprocess)


def _terms(parser: ArgumentParser) -> None:
    parser.add_argument("--profile", metavar="P", help="OCR profile")
    parser.add_argument("--policy", metavar="P", help="retention policy")
    parser.add_argument("--metadata", metavar="FILE", type=Path, help="a JSON object")
    text = "use only spare capacity, as a manifest does by default"
    parser.add_argument("--bulk", action=BooleanOptionalAction, help=text)
    parser.add_argument("--no-wait", action="store_true", help="return on acceptance")
