"""The file of the signing key. It lies beside the master key, with its public key next to it."""

import secrets
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from scanledger import files
from scanledger.ledger.audit.notes import PublicKey, Signer, hand_over
from scanledger.schemas.base import MALFORMED_JSON, Value
from scanledger.services import SetupError


class SigningKey(Value, frozen=True):
    name: str
    seed: Annotated[bytes, msgspec.Meta(min_length=32, max_length=32)]
    handovers: tuple[str, ...] = ()
    format: Literal[1] = 1

    @property
    def signer(self) -> Signer:
        return Signer(self.name, self.seed)


class KeyFiles:
    def __init__(self, master_key: Path) -> None:
        self.private, self.public, self.last_seal, self.lock = (
            master_key.with_name(f"audit.{ending}") for ending in ("key", "pub", "sealed", "lock")
        )

    def create(self, region: str) -> None:
        with files.locked(self.lock):
            if not self.private.exists():
                key = SigningKey(f"scanledger/{region}", secrets.token_bytes(32))
                files.write(self.public, f"{key.signer.public}\n".encode())
                files.write(self.private, msgspec.json.encode(key))

    def read(self) -> SigningKey:
        try:
            return msgspec.json.decode(self.private.read_bytes(), type=SigningKey)
        except (OSError, *MALFORMED_JSON):
            raise SetupError(
                f"The signing key {self.private} cannot be read. Restore it from your backup."
            ) from None

    def rotate(self) -> PublicKey:
        """The old key signs the new one's name, and is then gone. This home no longer trusts it."""
        with files.locked(self.lock):
            old = self.read()
            new = SigningKey(old.name, secrets.token_bytes(32))
            handovers = (*old.handovers, hand_over(old.signer, new.signer))
            files.write(self.private, msgspec.json.encode(SigningKey(new.name, new.seed, handovers)))
            files.write(self.public, f"{new.signer.public}\n".encode())
            return new.signer.public
