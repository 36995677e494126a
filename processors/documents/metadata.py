"""Submitted metadata against the profile's JSON Schema."""

import json
from collections.abc import Iterator
from datetime import datetime
from itertools import pairwise
from typing import Any

from jsonschema import Draft202012Validator, FormatChecker, ValidationError
from jsonschema.validators import validator_for
from referencing import Registry

from scanledger.schemas.profile import Profile
from scanledger.schemas.reasons import Reason, Refusal

_FAULTS_NAMED = 5
_formats = FormatChecker()


@_formats.checks("date-time", raises=ValueError)
def _is_date_time(value: object) -> bool:
    # Without an optional package, jsonschema lets any string pass as a time.
    return not isinstance(value, str) or datetime.fromisoformat(value.upper()).tzinfo is not None


def check(metadata: dict[str, Any], profile: Profile) -> None:
    if (schema := profile.metadata_schema) is None:
        return
    kind = validator_for(schema, default=Draft202012Validator)
    # The empty registry keeps a $ref from being fetched.
    errors = kind(schema, format_checker=_formats, registry=Registry()).iter_errors(metadata)
    if faults := sorted({fault for error in errors for fault in _describe(error)}):
        raise Refusal(Reason.INVALID_METADATA, "; ".join(faults[:_FAULTS_NAMED]))


def public_fields(metadata: dict[str, Any], profile: Profile) -> dict[str, str]:
    values = {name: metadata[name] for name in profile.public_fields if name in metadata}
    return {name: value if isinstance(value, str) else json.dumps(value) for name, value in values.items()}


def _describe(error: ValidationError) -> Iterator[str]:
    """Only the schema's own words: jsonschema's messages quote the value, and a key may be personal too."""
    steps = list(error.absolute_schema_path)
    path = [str(step) for before, step in pairwise(steps[:-1]) if before == "properties"]
    rule: Any = error.validator_value
    if error.validator == "required":
        present: Any = error.instance
        yield from (f"{'.'.join([*path, name])} is required" for name in rule if name not in present)
    else:
        wanted = f" {json.dumps(rule)}" if len(json.dumps(rule)) <= 80 else ""
        yield f"{'.'.join(path) or 'the metadata'} does not meet {error.validator or 'the schema'}{wanted}"
