"""What the document work needs, for this home."""

import os
import socket
from contextlib import suppress
from functools import cache

from scanledger import files
from scanledger.home import Home
from scanledger.ledger.plane import Plane
from scanledger.processors.confinement import Confines
from scanledger.processors.contract import Tools
from scanledger.processors.ocr import languages, models
from scanledger.processors.sandbox import Sandbox, Step
from scanledger.processors.workshop import Workshop
from scanledger.schemas.profile import Profile
from scanledger.services import SetupError
from scanledger.settings import CONNECTIONS, Settings
from scanledger.stack import programs


def check_languages(settings: Settings) -> None:
    for name, profile in settings.profiles.items():
        try:
            languages.check(profile.languages)
        except ValueError as error:
            raise SetupError(f"profiles.{name}.languages: {error}") from None


def prepare_tools(settings: Settings) -> None:
    check_languages(settings)
    for profile in settings.profiles.values():
        tools_for(profile)


def tools_for(profile: Profile) -> Tools:
    return _tools(languages.needs_tesseract(profile.languages) and "ocr" in profile.renditions)


@cache
def _tools(tesseract: bool) -> Tools:
    folder = models.prepare(programs.cache_folder() / "models")
    return Tools(str(folder), str(programs.ensure("tesseract")) if tesseract else None)


def sandbox_for(home: Home, size: int, *warm: Step[object]) -> Sandbox:
    work = home.settings.work
    return Sandbox(size, work.memory_megabytes, work.task_seconds, _confines(home), warm)


def _confines(home: Home) -> Confines:
    spool, *tools = home.path / "spool", *(programs.cache_folder() / name for name in ("models", "programs"))
    for folder in (spool, *tools):  # a child can be let into a folder only if that exists when it starts
        with suppress(OSError):
            files.make_folder(folder)
    keys = [getattr(getattr(home.settings, table), "key_file", None) for table in CONNECTIONS]
    keys += [home.settings.custody.master_key, *(peer.token_file for peer in home.settings.regions.values())]
    hidden = [home.path, *(home.file(key) for key in keys if key)]
    return Confines(str(spool), tuple(map(str, tools)), tuple(map(str, hidden)))


def workshop_for(home: Home, plane: Plane, sandbox: Sandbox) -> Workshop:
    return Workshop(plane, sandbox, home.settings.limits, tools_for)


def process_principal(role: str) -> str:
    # The slash keeps these apart from the names that can be granted.
    return f"{role}/{socket.gethostname()}/{os.getpid()}"
