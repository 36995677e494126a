"""How records are framed on the topics that tenants use: as Avro single objects, or Confluent's way."""

import io
from collections.abc import Callable
from datetime import datetime
from typing import Any, TypeVar

import fastavro
import msgspec

from scanledger.schemas import codec
from scanledger.schemas.base import Value
from scanledger.services import Outage, SchemaRegistry

R = TypeVar("R", bound=Value)
Schema = dict[str, Any]


class Framing:
    """Single objects are read under a registry too, since topics outlive a change of settings."""

    def __init__(
        self, registry: SchemaRegistry | None, find_schema: Callable[[str], Schema | None] = lambda _: None
    ) -> None:
        """`find_schema` is given the fingerprint, in hex, of a schema that is newer than this release."""
        self._find_schema, self._registry = find_schema, None
        self._newer: dict[bytes, Any] = {}
        if registry:
            from scanledger.log.registry import Registry  # slow to import

            self._registry = Registry(registry)

    def prepare(self, topic: str, record: type[Value]) -> None:
        """Raises `SetupError` if such records cannot be written to this topic."""
        if self._registry:
            self._registry.register(topic, record)

    def encode(self, topic: str, record: Value) -> bytes:
        if self._registry:
            return self._registry.write(topic, type(record), _fields(record))
        return codec.encode(record)

    def decode(self, topic: str, data: bytes, record: type[R]) -> R:
        """Raises `Undecodable` for bad bytes, and `Outage` when the registry cannot be asked."""
        if codec.knows(data, record):
            return codec.decode(data, record)
        try:
            # Fields that this release lacks are dropped, and those that the writer lacks take defaults.
            return msgspec.convert(self._foreign(topic, data, record), record)
        except (codec.Undecodable, Outage):
            raise
        except Exception as error:  # fastavro raises whatever the bad bytes lead it into
            raise codec.Undecodable(f"malformed {record.__name__} ({type(error).__name__})") from None

    def _foreign(self, topic: str, data: bytes, record: type[Value]) -> object:
        header = data[: codec.HEADER_SIZE]
        if not header.startswith(codec.MARKER):
            if self._registry:
                return self._registry.read(topic, data)
            raise codec.Undecodable("not in Avro's single-object encoding, and no Schema Registry is set")
        if header not in self._newer:
            schema = self._find_schema(header.removeprefix(codec.MARKER).hex())
            if schema is None:
                raise codec.Undecodable(f"not a known {record.__name__} schema")
            self._newer[header] = fastavro.parse_schema(schema)
        return fastavro.schemaless_reader(io.BytesIO(data[codec.HEADER_SIZE :]), self._newer[header])


def _fields(record: Value) -> dict[str, Any]:
    fields: dict[str, Any] = msgspec.to_builtins(record, builtin_types=(datetime,))
    return fields
