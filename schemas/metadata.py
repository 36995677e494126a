"""A submission's metadata: one JSON object."""

import json
from typing import Any

from scanledger.schemas.denial import Denied
from scanledger.schemas.reasons import Reason

MOST_BYTES = 256 * 1024
_DEEPEST = 32


def parse_metadata(data: bytes) -> dict[str, Any]:
    """Takes UTF-8, UTF-16 or UTF-32, with or without a byte order mark."""
    if len(data) > MOST_BYTES:
        raise _invalid(f"is over {MOST_BYTES // 1024} KB")
    try:
        metadata = json.loads(data, object_pairs_hook=_without_repeats)
        if _depth(metadata) > _DEEPEST:
            raise RecursionError
        canonical(metadata)
    except json.JSONDecodeError as error:
        raise _invalid(f"is not JSON: {error.msg} at line {error.lineno}, column {error.colno}") from None
    except UnicodeError:
        raise _invalid("is not valid Unicode; save it as UTF-8") from None
    except RecursionError:
        raise _invalid(f"is nested more than {_DEEPEST} deep") from None
    except ValueError:
        raise _invalid("holds a number that JSON cannot carry") from None
    if not isinstance(metadata, dict):
        raise _invalid("must be a JSON object")
    return metadata


def canonical(metadata: dict[str, Any]) -> bytes:
    return json.dumps(
        metadata, sort_keys=True, ensure_ascii=False, allow_nan=False, separators=(",", ":")
    ).encode()


def _depth(value: object) -> int:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    return 0 if inner is None else 1 + max(map(_depth, inner), default=0)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        raise _invalid("names the same key twice")
    return members


def _invalid(how: str) -> Denied:
    return Denied(422, Reason.INVALID_METADATA, f"The metadata {how}.", field="metadata")
