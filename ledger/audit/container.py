"""Reads an Avro container file that nobody vouches for.

fastavro's reader takes the file's word for its schema and sizes, so a few bytes can cost any time or memory.
"""

import io
import json
import zlib
from collections.abc import Iterator
from typing import IO, Any

import fastavro
from fastavro.read import HEADER_SCHEMA, MAGIC
from fastavro.schema import to_parsing_canonical_form

from scanledger.ledger.audit.notes import Unproven

_LARGEST = 4 * 1024 * 1024  # of a block: an export's are 256 KB and one record, and Kafka's limit is 1 MB
_BLOCK = fastavro.parse_schema(
    {
        "type": "record",
        "name": "Block",
        "fields": [
            {"name": "rows", "type": "long"},
            {"name": "data", "type": "bytes"},
            {"name": "sync", "type": {"type": "fixed", "name": "Sync", "size": 16}},
        ],
    }
)


class _Rationed:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def read(self, size: int) -> bytes:
        if not 0 <= size <= _LARGEST:
            raise Unproven("it claims a size that no export has")
        return self._file.read(size)


class Container:
    """Raises `Unproven`, or whatever the bad bytes lead fastavro into."""

    def __init__(self, file: io.BufferedReader, schema: dict[str, Any], codecs: tuple[str, ...]) -> None:
        self._file, self._schema = file, fastavro.parse_schema(schema)
        header = self._next(HEADER_SCHEMA)
        self.metadata: dict[str, str] = {key: value.decode() for key, value in header["meta"].items()}
        self._sync, self._codec = header["sync"], self.metadata.get("avro.codec", "null")
        claimed = to_parsing_canonical_form(json.loads(self.metadata["avro.schema"]))
        if (header["magic"], claimed) != (
            MAGIC,
            to_parsing_canonical_form(schema),
        ) or self._codec not in codecs:
            raise Unproven("it has another schema or codec than an export has")

    def __iter__(self) -> Iterator[Any]:
        while self._file.peek(1):
            block = self._next(_BLOCK)
            if block["sync"] != self._sync:
                raise Unproven("a block does not end where it should")
            data = io.BytesIO(_inflated(block["data"]) if self._codec == "deflate" else block["data"])
            for _ in range(block["rows"]):
                yield fastavro.schemaless_reader(data, self._schema)
            if data.read(1):
                raise Unproven("a block has more than its rows")

    def _next(self, schema: Any) -> Any:
        source: Any = _Rationed(self._file)
        return fastavro.schemaless_reader(source, schema)


def _inflated(data: bytes) -> bytes:
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    inflated = inflater.decompress(data, _LARGEST)
    if not inflater.eof:
        raise Unproven("a block is cut short, or larger than any that an export has")
    return inflated
