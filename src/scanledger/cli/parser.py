"""The command line."""

import pkgutil
from argparse import ArgumentParser
from importlib import import_module

from scanledger.cli import arguments


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        "scanledger",
        description="Scans in, verified searchable PDFs out, with every copy accounted for.",
        epilog="Exit status: 0 done; 1 refused, or not done for every item; 2 could not run.",
    )
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for area in pkgutil.iter_modules(arguments.__path__):
        if area.name != "common":
            import_module(f"{arguments.__name__}.{area.name}").add(commands)
    return parser
