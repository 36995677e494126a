"""An export, as the chunks of a ZIP file, so that a log of any size streams."""

import io
from collections.abc import Generator, Iterable, Iterator
from typing import Any, NamedTuple
from zipfile import ZipFile

import msgspec

from scanledger.ledger.audit import folder
from scanledger.ledger.audit.checkpoints import Head, leaf_of
from scanledger.ledger.audit.prover import Prover
from scanledger.ledger.audit.seals import Seal, earlier_checkpoints, seal_covering, unsealed
from scanledger.ledger.plane import Site
from scanledger.projections.audit import entries, entries_of_document, entries_of_tenant, sizes_of
from scanledger.projections.session import Session, session
from scanledger.schemas.audit import Entry, Manifest
from scanledger.schemas.fold.records import CONTROL_PARTITION
from scanledger.schemas.identity import document_hash, partition_of

_PATIENCE = 10
_CHUNK = 256 * 1024


class Limit(NamedTuple):
    """With no tenant, the whole log."""

    tenant: str | None = None
    document: str | None = None
    profiles: tuple[str, ...] = ()


class _Pipe(io.RawIOBase):
    def __init__(self) -> None:
        self.held = bytearray()

    def write(self, data: Any) -> int:
        self.held += data
        return len(data)

    def drained(self) -> bytes:
        chunk, self.held = bytes(self.held), bytearray()
        return chunk


class _Archive:
    def __init__(self) -> None:
        self.pipe = _Pipe()
        self.zip = ZipFile(self.pipe, "w")

    def avro(self, name: str, schema: dict[str, Any], rows: Iterable[Any]) -> Generator[bytes, None, int]:
        count = 0
        with self.zip.open(name, "w", force_zip64=True) as file:
            writer = folder.writer(file, schema)
            for row in rows:
                writer.write(row)
                count += 1
                if len(self.pipe.held) > _CHUNK:
                    yield self.pipe.drained()
            writer.flush()
        return count


def export(site: Site, limit: Limit) -> Iterator[bytes]:
    """The first chunk is empty, and comes once there is a seal to export."""
    with session(site.database) as current:
        sizes = sizes_of(current)
        seal = seal_covering(site, sizes, _PATIENCE)
        yield b""
        archive, records = _Archive(), 0
        for partition, head in seal.claim.heads.items():
            rows = map(msgspec.structs.asdict, _shown(current, site, limit, partition, head))
            records += yield from archive.avro(folder.records_file(partition), folder.ENTRY, rows)
        if not limit.tenant:
            yield from _witnesses(archive, current, site, seal)
    manifest = Manifest(seal.checkpoint, seal.handovers, *limit, records, unsealed(seal, sizes))
    archive.zip.writestr(folder.CHECKPOINT_COPY, seal.checkpoint)
    archive.zip.writestr(folder.MANIFEST, msgspec.json.format(msgspec.json.encode(manifest)))
    archive.zip.close()
    yield archive.pipe.drained()


def _shown(current: Session, site: Site, limit: Limit, partition: int, head: Head) -> Iterable[Entry]:
    if not limit.tenant:
        return entries(current, partition, 0, head.size)
    stream = limit.document and document_hash(limit.tenant, limit.document)
    if partition == CONTROL_PARTITION or (stream and partition != partition_of(stream, site.partitions)):
        return ()
    found = (
        (entry for entry in entries_of_document(current, stream) if entry.ordinal < head.size)
        if stream
        else entries_of_tenant(current, partition, head.size, limit.tenant, limit.profiles)
    )
    return map(Prover(current, partition, head).proven, found)


def _witnesses(archive: _Archive, current: Session, site: Site, seal: Seal) -> Iterator[bytes]:
    """What lets a verifier say where a log was tampered with, and not only that it was."""
    for partition, head in seal.claim.heads.items():
        found = entries(current, partition, 0, head.size)
        rows = ({"hash": leaf_of(entry.number, entry.verdict, entry.record)} for entry in found)
        yield from archive.avro(folder.leaves_file(partition), folder.LEAF, rows)
    notes = ({"note": note} for note in (*earlier_checkpoints(site, seal), seal.checkpoint))
    yield from archive.avro(folder.CHECKPOINTS, folder.CHECKPOINT, notes)
