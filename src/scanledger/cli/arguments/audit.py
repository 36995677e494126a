"""Commands for auditors, and for restoring from their exports."""

from argparse import ArgumentParser
from functools import partial
from pathlib import Path

from scanledger.cli.arguments.common import Commands, command, group, tenant_option


def _key_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--key", help="the public key, or a file that holds it; default: this home's audit.pub"
    )


def add(commands: Commands) -> None:
    audit = group(commands, "audit", "export and verify the sealed trail, and restore from it")

    export = command(audit, "export", "audit:export", "write the sealed log to a new folder, and verify it")
    export.add_argument("folder", metavar="DIR", type=Path)
    export.add_argument("--tenant", metavar="T", help="only this tenant's records")
    export.add_argument("--document", metavar="ID", help="only this document's records")
    export.add_argument(
        "--artifacts", action="store_true", help="also the sources, outputs and evidence, each a logged read"
    )
    _key_option(export)

    verify = command(audit, "verify", "audit_verify:verify", "check an export, a receipt or the live system")
    verify.add_argument("path", metavar="DIR", type=Path, nargs="?", help="an export, or a receipt's file")
    _key_option(verify)
    verify.add_argument("--tenant", metavar="T", help="expect an export that is limited to this tenant")
    verify.add_argument("--document", metavar="ID", help="expect one that is limited to this document")
    verify.add_argument(
        "--since", metavar="FILE", type=Path, action="append", default=[], help="a checkpoint that you kept"
    )
    for name in ("source", "pdf"):
        verify.add_argument(f"--{name}", metavar="FILE", type=Path, help=f"the {name} that a receipt is for")

    checkpoint = command(audit, "checkpoint", "audit:checkpoint", "print the newest checkpoint, to keep")
    checkpoint.add_argument("--since", metavar="FILE", type=Path, help="first prove that it extends this one")
    _key_option(checkpoint)

    receipt = command(
        audit, "receipt", "audit:receipt", "print the proof that a job's PDF came from its source"
    )
    receipt.add_argument("job", metavar="JOB")

    report = command(audit, "report", "audit:report", "print a tenant's jobs in a period, as CSV")
    tenant_option(report)
    report.add_argument("--since", metavar="TIME", help="such as 2026-01-01 or 2026-01-01T09:00+01:00")
    report.add_argument("--until", metavar="TIME", help="not included; default: now")

    local = partial(command, audit, remote=False)
    local("rotate-key", "audit_operate:rotate", "hand the signing of checkpoints over to a new key")

    restore = local("restore", "audit_operate:restore", "write an export into an empty cluster")
    restore.add_argument("folder", metavar="DIR", type=Path)
    _key_option(restore)

    reconcile = local("reconcile", "audit_operate:reconcile", "compare a restored log with the store")
    reconcile.add_argument(
        "--confirm",
        action="store_true",
        help="record what was found and open the plane; place lost holds first",
    )
