"""Exports made with no service, by an operator who holds the key and may be dishonest."""

import secrets
from datetime import UTC, datetime
from itertools import islice

import fastavro
import msgspec
from msgspec.structs import asdict

from benchmarks.audit_log import Log
from scanledger.ledger.audit import folder
from scanledger.ledger.audit.checkpoints import Checkpoint, Head, leaf_of
from scanledger.ledger.audit.merkle import root_of
from scanledger.ledger.audit.notes import Signer
from scanledger.schemas import codec
from scanledger.schemas.audit import Entry, Manifest
from scanledger.schemas.control import ControlEvent, TenantAdded
from scanledger.schemas.fold.documents import fold
from scanledger.schemas.fold.records import stream_of
from scanledger.schemas.fold.state import Document
from scanledger.schemas.identity import partition_of

TIME = datetime(2026, 1, 2, tzinfo=UTC)


def signer():
    return Signer("scanledger/local", secrets.token_bytes(32))


def judged(count, partitions=2, seed=1):
    added = ControlEvent("1", TIME, "operator", "requested", 1, TenantAdded("acme", "k"))
    log = {-1: [Entry(0, 1, "applied", codec.encode(added))]} | {p: [] for p in range(partitions)}
    documents = {}
    for event in islice(Log("local", seed), count):
        stream = stream_of(event)
        documents[stream], verdict = fold(documents.get(stream, Document()), event)
        entries = log[partition_of(stream, partitions)]
        entries.append(Entry(len(entries), documents[stream].records, str(verdict), codec.encode(event)))
    return log


def leaves(entries):
    return [leaf_of(entry.number, entry.verdict, entry.record) for entry in entries]


def checkpoint(log, key, most=None):
    heads = {p: Head(len(entries[:most]), root_of(leaves(entries[:most]))) for p, entries in log.items()}
    return key.sign(Checkpoint("scanledger/local/1", TIME, None, heads).text)


def write(path, schema, rows, header=None):
    path.parent.mkdir(exist_ok=True, parents=True)
    with path.open("wb") as file:
        fastavro.writer(file, schema, rows, metadata=header or folder.records_header())


def write_records(path, partition, entries, *, renumber=True):
    rows = [asdict(e) | ({"ordinal": n} if renumber else {}) for n, e in enumerate(entries)]
    write(path / folder.records_file(partition), folder.ENTRY, rows)


def write_leaves(path, partition, entries):
    write(path / folder.leaves_file(partition), folder.LEAF, [{"hash": leaf} for leaf in leaves(entries)])


def export(path, log, key, handovers=(), earlier=()):
    for partition, entries in log.items():
        write_records(path, partition, entries)
        write_leaves(path, partition, entries)
    write(path / folder.CHECKPOINTS, folder.CHECKPOINT, [{"note": note} for note in earlier])
    manifest = Manifest(checkpoint(log, key), handovers, None, None, (), sum(map(len, log.values())), 0)
    (path / folder.MANIFEST).write_bytes(msgspec.json.encode(manifest))
    return path
