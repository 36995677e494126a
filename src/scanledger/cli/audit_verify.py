"""`audit verify`. With a folder and a key it needs no home, setting or service."""

from argparse import Namespace
from pathlib import Path

import msgspec

from scanledger.cli.output import plain, print_facts, print_json
from scanledger.files import read_text, sha256_of
from scanledger.home import Home
from scanledger.ledger.audit import verify as exports
from scanledger.ledger.audit.checkpoints import Checkpoint
from scanledger.ledger.audit.notes import PublicKey, Unproven
from scanledger.ledger.audit.receipts import check_receipt
from scanledger.ledger.audit.signing import KeyFiles
from scanledger.schemas.audit import Breach, Provenance, Receipt, Verification
from scanledger.schemas.base import MALFORMED_JSON
from scanledger.services import SetupError


def own_key_file() -> Path:
    return KeyFiles(Home.load().master_key).public


def trusted_key(given: str | None) -> PublicKey:
    """Never the export's own word for it."""
    path = Path(given) if given else own_key_file()
    if not given and not path.exists():
        raise SetupError(f"There is no public key in {path}. Name the one that you trust with --key.")
    if given and "+" not in given and not path.exists():
        raise SetupError(f"There is no file {plain(path)}. Ask the operator for audit.pub.")
    try:
        return PublicKey.parse(read_text(path) if path.exists() else given or "")
    except Unproven:
        raise SetupError(
            f"{plain(path)} is no public key of the form NAME+ID+KEY, nor a file of one."
        ) from None


def kept_checkpoint(path: Path) -> str:
    note = read_text(path).strip() + "\n"
    try:
        Checkpoint.parse(note)
    except Unproven:
        raise SetupError(f"{plain(path)} is not a checkpoint as `audit checkpoint` prints it.") from None
    return note


def verify(arguments: Namespace) -> int:
    key, path = trusted_key(arguments.key), arguments.path
    earlier = [kept_checkpoint(file) for file in arguments.since]
    limit = {"tenant": arguments.tenant, "document": arguments.document}
    if any(limit.values()) and not (path and path.is_dir()):
        raise SetupError("--tenant and --document go with the folder of an export.")
    if path and not path.is_dir():
        if earlier:
            raise SetupError("A receipt cannot be held against an earlier checkpoint; leave out --since.")
        return _verify_receipt(arguments, key)
    if arguments.source or arguments.pdf:
        raise SetupError("--source and --pdf go with a receipt.")
    if path:
        return show(exports.verify(path, key, earlier, **limit), arguments)
    from scanledger.cli.operate import operator_home
    from scanledger.ledger.audit.live import verify_live

    return show(verify_live(operator_home().site(), key, earlier), arguments)


def show(result: Verification, arguments: Namespace) -> int:
    if arguments.json:
        print_json(result)
    elif result.ok:
        print(f"Verified {result.records:,} records.")
        print_facts(
            {
                "origin": result.origin,
                "sealed": f"{plain(result.sealed)} UTC",
                "restored from": result.cites,
                "limited to": result.limited_to,
                "sources and PDFs": result.artifacts or None,
                "NOT checked": f"{result.unchecked} files of text and evidence" if result.unchecked else None,
            }
        )
    else:
        for breach in result.breaches:
            first = "from record" if breach.kind == "rewritten" else "record"
            place = f"partition {breach.partition}, {first} {breach.ordinal}: " if breach.partition else ""
            print(plain(f"FAILED  {place}{breach.kind}. {breach.detail}"))
    return int(not result.ok)


def read_receipt(path: Path) -> Receipt:
    try:
        return msgspec.json.decode(read_text(path), type=Receipt)
    except MALFORMED_JSON:
        raise SetupError(f"{plain(path)} is neither a receipt nor the folder of an export.") from None


def _verify_receipt(arguments: Namespace, key: PublicKey) -> int:
    try:
        proven = check_receipt(read_receipt(arguments.path), key)
        for file, digest in ((arguments.source, proven.source_sha256), (arguments.pdf, proven.output_sha256)):
            if file and sha256_of(file) != digest:
                raise Unproven(f"{file} is not the file that the receipt is for.")
    except Unproven as error:
        return show(Verification(False, (Breach("unproven", str(error)),)), arguments)
    if arguments.json:
        print_json({"ok": True, **msgspec.structs.asdict(proven)})
    else:
        _print_provenance(proven)
    return 0


def _print_provenance(proven: Provenance) -> None:
    print("The receipt is sound.")
    print_facts(
        {
            "job": proven.job,
            "document": f"{proven.tenant}/{proven.document}, revision {proven.revision}",
            "source": proven.source_sha256,
            "accepted": f"{plain(proven.accepted.time)} UTC from {proven.accepted.principal}",
            "pdf": proven.output_sha256,
            "promoted": f"{plain(proven.promoted.time)} UTC by {proven.promoted.principal}",
            "waived": proven.waiver and ", ".join(proven.waiver.checks),
            "sealed": f"{plain(proven.sealed)} UTC as {proven.origin}",
        }
    )
