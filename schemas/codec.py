"""Avro single-object encoding: `C3 01`, the schema's CRC-64-AVRO fingerprint, the body."""

import io
import json
import typing
from contextlib import suppress
from datetime import datetime
from functools import cache
from importlib.resources import files
from typing import Any, TypeVar

import fastavro
import msgspec
from fastavro.schema import fingerprint, to_parsing_canonical_form

from scanledger.schemas.base import Value
from scanledger.schemas.control import ControlEvent, ControlFact
from scanledger.schemas.events import Event, Fact
from scanledger.schemas.messages import Outcome, Promotion, Submission, Task

NAMESPACE = "scanledger"
RECORDS: tuple[type[Value], ...] = (Event, ControlEvent, Task, Submission, Promotion, Outcome)

MARKER = b"\xc3\x01"
HEADER_SIZE = 10
_FACTS = {f"{NAMESPACE}.{fact.__name__}": fact for fact in typing.get_args(Fact | ControlFact)}
_NATIVE = (bytes, datetime)

R = TypeVar("R", bound=Value)


class Undecodable(Exception):
    """The bytes are not a record of the expected type. The message never quotes them."""


@cache
def versions(record: type[Value]) -> list[dict[str, Any]]:
    """Every schema that this record was ever written with, oldest first."""
    folder = files(__package__) / "avro"
    found: list[dict[str, Any]] = []
    while (file := folder / f"{record.__name__}.v{len(found) + 1}.avsc").is_file():
        found.append(json.loads(file.read_bytes()))
    return found


def header_of(schema: dict[str, Any]) -> bytes:
    return MARKER + bytes.fromhex(fingerprint(to_parsing_canonical_form(schema), "CRC-64-AVRO"))


@cache
def _parsed(record: type[Value]) -> dict[bytes, Any]:
    return {header_of(schema): fastavro.parse_schema(schema) for schema in versions(record)}


def knows(data: bytes, record: type[Value]) -> bool:
    return data[:HEADER_SIZE] in _parsed(record)


def encode(record: Value) -> bytes:
    """In the oldest version that holds all it says, so that older releases read whatever they can."""
    *older, newest = _parsed(type(record)).items()
    for version in older:
        with suppress(ValueError, TypeError, Undecodable):
            if decode(data := _written(record, *version, strict=False), type(record)) == record:
                return data
    return _written(record, *newest, strict=True)


def _written(record: Value, header: bytes, schema: Any, *, strict: bool) -> bytes:
    fields = msgspec.to_builtins(record, builtin_types=_NATIVE)
    if isinstance(record, Event | ControlEvent):
        fields["fact"] = (f"{NAMESPACE}.{type(record.fact).__name__}", fields["fact"])
    buffer = io.BytesIO()
    fastavro.schemaless_writer(buffer, schema, fields, strict=strict)
    return header + buffer.getvalue()


def decode(data: bytes, record: type[R]) -> R:
    """Fields that an older schema lacks take the defaults of today's type."""
    schema = _parsed(record).get(data[:HEADER_SIZE])
    if schema is None:
        raise Undecodable(f"not a known {record.__name__} schema")
    body = io.BytesIO(data[HEADER_SIZE:])
    try:
        fields: Any = fastavro.schemaless_reader(
            body, schema, return_record_name=True, return_record_name_override=True
        )
        if body.read(1):
            raise ValueError("bytes after the record")
        if "fact" not in fields:
            return msgspec.convert(fields, record)
        name, fact = fields.pop("fact")
        return record(**fields, fact=msgspec.convert(fact, _FACTS[name]))
    except Exception as error:  # fastavro raises whatever the bad bytes lead it into
        raise Undecodable(f"malformed {record.__name__} ({type(error).__name__})") from None
