"""An OCR profile: how documents are read, and what the gate asks of the result."""

import re
from typing import Any, Literal

from scanledger.schemas.base import Setting

Rendition = Literal["original", "ocr", "page-images", "thumbnails"]
ContentPolicy = Literal["strip", "keep", "reject"]


class RequiredField(Setting, frozen=True):
    """Something that must be printed in the document: a `pattern`, or the submitted `metadata` value."""

    name: str
    pattern: str | None = None
    metadata: str | None = None
    page: int | None = None
    """Counted from 1, or back from the last page, which is -1."""

    def __post_init__(self) -> None:
        if bool(self.pattern) == bool(self.metadata):
            raise ValueError(
                f"Give the field {self.name!r} either a pattern or a metadata key, not both or neither"
            )
        if self.page == 0:
            raise ValueError(
                f"The field {self.name!r} names page 0: write 1 for the first page, -1 for the last"
            )
        if self.pattern and _compiled(self.name, self.pattern).search(""):
            raise ValueError(
                f"The pattern of the field {self.name!r} matches an empty page: make it stricter"
            )


class ActiveContent(Setting, frozen=True):
    javascript: ContentPolicy = "strip"
    launch_actions: ContentPolicy = "strip"
    attachments: ContentPolicy = "strip"


class Thresholds(Setting, frozen=True):
    """Shares from 0 to 1, each of one page."""

    min_text_coverage: float = 0.8
    """Of the print, how much must lie under searchable text."""
    min_text_on_ink: float = 0.8
    """Of a scanned page's text, how much must lie on ink."""
    max_unread: float = 0.3
    """Of the print, how much the engine may give up on."""
    doubtful_below: float = 0.8
    """Words read with less confidence are marked in the evidence. They fail nothing."""

    def __post_init__(self) -> None:
        for name in self.__struct_fields__:
            if not 0 <= getattr(self, name) <= 1:
                raise ValueError(f"Write {name} as a share from 0 to 1, such as 0.8 for 80%")


class Profile(Setting, frozen=True):
    languages: tuple[str, ...] = ("eng",)
    """Tesseract's three-letter codes."""
    renditions: tuple[Rendition, ...] = ("ocr",)
    active_content: ActiveContent = ActiveContent()
    required_fields: tuple[RequiredField, ...] = ()
    metadata_schema: dict[str, Any] | None = None
    public_fields: tuple[str, ...] = ()
    """Non-personal metadata that goes on the log, and so outlives erasure."""
    thresholds: Thresholds = Thresholds()
    page_count_field: str = "expected_pages"
    """The metadata key under which a sender may declare how many pages it sent."""
    trust_roots: tuple[str, ...] = ()
    """PEM text, so that a profile's version fixes whom it trusts."""
    require_signature: bool = False

    def __post_init__(self) -> None:
        _check_languages(self.languages)
        if not self.renditions:
            raise ValueError('Name at least one rendition, such as renditions = ["ocr"]')
        names = [field.name for field in self.required_fields]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"Two required fields are named {repeated[0]!r}: rename one")
        if self.require_signature and not self.trust_roots:
            raise ValueError("require_signature needs trust_roots: add the PEM text of the signers' root")
        for root in self.trust_roots:
            _check_root(root)
        if self.metadata_schema is not None:
            _check_schema(self.metadata_schema)


def _compiled(name: str, pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise ValueError(f"Correct the regular expression of the field {name!r}: {error}") from None


def _check_languages(languages: tuple[str, ...]) -> None:
    if not languages:
        raise ValueError('Name at least one language, such as languages = ["eng"]')
    for code in languages:
        if not re.fullmatch(r"[a-z]{3}(_[a-z]+)*", code):
            raise ValueError(
                f'{code!r} is not a language code: list three-letter codes, as in ["eng", "deu"]'
            )


# Clients import this module too, so the next two load their libraries only for a profile that needs them.
def _check_root(pem: str) -> None:
    from cryptography.x509 import load_pem_x509_certificates

    try:
        load_pem_x509_certificates(pem.encode())
    except ValueError:
        raise ValueError("Give each of trust_roots as a certificate's PEM text, not as a file name") from None


def _check_schema(schema: dict[str, Any]) -> None:
    from jsonschema import Draft202012Validator, SchemaError, validators

    try:
        validators.validator_for(schema, Draft202012Validator).check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"Correct metadata_schema at {error.json_path}: {error.message}") from None
