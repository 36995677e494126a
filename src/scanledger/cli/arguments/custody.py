"""Commands on copies: the ledger, holds, erasure and keys."""

from argparse import ArgumentParser
from pathlib import Path

from scanledger.cli.arguments.common import Commands, command, group, reason_option, tenant_option


def _targets(parser: ArgumentParser) -> None:
    parser.add_argument("targets", metavar="JOB", nargs="*")
    parser.add_argument("--document", action="store_true", help="the ids are of documents, not jobs")
    parser.add_argument("--list", metavar="FILE", type=Path, help="more ids, one a line")
    parser.add_argument("--dry-run", action="store_true", help="show what would happen")
    tenant_option(parser)
    reason_option(parser)


def add(commands: Commands) -> None:
    ledger = command(
        commands, "ledger", "jobs:ledger", "list every copy of a job, or check the ledger against the store"
    )
    ledger.add_argument("job", metavar="JOB|check")
    ledger.add_argument(
        "--repair", action="store_true", help="with check: rebuild lost derivatives, remove orphans"
    )

    holds = group(commands, "hold", "place or release a legal hold")
    for action in ("place", "release"):
        hold = command(holds, action, f"custody:{action}", f"{action} a hold on every revision of a document")
        _targets(hold)
        hold.add_argument("--name", help="default: the reason")
    _targets(
        command(commands, "erase", "custody:erase", "erase jobs or documents, and wait until done or blocked")
    )
    certificate = command(commands, "certificate", "custody:certificate", "show an erased job's certificate")
    certificate.add_argument("job", metavar="JOB")

    move = command(
        group(commands, "policy", "move a document to another policy"),
        "move",
        "custody:move",
        "show what a policy would delete; with --yes, move the job's document to it",
    )
    move.add_argument("job", metavar="JOB")
    move.add_argument("policy", metavar="POLICY")
    move.add_argument("--yes", action="store_true")
    reason_option(move, required=False)

    previews = group(commands, "previews", "free space")
    command(
        previews, "drop", "custody:drop_previews", "delete previews, which are made again on request"
    ).add_argument("--tenant")
    keys = group(commands, "keys", "rotate the master key")
    command(keys, "rotate", "operate:rotate", "rotate the master key", remote=False)
    drill = command(commands, "drill", "drill:drill", "archive and erase a synthetic document in each region")
    drill.add_argument("--tenant", metavar="T", help="default: this home's, or with --url the token's")
