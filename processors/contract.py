"""What the agents and the document work agree on.

Each step of the document work is a function that takes open binary files, inputs before outputs, and then
one request. Steps run in sandboxed children, so they see no path, key or service. Bad input raises `Refusal`.

    documents.validate.validate(source, parts_out, Validate) -> Validation
    documents.render.render(part, rendered_out, Render) -> None
    documents.assemble.assemble(source, rendered, pdf_out, ocr_out, Assemble) -> Rendering
    documents.previews.preview(pdf, image_out, Preview) -> None
    source_image.source_image(source, ocr, image_out, Preview) -> None
    documents.excerpts.bind(pdf_out, ocr_out, sizes_out, pdf, ocr, pdf, ocr, ..., Bind) -> None
    documents.excerpts.finish(source, ocr, pdf_out, Finish) -> Rendering
    gate.pages.check(source, pdf, ocr, checked_out, Check) -> None
    gate.verdict.judge(source, pdf, checked, evidence_out, text_out, Judge) -> GateSummary
"""

import math
from typing import Any, Literal

from scanledger.schemas.base import Value
from scanledger.schemas.limits import Limits
from scanledger.schemas.profile import Profile
from scanledger.schemas.results import Pages, Rendering


class Tools(Value, frozen=True):
    """Folders that were filled before the worker started. Steps only read them."""

    models: str
    tesseract: str | None = None


class Context(Value, frozen=True):
    profile: Profile
    profile_version: str
    """Such as `default@1`."""
    limits: Limits
    tools: Tools


class Validate(Value, frozen=True):
    context: Context
    metadata: dict[str, Any]


class Part(Value, frozen=True):
    """A few seconds of rendering."""

    pages: Pages
    size: int
    """Bytes that the part takes in `parts_out`, where parts lie end to end. 0: the part is the source."""


class Validation(Value, frozen=True):
    media_type: str
    pages: int
    parts: tuple[Part, ...]
    public_fields: dict[str, str]


class Render(Value, frozen=True):
    context: Context
    pages: Pages
    """Which pages of the document the part holds."""


class Assemble(Value, frozen=True):
    """Its file `rendered` holds each part's `rendered_out`, end to end."""

    context: Context


class Preview(Value, frozen=True):
    page: int
    kind: Literal["page-image", "thumbnail"]


class Bind(Value, frozen=True):
    """The step makes the first bundle, and as many of the next as a bound on their bytes allows."""

    context: Context
    bundles: tuple[tuple[tuple[int, Pages], ...], ...]
    """The excerpts of each, in order: which of the inputs, counted from 0, and which of its pages."""


class Bound(Value, frozen=True):
    """Bytes that a bundle takes in `pdf_out` and `ocr_out`, end to end. `sizes_out` lists them, as JSON."""

    pdf: int
    ocr: int


class Finish(Value, frozen=True):
    context: Context


class Check(Value, frozen=True):
    context: Context
    pages: Pages


class Judge(Value, frozen=True):
    """Its file `checked` holds each range's `checked_out`, end to end."""

    context: Context
    metadata: dict[str, Any]
    rendering: Rendering
    source_sha256: str
    output_sha256: str


_LEAST_CHECKED = 20
_MOST_CHECKS = 16


def gate_ranges(pages: int) -> tuple[Pages, ...]:
    """Few enough that reading the source and output whole for each stays cheap."""
    size = max(_LEAST_CHECKED, math.ceil(pages / _MOST_CHECKS))
    return tuple(Pages(first, min(first + size - 1, pages)) for first in range(1, pages + 1, size))
