"""The public contract."""

from pathlib import Path

from scanledger.cli.arguments.common import Commands, command, group


def add(commands: Commands) -> None:
    contract = group(commands, "contract", "the Avro schemas and the AsyncAPI document")
    export = command(contract, "export", "contract:export", "write them to a folder; nothing need be running")
    export.add_argument("folder", metavar="DIR", type=Path)
