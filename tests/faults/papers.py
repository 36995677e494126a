"""The documents that the clients send. Each carries a secret that must never be seen outside the vault."""

import hashlib

from e2e.harness import scan, typed
from faults.history import Paper

from scanledger.schemas.identity import Identity

TENANT = "default"
SECRET = "Quixotry"
METADATA = {"customer": SECRET}
_KINDS = {"typed": 80, "scan": 8, "bare": 7, "damaged": 5}


def make(chance, region, document, revision, kind=None, pages=None):
    kind = kind or chance.choices(list(_KINDS), list(_KINDS.values()))[0]
    line = f"Crate received from {SECRET} in good order"
    if kind == "scan":
        source = scan(line, pages=pages or chance.choice((1, 1, 1, 2)))
    elif kind in ("damaged", "large"):
        size, kind = 2 << 20 if kind == "large" else 300, "damaged"
        source = b"%PDF-1.7\n" + line.encode() + chance.randbytes(size)
    else:
        source = typed(*[line] * chance.choice((1, 1, 1, 3)))
    profile = "claim" if kind == "bare" else "default"
    digest = hashlib.sha256(source).hexdigest()
    job = Identity(TENANT, document, revision, region, profile, "keep", digest).job
    return Paper(document, revision, job, kind, profile, source)
