"""The doctor's checks of this machine. Each says what it found, or raises `Trouble`."""

import os
import shutil
import socket
import tempfile
from contextlib import closing
from typing import Literal

from scanledger import stack
from scanledger.home import Home
from scanledger.processors.confinement import Reach, Targets
from scanledger.processors.ocr import models as ocr_models
from scanledger.processors.sandbox import Step
from scanledger.runtime.tools import sandbox_for
from scanledger.stack import programs

_REACH = Step("scanledger.processors.confinement:reach", Reach)
_MEGABYTE = 1_000_000


class Trouble(Exception):
    def __init__(self, detail: str, fix: str, status: Literal["warning", "failed"] = "failed") -> None:
        super().__init__(detail)
        self.detail, self.fix, self.status = detail, fix, status


def require_stack(home: Home) -> None:
    if home.settings.local and not stack.pids(home.path):
        raise Trouble("The local stack is down.", "Start it with `scanledger up --detach`.")


async def disk(home: Home) -> str:
    folder = next(path for path in (home.path / "spool", home.path, *home.path.parents) if path.exists())
    free, settings = shutil.disk_usage(folder).free // _MEGABYTE, home.settings
    found = f"{free:,} MB are free in {folder}"
    if free < settings.limits.megabytes:
        raise Trouble(f"{found}: too few for the largest document.", "Free space, or lower limits.megabytes.")
    if free < settings.intake.spool_megabytes:
        fix = "Free space, or lower intake.spool_megabytes."
        raise Trouble(f"{found}: fewer than uploads may take.", fix, "warning")
    return f"{found}."


async def models(_: Home) -> str:
    cache = programs.cache_folder()
    if (folder := ocr_models.folder_in(cache / "models")).is_dir():
        return f"The OCR models are in {folder}."
    if not os.access(next(path for path in (cache, *cache.parents) if path.exists()), os.W_OK):
        raise Trouble(
            f"{cache} has no OCR models, and cannot be written.", "Set SCANLEDGER_CACHE to a folder that can."
        )
    fix = "Nothing, if the first job may wait while they are made. Keep SCANLEDGER_CACHE between restarts."
    raise Trouble(f"{cache} has no OCR models yet.", fix, "warning")


async def confinement(home: Home) -> str:
    """Asks a real child, started as a worker starts it, to try."""
    environment = f"/proc/{os.getpid()}/environ"
    with (
        closing(sandbox_for(home, 1)) as sandbox,
        socket.create_server(("127.0.0.1", 0)) as listener,
        tempfile.TemporaryFile() as unused,
        tempfile.NamedTemporaryFile() as decoy,  # a new home has no secret to try yet
    ):
        paths = (str(home.master_key), str(home.token_file), decoy.name)
        reach = await sandbox.run(_REACH, [unused], Targets(listener.getsockname()[1], (*paths, environment)))
    gaps = {
        "the network": reach.network,
        "this user's files, keys among them": not set(paths).isdisjoint(reach.files),
        "their parent's environment": environment in reach.files,
    }
    if reached := [what for what, is_open in gaps.items() if is_open]:
        fix = "Run workers on Linux 5.13 or later with seccomp and Landlock on, and let containers call both."
        raise Trouble(f"Document workers on this machine can reach {'; '.join(reached)}.", fix, "warning")
    return "Document workers on this machine cannot reach the network, the keys or their parent."
