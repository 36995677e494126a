"""The searchable text of each artifact, and the keyed hashes that stand for its words."""

import asyncio
import hashlib
import hmac
from collections.abc import Collection, Iterable, Iterator
from itertools import chain

import msgspec
import numpy as np
from numpy.typing import NDArray

from scanledger.ledger.plane import Plane
from scanledger.projections.search import HASH_BITS, SOURCES
from scanledger.schemas.base import Value
from scanledger.schemas.search import Source


class Hasher:
    def __init__(self, tenant_key: bytes) -> None:
        key = hmac.digest(tenant_key, b"scanledger search terms", "sha256")
        self._keyed = {s: hashlib.blake2s(key=key, digest_size=8, person=s.encode()) for s in Source}

    @classmethod
    async def of(cls, plane: Plane, tenant: str) -> "Hasher":
        control = await plane.reads.control()
        control = control if tenant in control.tenants else await plane.reads.control(fresh=True)
        return cls(await asyncio.to_thread(plane.keys.tenant_key, control.tenants[tenant]))

    def terms(self, source: Source, words: Iterable[str]) -> NDArray[np.int64]:
        keyed, digests = self._keyed[source], bytearray()
        for word in words:
            digest = keyed.copy()
            digest.update(word.encode())
            digests += digest.digest()
        hashes = np.frombuffer(digests, "<i8") % (1 << HASH_BITS)
        return np.asarray(hashes + (SOURCES.index(source) << HASH_BITS), np.int64)


class _Barcode(Value, frozen=True):
    text: str


class _Page(Value, frozen=True):
    page: int
    barcodes: tuple[_Barcode, ...] = ()


class _Evidence(Value, frozen=True):
    """The part of the gate's evidence that is searched."""

    pages: tuple[_Page, ...] = ()


def passages(
    source: Source, chunks: Iterable[bytes], only: Collection[int] | None = None
) -> Iterator[tuple[int, str]]:
    """Numbered from 1: each page, or each of the metadata's values."""
    for number, text in _READERS[source](chunks):
        if only is None or number in only:
            yield number, text.decode()


def _text(chunks: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    return enumerate(_split(chunks), 1)


def _metadata(chunks: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    return enumerate(map(str.encode, _values(msgspec.json.decode(b"".join(chunks)))), 1)


def _barcodes(chunks: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    pages = msgspec.json.decode(b"".join(chunks), type=_Evidence).pages
    return ((p.page, " | ".join(code.text for code in p.barcodes).encode()) for p in pages if p.barcodes)


_READERS = {Source.TEXT: _text, Source.METADATA: _metadata, Source.BARCODE: _barcodes}


def _split(chunks: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        *pages, rest = (rest + chunk).split(b"\f")
        yield from pages
    yield rest


def _values(value: object) -> Iterator[str]:
    """Not the keys: every job under a profile has the same ones."""
    if isinstance(value, dict | list):
        yield from chain.from_iterable(map(_values, value.values() if isinstance(value, dict) else value))
    elif value is not None and not isinstance(value, bool):
        yield str(value)
