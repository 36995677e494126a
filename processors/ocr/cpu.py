"""Which arithmetic this CPU does well."""

import os
from functools import cache
from pathlib import Path


@cache
def _flags() -> frozenset[str]:
    """oneDNN, which does the arithmetic, can be told to act as on an older CPU. Then no flag counts."""
    limited = os.environ.get("ONEDNN_MAX_CPU_ISA", "ALL").upper() not in ("ALL", "DEFAULT")
    return frozenset(() if limited else Path("/proc/cpuinfo").read_text().split())


def weight_bits() -> int:
    """Without VNNI, pairs of 8-bit products are summed in 16 bits and overflow. Seven-bit weights cannot."""
    return 8 if _flags() & {"avx512_vnni", "avx_vnni"} else 7


def float_type() -> str:
    return "bf16" if "avx512_bf16" in _flags() else "f32"
