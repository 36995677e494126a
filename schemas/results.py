"""What the document work reports. These values go on the log, so they hold codes and counts only."""

from scanledger.schemas.base import Value


class Pages(Value, frozen=True):
    """An inclusive range, counted from 1."""

    first: int
    last: int


class Finding(Value, frozen=True):
    """A code, and the pages that it concerns; none means the document as a whole."""

    code: str
    pages: tuple[int, ...] = ()


class Rendering(Value, frozen=True):
    engine: str
    """Names and versions of what read the pages."""
    conformance: str
    """`pdf/a-2b` or `pdf`."""
    notes: tuple[Finding, ...] = ()
    """Such as why the output is not PDF/A, and what was left out of it."""


class GateSummary(Value, frozen=True):
    version: str
    failed: tuple[Finding, ...] = ()
    """Worst first. Empty when the output may be promoted."""
    notes: tuple[Finding, ...] = ()
    """Reported but harmless, such as blank or duplicated pages."""
    words: int = 0
