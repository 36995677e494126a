"""The command line."""

from argparse import Action, ArgumentParser

from scanledger.cli.arguments import (
    access,
    audit,
    contract,
    custody,
    documents,
    ingest,
    monitoring,
    operation,
    search,
)


class _Version(Action):
    def __call__(self, parser: ArgumentParser, *_: object) -> None:
        from importlib.metadata import version  # too slow for every other command

        print(parser.prog, version("scanledger"))
        parser.exit()


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        "scanledger",
        description="Scans in, verified searchable PDFs out, with every copy accounted for.",
        epilog="Exit status: 0 done; 1 refused, or not done for every item; 2 could not run.",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the release and exit")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for area in (ingest, documents, search, custody, audit, access, contract, operation, monitoring):
        area.add(commands)
    return parser
