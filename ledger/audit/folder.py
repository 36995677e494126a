"""The files of an export."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import fastavro
import msgspec
from fastavro.write import Writer

from scanledger.ledger.audit.checkpoints import name_of
from scanledger.ledger.audit.notes import Unproven
from scanledger.schemas import codec
from scanledger.schemas.audit import Entry, Manifest
from scanledger.schemas.control import ControlEvent
from scanledger.schemas.events import Event

MANIFEST = "manifest.json"
CHECKPOINT_COPY = "checkpoint.txt"
CHECKPOINTS = "checkpoints.avro"
ARTIFACTS = "artifacts"


def _schema(name: str, **fields: object) -> dict[str, Any]:
    listed = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "namespace": "scanledger.audit", "fields": listed}


_PROOF = {"type": "array", "items": "bytes"}
ENTRY = _schema("Entry", ordinal="long", number="long", verdict="string", record="bytes", proof=_PROOF)
LEAF = _schema("Leaf", hash="bytes")
CHECKPOINT = _schema("Checkpoint", note="string")


def records_file(partition: int) -> str:
    return f"records/{name_of(partition)}.avro"


def leaves_file(partition: int) -> str:
    return f"leaves/{name_of(partition)}.avro"


def writer(file: IO[bytes], schema: dict[str, Any]) -> Writer:
    if schema is not ENTRY:
        return Writer(file, schema)
    # With these in its header, a file can be read without Scanledger.
    inner = {"scanledger.schemas": json.dumps([*codec.versions(Event), *codec.versions(ControlEvent)])}
    return Writer(file, schema, "deflate", 256 * 1024, inner, compression_level=1)


@dataclass(frozen=True)
class Folder:
    path: Path

    def manifest(self) -> Manifest:
        try:
            manifest = msgspec.json.decode((self.path / MANIFEST).read_bytes(), type=Manifest)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise Unproven(f"{MANIFEST} is malformed: {error}.") from None
        copy = self.path / CHECKPOINT_COPY
        if copy.exists() and copy.read_text("utf-8-sig", "replace") != manifest.checkpoint:
            raise Unproven(f"{CHECKPOINT_COPY} is not the checkpoint in {MANIFEST}.")
        return manifest

    def checkpoints(self) -> list[str]:
        return [str(row.get("note")) for row in self._rows(CHECKPOINTS, dict)]

    def entries(self, partition: int) -> Iterator[Entry]:
        return self._rows(records_file(partition), Entry)

    def leaves(self, partition: int) -> Iterator[bytes]:
        return (row.get("hash") for row in self._rows(leaves_file(partition), dict))

    def _rows(self, name: str, kind: type) -> Iterator[Any]:
        try:
            with (self.path / name).open("rb") as file:
                for row in fastavro.reader(file):
                    yield msgspec.convert(row, kind)
        except Exception as error:  # fastavro raises whatever the bad bytes lead it into
            raise Unproven(f"{name} cannot be read ({type(error).__name__}).") from None
