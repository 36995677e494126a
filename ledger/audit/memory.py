"""The last seal, kept apart from Kafka, so that a cluster that was rolled back makes no sealer forget."""

import io
from contextlib import suppress

import msgspec

from scanledger import files
from scanledger.ledger.audit.notes import Unproven
from scanledger.ledger.audit.seals import Seal
from scanledger.ledger.audit.signing import KeyFiles
from scanledger.ledger.plane import Site
from scanledger.ledger.store import Missing, Store
from scanledger.schemas.base import MALFORMED_JSON

LAST_SEAL = "_audit/last-seal"
"""No tenant's name has an underscore, so none can write here, and no sweep comes by."""


class Memory:
    """In the store for the sealers of other hosts, and in a file in case the store is rolled back too."""

    def __init__(self, site: Site) -> None:
        self._store, self._bucket, self._files = Store(site.s3), site.buckets.inbox, KeyFiles(site.master_key)

    def recall(self) -> dict[str, Seal]:
        """By where each was found."""
        file, found = self._files.last_seal, {}
        with suppress(FileNotFoundError):
            found[str(file)] = file.read_bytes()
        with suppress(Missing):
            found[f"{self._bucket}/{LAST_SEAL}"] = self._store.get(self._bucket, LAST_SEAL)
        return {where: _decoded(where, kept) for where, kept in found.items()}

    def keep(self, seal: Seal) -> None:
        encoded = msgspec.json.encode(seal)
        with files.locked(self._files.lock):
            files.write(self._files.last_seal, encoded)
        self._store.put(self._bucket, LAST_SEAL, io.BytesIO(encoded))


def _decoded(where: str, kept: bytes) -> Seal:
    try:
        return msgspec.json.decode(kept, type=Seal)
    except MALFORMED_JSON:
        raise Unproven(f"{where} is damaged.") from None
