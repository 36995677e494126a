"""What the document work reports. These values go on the log, so they hold codes and counts only."""

from scanledger.schemas.base import Value


class Pages(Value, frozen=True):
    """An inclusive range of pages."""

    first: int
    """Counted from 1."""
    last: int
    """Not less than `first`."""


class Finding(Value, frozen=True):
    """Something that was noticed in a document."""

    code: str
    """What was noticed."""
    pages: tuple[int, ...] = ()
    """The pages that it concerns. Empty: the document as a whole."""


class Rendering(Value, frozen=True):
    """How the output was made."""

    engine: str
    """Names and versions of what read the pages."""
    conformance: str
    """`pdf/a-2b` or `pdf`."""
    notes: tuple[Finding, ...] = ()
    """Such as why the output is not PDF/A, and what was left out of it."""


class GateSummary(Value, frozen=True):
    """What the fidelity gate found."""

    version: str
    """The gate's version."""
    failed: tuple[Finding, ...] = ()
    """Worst first. Empty when the output may be promoted."""
    notes: tuple[Finding, ...] = ()
    """Reported but harmless, such as blank or duplicated pages."""
    words: int = 0
    """How many words were extracted from the output."""
