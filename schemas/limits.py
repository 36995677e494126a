"""How large a document may be."""

from typing import Annotated

from msgspec import Meta

from scanledger.schemas.base import Setting

Positive = Annotated[int, Meta(gt=0)]


class Limits(Setting, frozen=True):
    megabytes: Positive = 500
    pages: Positive = 3000
    megapixels: Positive = 250
    decompressed_megabytes: Positive = 1000
    """What any one stream of a document may inflate to."""

    @property
    def most_bytes(self) -> int:
        return self.megabytes * 1_000_000
