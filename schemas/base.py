"""The base of every value in the contract."""

import msgspec

MALFORMED_JSON = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
"""All that msgspec raises for bad bytes."""


class Value(msgspec.Struct, frozen=True):
    """Immutable, and tolerant of fields that a later release adds."""


class Setting(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Typed by a person, so an unknown key is a mistake to report."""
