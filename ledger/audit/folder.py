"""The files of an export."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO, Any

import msgspec
from fastavro.write import Writer

from scanledger.ledger.audit.checkpoints import name_of
from scanledger.ledger.audit.container import Container
from scanledger.ledger.audit.notes import Unproven
from scanledger.schemas import codec
from scanledger.schemas.audit import Entry, Manifest
from scanledger.schemas.base import MALFORMED_JSON
from scanledger.schemas.control import ControlEvent
from scanledger.schemas.events import Event

MANIFEST = "manifest.json"
CHECKPOINT_COPY = "checkpoint.txt"
CHECKPOINTS = "checkpoints.avro"
ARTIFACTS = "artifacts"
ARTIFACT_FILES = {"source": "source", "pdf": "pdf.pdf", "text": "text.txt", "evidence": "evidence.json"}
_SCHEMAS = "scanledger.schemas"
_FILE_BROWSERS = {".DS_Store", "Thumbs.db", "desktop.ini"}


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
    return Writer(file, schema, "deflate", 256 * 1024, records_header(), compression_level=1)


def records_header() -> dict[str, str]:
    """With this, a file can be read without Scanledger."""
    return {_SCHEMAS: json.dumps([*codec.versions(Event), *codec.versions(ControlEvent)])}


def _meanings(header: dict[str, str]) -> list[Any]:
    """Its schemas without their comments, which a later release may word otherwise."""
    found = json.loads(header[_SCHEMAS], object_hook=lambda part: {k: part[k] for k in part if k != "doc"})
    return list(found)


@cache
def _known() -> dict[bytes, Any]:
    return {codec.header_of(schema): schema for schema in _meanings(records_header())}


def _described(reader: Container) -> Iterator[Any]:
    """An outsider reads the records by the header, which is not signed, so it must be the true one."""
    listed = _meanings(reader.metadata)
    left_out = tuple(mark for mark, schema in _known().items() if schema not in listed)
    if any(schema not in _known().values() for schema in listed):
        raise Unproven(f"its {_SCHEMAS} has an unknown schema")
    for row in reader:
        if left_out and row["record"].startswith(left_out):
            raise Unproven(f"its {_SCHEMAS} lacks the schema of a record")
        yield row


@dataclass(frozen=True)
class Folder:
    path: Path

    def manifest(self) -> Manifest:
        try:
            manifest = msgspec.json.decode(self.file(MANIFEST).read_bytes(), type=Manifest)
        except MALFORMED_JSON as error:
            raise Unproven(f"{MANIFEST} is malformed: {error}.") from None
        has_copy = (self.path / CHECKPOINT_COPY).exists()
        if has_copy and self.file(CHECKPOINT_COPY).read_text("utf-8-sig", "replace") != manifest.checkpoint:
            raise Unproven(f"{CHECKPOINT_COPY} is not the checkpoint in {MANIFEST}.")
        return manifest

    def checkpoints(self) -> list[str]:
        return [row["note"] for row in self._rows(CHECKPOINTS, CHECKPOINT)]

    def entries(self, partition: int) -> Iterator[Entry]:
        return (msgspec.convert(row, Entry) for row in self._rows(records_file(partition), ENTRY))

    def leaves(self, partition: int) -> Iterator[bytes]:
        return (row["hash"] for row in self._rows(leaves_file(partition), LEAF))

    def file(self, name: str) -> Path:
        """Never a pipe or a device, whose reading might not end."""
        if not (path := self.path / name).is_file():
            raise Unproven(f"{name} is missing, or is not a plain file.")
        return path

    def files(self) -> set[str]:
        found = (path for path in self.path.rglob("*") if path.is_symlink() or not path.is_dir())
        return {path.relative_to(self.path).as_posix() for path in found if path.name not in _FILE_BROWSERS}

    def _rows(self, name: str, schema: dict[str, Any]) -> Iterator[Any]:
        path = self.file(name)
        try:
            with path.open("rb") as file:
                if schema is ENTRY:
                    yield from _described(Container(file, schema, ("null", "deflate")))
                else:
                    yield from Container(file, schema, ("null",))
        except Unproven as error:
            raise Unproven(f"{name} cannot be trusted: {error}.") from None
        except Exception as error:  # fastavro raises whatever the bad bytes lead it into
            raise Unproven(f"{name} cannot be read ({type(error).__name__}).") from None
