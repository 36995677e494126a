"""Rotating the signing key, and restoring a plane from an export."""

import asyncio
import logging
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from scanledger import stack
from scanledger.cli.audit_verify import show, trusted_key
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
    async def run(home: Home) -> str:
        async with checked_plane(home) as plane:
            key = str(KeyFiles(plane.site.master_key).rotate())
            await plane.journal.govern(SigningKeyRotated(key), shell_principal(), "requested")
            return key

    key = asyncio.run(run(operator_home()))
    print_json({"key": key}) if arguments.json else print(key)
    remark("Back up audit.key again. Auditors need do nothing: the key that they have leads to this one.")


def restore(arguments: Namespace) -> int:
    logging.getLogger().addHandler(logging.NullHandler())
    verified = verify(arguments.folder, trusted_key(arguments.key))
    if not verified.ok:
        return show(verified, arguments)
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
        ("Their tokens are good; revoke any that was revoked after the export", found.principals),
    ):
        if items:
            print(f"{heading}:", *map(plain, items), sep="\n  ")
    return print(
        "The plane is open."
        if found.applied
        else "Holds and erasure requests made after the export are lost. Make them again, then add --confirm."
    )
