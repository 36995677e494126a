"""How long to wait before trying again."""

import random
from datetime import timedelta


def backoff(failures: int, first: float, longest: float) -> timedelta:
    """Doubles with each failure. The jitter keeps tasks that failed together from coming back together."""
    seconds = min(longest, first * 2 ** min(max(failures - 1, 0), 30))
    return timedelta(seconds=seconds * random.uniform(0.5, 1))
