"""Commands that look into documents."""

from pathlib import Path

from scanledger.cli.arguments.common import Commands, command, tenant_option


def add(commands: Commands) -> None:
    search = command(commands, "search", "search:search", "search archived text, metadata and barcodes")
    search.add_argument("words", metavar="WORD", nargs="+", help="a hit has all of them")
    search.add_argument("--limit", metavar="N", type=int, default=10, help="each hit is a logged read")
    tenant_option(search)

    preview = command(commands, "preview", "search:preview", "draw one page of a file, storing nothing")
    preview.add_argument("file", metavar="FILE", type=Path)
    preview.add_argument("--out", metavar="PNG", type=Path, required=True)
    preview.add_argument("--page", metavar="N", type=int, default=1)
    preview.add_argument("--profile", metavar="P")
    tenant_option(preview)
