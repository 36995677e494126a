"""Commands that send documents in."""

from pathlib import Path

from scanledger.cli.arguments.common import Commands, command, tenant_option


def add(commands: Commands) -> None:
    ingest = command(
        commands,
        "ingest",
        "ingest:ingest",
        "archive files and folders, starting the local stack if it is down",
    )
    ingest.add_argument("paths", metavar="PATH", type=Path, nargs="+")
    ingest.add_argument("--out", metavar="DIR", type=Path, help="write each archived PDF under DIR")
    tenant_option(ingest)
    ingest.add_argument("--document", metavar="ID", help="default: made from the file's digest")
    ingest.add_argument("--revision", metavar="N", type=int, default=1)
    ingest.add_argument("--region", metavar="R")
    ingest.add_argument("--profile", metavar="P", help="OCR profile")
    ingest.add_argument("--policy", metavar="P", help="retention policy")
    ingest.add_argument("--metadata", metavar="FILE", type=Path, help="a JSON object")
    ingest.add_argument("--no-wait", action="store_true", help="return once the files are accepted")
