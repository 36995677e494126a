"""What a principal may be allowed to do."""

from enum import StrEnum


class Scope(StrEnum):
    SUBMIT = "submit"
    OBSERVE = "observe"
    RETRIEVE = "retrieve"
    RETRIEVE_SOURCE = "retrieve-source"
    REVIEW = "review"
    HOLD = "hold"
    ERASE = "erase"
    AUDIT = "audit"
    ADMIN = "admin"
