"""A tenant's promotions, as the API pages them."""

from scanledger.schemas.base import Value
from scanledger.schemas.messages import Promotion


class FeedEntry(Value, frozen=True):
    cursor: str
    """Pass it as `after` to go on behind this entry."""
    promotion: Promotion


class Feed(Value, frozen=True):
    entries: tuple[FeedEntry, ...]
    next: str
    """Pass it as `after` once every entry is dealt with."""
    more: bool
    """False at the end of the feed. A page can be empty before that."""
