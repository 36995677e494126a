"""The file of master keys. It holds one, or two while a rotation is under way."""

import hashlib
import secrets
from pathlib import Path
from typing import Literal

import msgspec

from scanledger import files
from scanledger.schemas.base import MALFORMED_JSON, Value
from scanledger.services import SetupError


def new_key() -> bytes:
    return secrets.token_bytes(32)


def key_id(key: bytes) -> str:
    return hashlib.sha256(b"scanledger master key " + key).hexdigest()[:16]


class Keyring(Value, frozen=True):
    keys: tuple[bytes, ...]
    """Newest first."""
    format: Literal[1] = 1

    @property
    def current(self) -> bytes:
        return self.keys[0]


def read_keyring(path: Path) -> Keyring:
    try:
        keyring = msgspec.json.decode(path.read_bytes(), type=Keyring)
    except OSError as error:
        raise SetupError(
            f"The master key {path} cannot be read ({error.strerror}). Restore it from your backup: "
            "without it the stored documents cannot be opened, so no new one is made."
        ) from None
    except MALFORMED_JSON:
        keyring = Keyring(())
    if {len(key) for key in keyring.keys} != {32}:
        raise SetupError(f"{path} is not a Scanledger master key file. Restore it from your backup.")
    return keyring


def write_keyring(path: Path, keyring: Keyring) -> None:
    files.write(path, msgspec.json.encode(keyring))
