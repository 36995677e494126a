"""What the fold says of each record."""

from enum import StrEnum


class Verdict(StrEnum):
    APPLIED = "applied"
    RESENT = "resent"
    DUPLICATE = "duplicate"
    CONFLICT = "conflict"
    MALFORMED = "malformed"
    UNKNOWN = "unknown"
    WRONG_STATE = "wrong-state"
    STALE_LEASE = "stale-lease"
    WRONG_DIGEST = "wrong-digest"
    NOT_WAIVED = "not-waived"
    UNWAIVABLE = "unwaivable"
    FORBIDDEN = "forbidden"
    NOT_PERMITTED = "not-permitted"
    ERASED = "erased"
    EXPIRED = "expired"
    HELD = "held"
    NOT_DUE = "not-due"
    REFERENCED = "referenced"
    ABANDONED = "abandoned"


class Ignored(Exception):
    """How a rule says that its event takes no effect. It never leaves the fold."""

    def __init__(self, verdict: Verdict) -> None:
        self.verdict = verdict


def require(condition: object, otherwise: Verdict) -> None:
    if not condition:
        raise Ignored(otherwise)
