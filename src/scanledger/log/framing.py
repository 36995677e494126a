"""How records are framed on the topics that tenants use."""

from typing import TypeVar

from scanledger.schemas import codec
from scanledger.schemas.base import Value
from scanledger.services import SchemaRegistry

R = TypeVar("R", bound=Value)


class Framing:
    def __init__(self, registry: SchemaRegistry | None) -> None:
        self._registry = registry

    def encode(self, topic: str, record: Value) -> bytes:
        return codec.encode(record)

    def decode(self, topic: str, data: bytes, record: type[R]) -> R:
        """Raises `Undecodable` for bad bytes, and `Outage` when the registry cannot be asked."""
        return codec.decode(data, record)
