"""A job's objects, encrypted in the Cobblestone streaming format and bound to their keys in the store."""

import hashlib
import io
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import msgspec
from cryptography.cobblestone import Cobblestone256Decryptor, Cobblestone256Encryptor
from cryptography.exceptions import InvalidTag

from scanledger.ledger.keys import Lost
from scanledger.ledger.store import CHUNK, Missing, Store
from scanledger.schemas.artifacts import PLAIN_DIGEST, Artifact, Kind

_IN_MEMORY = 1024 * 1024


def chunks_of(file: IO[bytes], size: int | None = None) -> Iterator[bytes]:
    """The next `size` bytes, or the whole file."""
    if size is None:
        size = file.seek(0, io.SEEK_END)
        file.seek(0)
    while chunk := file.read(min(CHUNK, size)):
        size -= len(chunk)
        yield chunk


class Box:
    """The vault, opened with one upload's data key."""

    def __init__(self, store: Store, bucket: str, data_key: bytes, spool: Path) -> None:
        self._store, self._bucket, self._data_key, self._spool = store, bucket, data_key, spool

    def put(self, prefix: str, kind: Kind, chunks: Iterable[bytes], number: int = 0) -> Artifact:
        # The ending keeps one key from being a prefix of another.
        key = f"{prefix}{kind}-{number}.enc" if number else f"{prefix}{kind}.enc"
        encryptor, digest, size = Cobblestone256Encryptor(self._data_key, key.encode()), hashlib.sha256(), 0
        with tempfile.SpooledTemporaryFile(_IN_MEMORY, dir=str(self._spool)) as sealed:
            for chunk in chunks:
                size += len(chunk)
                sealed.write(encryptor.update(chunk))
                if kind in PLAIN_DIGEST:
                    digest.update(chunk)
            sealed.write(encryptor.finalize())
            if kind not in PLAIN_DIGEST:
                for chunk in chunks_of(sealed):
                    digest.update(chunk)
            self._store.put(self._bucket, key, sealed)
        return Artifact(kind, key, digest.hexdigest(), size, number)

    def chunks(self, artifact: Artifact) -> Iterator[bytes]:
        """Each chunk is authenticated before it is given out, and the last only if the digest is right."""
        decryptor, digest = Cobblestone256Decryptor(self._data_key, artifact.key.encode()), hashlib.sha256()
        plain, held = artifact.kind in PLAIN_DIGEST, b""
        try:
            for sealed in self._store.chunks(self._bucket, artifact.key):
                if held:
                    yield held
                held = decryptor.update(sealed)
                digest.update(held if plain else sealed)
            last = decryptor.finalize()
        except Missing:
            raise Lost(artifact.kind, "missing") from None
        except InvalidTag:
            raise Lost(artifact.kind, "altered") from None
        digest.update(last if plain else b"")
        if digest.hexdigest() != artifact.sha256:
            raise Lost(artifact.kind, "altered")
        yield held + last

    def copy(self, artifacts: Iterable[Artifact], file: IO[bytes]) -> None:
        for artifact in artifacts:
            file.writelines(self.chunks(artifact))
        file.flush()

    def metadata(self, artifact: Artifact | None) -> dict[str, Any]:
        return msgspec.json.decode(b"".join(self.chunks(artifact)), type=dict[str, Any]) if artifact else {}
