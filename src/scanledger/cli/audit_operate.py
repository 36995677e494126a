"""Rotating the signing key, and restoring a plane from an export."""

import asyncio
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from scanledger import stack
from scanledger.cli.audit_verify import show, trusted_key
from scanledger.cli.connect import refuse_remote
from scanledger.cli.operate import operator_home, shell_principal
from scanledger.cli.output import plain, print_json, remark
from scanledger.home import Home
from scanledger.ledger.audit import reconcile as reconciling
from scanledger.ledger.audit import restore as restoring
from scanledger.ledger.audit.signing import KeyFiles
from scanledger.ledger.audit.verify import verify
from scanledger.runtime.setup import checked_plane
from scanledger.schemas.audit import Reconciliation
from scanledger.schemas.control import SigningKeyRotated


def rotate(arguments: Namespace) -> None:
    async def run(home: Home) -> tuple[str, str]:
        async with checked_plane(home) as plane:
            files = KeyFiles(plane.site.master_key)
            retired, key = str(files.read().signer.public), str(files.rotate())
            await plane.journal.govern(SigningKeyRotated(key), shell_principal(), "requested")
            return retired, key

    retired, key = asyncio.run(run(operator_home()))
    print_json({"key": key, "retired": retired}) if arguments.json else print(key)
    remark("Back up audit.key and audit.pub again, make a new export, and give auditors the new key.")
    remark(f"Exports and receipts from before now verify only with --key {retired}")


def restore(arguments: Namespace) -> int:
    refuse_remote()
    verified = verify(arguments.folder, trusted_key(arguments.key))
    # The records are as they were sealed, and the restored plane judges them afresh.
    if any(breach.kind != "misjudged" for breach in verified.breaches):
        return show(verified, arguments)
    for breach in verified.breaches:
        remark(f"Judged afresh from partition {breach.partition}, record {breach.ordinal}. {breach.detail}")
    home = Home.create((verified.origin or "").split("/")[1])
    with _services(home):
        origin = restoring.restore(home.site(), arguments.folder, shell_principal())
    if arguments.json:
        print_json({"records": verified.records, "origin": origin})
    else:
        print(f"Restored {verified.records:,} records as {origin}.")
    remark(
        "Start the plane, then run `scanledger audit reconcile`. Until then it serves and deletes nothing."
    )
    return 0


@contextmanager
def _services(home: Home) -> Iterator[None]:
    """The local ones, without the parts that would start a new log on them."""
    ours = home.settings.local and not stack.pids(home.path)
    try:
        if ours:
            stack.start(home.path)
        yield
    finally:
        if ours:
            stack.stop(home.path)


def reconcile(arguments: Namespace) -> None:
    async def run(home: Home) -> Reconciliation:
        async with checked_plane(home) as plane:
            return await reconciling.reconcile(plane, shell_principal(), confirm=arguments.confirm)

    found = asyncio.run(run(operator_home()))
    if arguments.json:
        return print_json(found)
    strays = [
        f"{s.tenant}/{s.document}, revision {s.revision}" if s.tenant else s.upload
        for s in found.accepted_since
    ]
    for heading, items in (
        ("Their keys are gone, so their erasure is asked for again", found.erased_since),
        ("In the store but not on the log, and kept; have them submitted again", strays),
        ("Some of their objects are missing; run `ledger check --repair` once open", found.incomplete),
        ("Due for deletion as soon as the plane opens, unless held", found.due_for_deletion),
        ("Their erasure is pending; place again any hold that kept them", found.pending_erasures),
        ("Their tokens are good; revoke any that was revoked after the export", found.principals),
    ):
        if items:
            print(f"{heading}:", *map(plain, items), sep="\n  ")
    return print(
        "The plane is open."
        if found.applied
        else "Holds and erasure requests made after the export are lost. Make them again, then add --confirm."
    )
