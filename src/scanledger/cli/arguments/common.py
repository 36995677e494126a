"""What the commands share. `run` names the function that carries one out."""

import argparse
from argparse import ArgumentParser
from typing import TypeAlias

Commands: TypeAlias = "argparse._SubParsersAction[ArgumentParser]"


def command(
    commands: Commands, name: str, run: str, text: str, *, json: bool = True, remote: bool = True
) -> ArgumentParser:
    parser = commands.add_parser(
        name, help=text, description=f"{text[0].upper()}{text[1:]}.", allow_abbrev=False
    )
    parser.set_defaults(run=run, tenant=None)
    if json:
        parser.add_argument("--json", action="store_true", help="print JSON")
    if remote:
        text = "act on a remote system, as the principal of SCANLEDGER_TOKEN; default: SCANLEDGER_URL"
        parser.add_argument("--url", help=text)
    return parser


def group(commands: Commands, name: str, text: str) -> Commands:
    return commands.add_parser(name, help=text).add_subparsers(metavar="ACTION", required=True)


def tenant_option(parser: ArgumentParser) -> None:
    parser.add_argument("--tenant", metavar="T", help="default: the settings' default_tenant")


def reason_option(parser: ArgumentParser, *, required: bool = True) -> None:
    text = "a code such as court-order; it stays on the log for good"
    parser.add_argument("--reason", metavar="CODE", required=required, default="requested", help=text)
