"""The same few examples on every run. `FUZZ_EXAMPLES=N` tries N fresh ones for each property."""

import os

from hypothesis import HealthCheck, settings

_ASKED = os.environ.get("FUZZ_EXAMPLES")

settings.register_profile(
    "fuzz",
    max_examples=int(_ASKED or 50),
    derandomize=not _ASKED,
    database=None,
    deadline=None,
    print_blob=True,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("fuzz")
