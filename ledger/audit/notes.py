"""C2SP signed notes with Ed25519, and the chain of notes by which one key hands over to the next."""

import re
from base64 import b64decode, b64encode
from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from typing import NamedTuple

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

_ED25519 = b"\1"
_HANDOVER = "scanledger key handover v1\n"


class Unproven(Exception):
    """Something that was offered as proof is malformed, or does not prove what it should."""


def base64(data: bytes) -> str:
    return b64encode(data).decode()


class PublicKey(NamedTuple):
    name: str
    key: bytes

    @classmethod
    def parse(cls, text: str) -> "PublicKey":
        with suppress(ValueError):
            name, _, encoded = text.strip().split("+", 2)
            found = cls(name, b64decode(encoded)[1:])
            if len(found.key) == 32 and str(found) == text.strip():
                return found
        raise Unproven("That is not a public key, which has the form NAME+ID+KEY.")

    def __str__(self) -> str:
        return f"{self.name}+{self.id.hex()}+{base64(_ED25519 + self.key)}"

    @property
    def id(self) -> bytes:
        return sha256(f"{self.name}\n".encode() + _ED25519 + self.key).digest()[:4]

    def signed(self, note: str) -> bool:
        """Signatures of other keys, such as a witness's, are passed over. This key's first decides."""
        text, _, signatures = note.rpartition("\n\n")
        with suppress(ValueError, InvalidSignature):
            for encoded in re.findall(rf"^— {re.escape(self.name)} (\S+)$", signatures, re.M):
                if (signature := b64decode(encoded, validate=True))[:4] == self.id:
                    Ed25519PublicKey.from_public_bytes(self.key).verify(signature[4:], f"{text}\n".encode())
                    return True
        return False


class Signer:
    def __init__(self, name: str, seed: bytes) -> None:
        self._key = Ed25519PrivateKey.from_private_bytes(seed)
        self.public = PublicKey(name, self._key.public_key().public_bytes_raw())

    def signature(self, text: str) -> str:
        return f"— {self.public.name} {base64(self.public.id + self._key.sign(text.encode()))}\n"

    def sign(self, text: str) -> str:
        return f"{text}\n{self.signature(text)}"


def text_of(note: str) -> str:
    return note.rpartition("\n\n")[0] + "\n"


def hand_over(old: Signer, new: Signer) -> str:
    text = f"{_HANDOVER}{old.public}\n{new.public}\n"
    return old.sign(text) + new.signature(text)


def lineage(trusted: PublicKey, handovers: Sequence[str]) -> list[PublicKey]:
    """Every key that the log has had, oldest first. The trusted one must be among them."""
    keys: list[PublicKey] = []
    for note in handovers:
        named = re.fullmatch(f"{_HANDOVER}(.+)\n(.+)\n", text_of(note))
        old, new = map(PublicKey.parse, named.groups()) if named else (None, None)
        if not (old and new and old.signed(note) and new.signed(note) and keys[-1:] in ([], [old])):
            raise Unproven("A handover of the signing key is forged or out of order.")
        keys += [new] if keys else [old, new]
    if keys and trusted not in keys:
        raise Unproven(f"The key {trusted} never signed for this log.")
    return keys or [trusted]
