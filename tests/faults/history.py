"""What the clients did, and what each was told."""

import hashlib
import time
from dataclasses import dataclass, field

OK, FAILED, UNKNOWN = "ok", "failed", "unknown"
"""It happened; it certainly did not; it may have, or may yet."""


@dataclass(frozen=True, eq=False)
class Paper:
    """One file, offered as one revision. Rivals offer other files as the same revision."""

    document: str
    revision: int
    job: str
    kind: str
    """`typed` or `scan`; `bare`, which fails the gate; or `damaged`."""
    profile: str
    source: bytes = field(repr=False)

    @property
    def sha256(self):
        return hashlib.sha256(self.source).hexdigest()


@dataclass
class Call:
    action: str
    """submit, status, ledger, read, pry, hold, release, erase or waive."""
    paper: Paper
    name: str = ""
    """Of the artifact or hold. For a submission, the way in."""
    began: float = field(default_factory=time.time)
    ended: float = 0
    outcome: str = UNKNOWN
    status: int = 0
    answer: object = None
    """A read's digest, a refusal's text, or the decoded body."""

    def __str__(self):
        clock = time.strftime("%H:%M:%S", time.gmtime(self.began))
        what = f"{self.action} {self.name} {self.paper.document}/{self.paper.revision}"
        return f"{clock} +{self.ended - self.began:.2f}s {what}: {self.outcome} {self.status}"
