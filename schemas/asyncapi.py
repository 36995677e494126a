"""The public contract: each version of the schemas that tenants use, and the AsyncAPI 3 document."""

import json
from functools import cache
from importlib.metadata import version
from typing import Any, NamedTuple

from scanledger.schemas import codec
from scanledger.schemas.base import Value
from scanledger.schemas.messages import Outcome, Promotion, Submission
from scanledger.schemas.topics import Topics

DOCUMENT = "asyncapi.json"
_AVRO = "application/vnd.apache.avro+json;version=1.9.0"
_ABOUT = (
    "Operations are named from Scanledger's side. A value is Avro in single-object encoding (`C3 01`, the "
    "schema's CRC-64-AVRO fingerprint, the body), or in Confluent's framing (subject `<topic>-value`) "
    "where the plane has a Schema Registry. Keys are UTF-8. Read with `isolation.level=read_committed`."
)


class SchemaFile(Value, frozen=True):
    file: str
    record: str
    version: int
    fingerprint: str
    """Bytes 2 to 9 of a record in single-object encoding, in hex."""


class Index(Value, frozen=True):
    asyncapi: str
    schemas: tuple[SchemaFile, ...]


class _Channel(NamedTuple):
    record: type[Value]
    action: str
    key: str
    description: str


_CHANNELS = {
    "submissions": _Channel(
        Submission,
        "receive",
        "The job id: the hex SHA-256 of compact JSON with tenant_id, document_id, revision, region, "
        "ocr_profile, retention_policy and source_sha256, in that order.",
        "Put `<tenant>/<inbox>/source`, and `metadata` if there is any, in the inbox bucket first. "
        "Sending the same job again is a look-up.",
    ),
    "outcomes": _Channel(
        Outcome,
        "send",
        "The document id. A malformed submission has none.",
        "One direct answer to each submission, whose `origin` names it, and each later change of state. "
        "Kept for 30 days.",
    ),
    "promoted": _Channel(
        Promotion,
        "send",
        "The document id.",
        "Each promotion and each erasure of a promoted revision, exactly once, in order for each document. "
        "Kept for ever.",
    ),
}


def _schemas() -> dict[SchemaFile, dict[str, Any]]:
    return {
        SchemaFile(
            f"{schema['name']}.v{n}.avsc", schema["name"], n, codec.header_of(schema)[2:].hex()
        ): schema
        for record in codec.RECORDS
        for n, schema in enumerate(codec.versions(record), 1)
    }


@cache
def index() -> Index:
    return Index(DOCUMENT, tuple(_schemas()))


@cache
def contract_files() -> dict[str, bytes]:
    files = {DOCUMENT: _asyncapi()} | {entry.file: schema for entry, schema in _schemas().items()}
    return {name: as_file(content) for name, content in files.items()}


def as_file(content: dict[str, Any]) -> bytes:
    return f"{json.dumps(content, indent=2)}\n".encode()


def _asyncapi() -> dict[str, Any]:
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "Scanledger", "version": version("scanledger"), "description": _ABOUT},
        "defaultContentType": "application/octet-stream",
        "channels": {name: _channel(name, channel) for name, channel in _CHANNELS.items()},
        "operations": {
            name: {"action": channel.action, "channel": {"$ref": f"#/channels/{name}"}}
            for name, channel in _CHANNELS.items()
        },
    }


def _channel(name: str, channel: _Channel) -> dict[str, Any]:
    schema = codec.versions(channel.record)[-1]
    message = {
        "summary": schema["doc"],
        "payload": {"schemaFormat": _AVRO, "schema": schema},
        "bindings": {"kafka": {"key": {"type": "string", "description": channel.key}}},
    }
    return {
        "address": getattr(Topics("{region}"), name)("{tenant}"),
        "description": channel.description,
        "parameters": {
            "region": {"description": "The plane's region."},
            "tenant": {"description": "The tenant. Its credentials reach no other's topics."},
        },
        "messages": {schema["name"]: message},
    }
