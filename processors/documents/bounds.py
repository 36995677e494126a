"""The limits on a document, each with the refusal that names it."""

from scanledger.schemas.limits import Limits
from scanledger.schemas.reasons import Reason, Refusal

MEGABYTE = 1 << 20


def check_size(size: int, limits: Limits) -> None:
    if size == 0:
        raise Refusal(Reason.EMPTY, "the file has no bytes")
    if size > limits.most_bytes:
        raise Refusal(Reason.TOO_LARGE, f"{size} bytes; the limit is {limits.megabytes} MB")


def check_pages(count: int, limits: Limits) -> None:
    if count > limits.pages:
        raise Refusal(Reason.TOO_MANY_PAGES, f"at least {count} pages; the limit is {limits.pages}")


def check_pixels(count: int, limits: Limits) -> None:
    if count > limits.megapixels * 1_000_000:
        detail = f"an image of {count / 1e6:.1f} megapixels; the limit is {limits.megapixels}"
        raise Refusal(Reason.TOO_MANY_PIXELS, detail)


def check_inflated(size: int, limits: Limits) -> None:
    if size > limits.decompressed_megabytes * MEGABYTE:
        raise inflation_refusal(limits)


def inflation_refusal(limits: Limits) -> Refusal:
    detail = f"a stream inflates past the limit of {limits.decompressed_megabytes} MB"
    return Refusal(Reason.DECOMPRESSION_LIMIT, detail)
