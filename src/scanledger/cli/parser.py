"""The command line."""

from argparse import ArgumentParser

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


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        "scanledger",
        description="Scans in, verified searchable PDFs out, with every copy accounted for.",
        epilog="Exit status: 0 done; 1 refused, or not done for every item; 2 could not run.",
    )
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for area in (ingest, documents, search, custody, audit, access, contract, operation, monitoring):
        area.add(commands)
    return parser
