"""What this CPU's integer arithmetic can bear."""

import os
import platform
from functools import cache
from pathlib import Path


@cache
def _has_vnni() -> bool:
    info = Path("/proc/cpuinfo")
    return platform.machine() == "x86_64" and info.exists() and "_vnni" in info.read_text()


def weight_bits() -> int:
    """Without VNNI, pairs of 8-bit products are summed in 16 bits and overflow. Seven-bit weights cannot."""
    limit = os.environ.get("ONEDNN_MAX_CPU_ISA", os.environ.get("DNNL_MAX_CPU_ISA", "ALL"))
    return 8 if _has_vnni() and limit.upper() in ("ALL", "DEFAULT") else 7
