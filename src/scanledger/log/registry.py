"""The one wrapper around Confluent's Schema Registry client and serializers."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx2
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.error import SchemaRegistryError
from confluent_kafka.serialization import MessageField, SerializationContext

from scanledger.log.config import TIMEOUT
from scanledger.schemas import codec
from scanledger.schemas.base import Value
from scanledger.services import Outage, SchemaRegistry, SetupError

_BY_TOPIC = {"subject.name.strategy.type": "TOPIC"}
_NO_SUCH_SCHEMA = (400, 404, 422)  # an id that is unknown, or that cannot be one
_ABOUT_THE_SUBJECT = (403, 409, 422)


class Registry:
    def __init__(self, settings: SchemaRegistry) -> None:
        config: dict[str, Any] = {"url": settings.url, "timeout": TIMEOUT, "max.retries": 0}
        if settings.username:
            config["basic.auth.user.info"] = f"{settings.username}:{settings.password or ''}"
        if settings.ca_file:
            config["ssl.ca.location"] = settings.ca_file
        try:
            self._client = SchemaRegistryClient.new_client(config)
        except ValueError:  # its message quotes the URL, which may hold a password
            raise SetupError("[schema_registry] needs an http(s) url with no credentials in it.") from None
        self._deserializer = AvroDeserializer(self._client, conf=_BY_TOPIC)
        self._serializers: dict[tuple[str, type[Value]], AvroSerializer] = {}

    def register(self, topic: str, record: type[Value]) -> AvroSerializer:
        """Raises `SetupError` when the registry turns the schema down for this topic."""
        if (topic, record) not in self._serializers:
            schema = Schema(json.dumps(codec.versions(record)[-1]), "AVRO")
            with _outages():
                try:
                    self._client.register_schema_full_response(f"{topic}-value", schema)
                except SchemaRegistryError as error:
                    if error.http_status_code not in _ABOUT_THE_SUBJECT:
                        raise
                    raise SetupError(
                        f"The Schema Registry refuses {record.__name__} as {topic}-value "
                        f"({error.http_status_code}). Check that subject's versions and permissions."
                    ) from None
            conf = _BY_TOPIC | {"validate.strict": True}
            self._serializers[topic, record] = AvroSerializer(self._client, schema, conf=conf)
        return self._serializers[topic, record]

    def write(self, topic: str, record: type[Value], fields: dict[str, Any]) -> bytes:
        with _outages():
            data = self.register(topic, record)(fields, SerializationContext(topic, MessageField.VALUE))
        assert isinstance(data, bytes)
        return data

    def read(self, topic: str, data: bytes) -> object:
        """The fields, as their writer's schema has them."""
        with _outages():
            try:
                return self._deserializer(data, SerializationContext(topic, MessageField.VALUE))
            except SchemaRegistryError as error:
                if error.http_status_code in _NO_SUCH_SCHEMA:
                    raise codec.Undecodable("its schema is not in the Schema Registry") from None
                raise


@contextmanager
def _outages() -> Iterator[None]:
    try:
        yield
    except SchemaRegistryError as error:
        raise Outage(f"The Schema Registry answered {error.http_status_code}.") from None
    except httpx2.HTTPError as error:
        raise Outage(f"The Schema Registry is unreachable ({type(error).__name__}).") from None
