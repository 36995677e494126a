"""The folder of tuned models, derived once on this machine from the makers' weights."""

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

from scanledger.processors.ocr.cpu import weight_bits

RECIPE = 5
"""Raise it with any change to what `derive` writes."""
DETECTOR, QUICK, CAREFUL, WHOLE = "detector", "quick", "careful", "whole"
STRIPS = {QUICK: (32, 1024), CAREFUL: (48, 512), WHOLE: (48, 512)}
"""Height and width of each recogniser's input. A fixed shape is compiled once and never grows a cache."""


def folder_in(cache: Path) -> Path:
    return cache / f"pp-ocrv6-r{RECIPE}-int{weight_bits()}"


def prepare(cache: Path) -> Path:
    """Gives the folder for `Tools.models`, deriving it first if the cache lacks it."""
    folder = folder_in(cache)
    if not folder.is_dir():
        cache.mkdir(parents=True, exist_ok=True)
        with (cache / f"{folder.name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not folder.is_dir():
                _derive(folder, weight_bits(), lock.fileno())
    return folder


def _derive(folder: Path, bits: int, lock: int) -> None:
    partial = folder.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir()
    # A child keeps OpenVINO out of the caller's memory. It shares the lock, in case it outlives the caller.
    command = [sys.executable, "-P", "-m", "scanledger.processors.ocr.derive", str(partial), str(bits)]
    subprocess.run(command, check=True, pass_fds=[lock])
    for path in partial.iterdir():
        with path.open("rb") as file:
            os.fsync(file.fileno())
    partial.rename(folder)
