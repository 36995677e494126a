"""Writes the Avro schema of each record from its typed definition.

python scripts/write_schemas.py          rewrites the newest version, which must be unreleased
python scripts/write_schemas.py Event    starts a new version of a record whose newest is released
"""

import ast
import inspect
import itertools
import json
import sys
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect as types

from scanledger.schemas import codec

FOLDER = Path(__file__).parent.parent / "schemas" / "avro"
PRIMITIVES: dict[type, Any] = {
    types.StrType: "string",
    types.LiteralType: "string",
    types.EnumType: "string",  # a new symbol of an Avro enum would break old readers
    types.IntType: "long",
    types.FloatType: "double",
    types.BoolType: "boolean",
    types.BytesType: "bytes",
    types.NoneType: "null",
    types.DateTimeType: {"type": "long", "logicalType": "timestamp-micros"},
}


def field_docs(cls: type) -> dict[str, str]:
    docs = {}
    for base in cls.__mro__:
        if base.__module__.startswith("scanledger."):
            (definition,) = ast.parse(inspect.getsource(base)).body
            for field, doc in itertools.pairwise(definition.body):  # type: ignore[attr-defined]
                if isinstance(field, ast.AnnAssign) and isinstance(doc, ast.Expr):
                    docs[ast.unparse(field.target)] = ast.literal_eval(doc.value)
    return docs


def avro_type(info: types.Type, defined: set[type]) -> Any:
    match info:
        case types.Metadata():
            return avro_type(info.type, defined)
        case types.StructType():
            return record(info.cls, defined)
        case types.VarTupleType():
            return {"type": "array", "items": avro_type(info.item_type, defined)}
        case types.DictType():
            return {"type": "map", "values": avro_type(info.value_type, defined)}
        case types.UnionType():
            return sorted((avro_type(option, defined) for option in info.types), key=lambda t: t != "null")
    return PRIMITIVES[type(info)]


def avro_field(field: msgspec.structs.FieldInfo, doc: str, defined: set[type]) -> dict[str, Any]:
    if field.name == "fact":
        return {"name": "fact", "doc": doc, "type": [record(fact, defined) for fact in field.type.__args__]}
    info = types.type_info(field.type)
    if isinstance(info, types.EnumType | types.LiteralType):
        doc += f" One of: {', '.join(info.cls if isinstance(info, types.EnumType) else info.values)}."  # type: ignore[arg-type]
    schema = {"name": field.name, "doc": doc, "type": avro_type(info, defined)}
    # A nested default may hold a union's second branch, which Avro cannot express.
    if field.default is not msgspec.NODEFAULT and not isinstance(field.default, msgspec.Struct | datetime):
        schema["default"] = json.loads(msgspec.json.encode(field.default))
    return schema


def record(cls: type[msgspec.Struct], defined: set[type]) -> Any:
    if cls in defined:
        return cls.__name__
    defined.add(cls)
    docs = field_docs(cls)
    fields = [avro_field(field, docs[field.name], defined) for field in msgspec.structs.fields(cls)]
    return {"type": "record", "name": cls.__name__, "doc": inspect.getdoc(cls), "fields": fields}


def schema_of(cls: type[msgspec.Struct]) -> dict[str, Any]:
    return {"namespace": codec.NAMESPACE, **record(cls, set())}


if __name__ == "__main__":
    for cls in codec.RECORDS:
        version = max(1, len(codec.versions(cls)) + (cls.__name__ in sys.argv[1:]))
        (FOLDER / f"{cls.__name__}.v{version}.avsc").write_text(json.dumps(schema_of(cls), indent=2) + "\n")
