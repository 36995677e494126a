"""Which files `ingest` takes, and where their PDFs go."""

import os
import re
import threading
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from scanledger.cli.output import plain, remark
from scanledger.files import sha256_of
from scanledger.producers.client import Terms
from scanledger.schemas.denial import Denied
from scanledger.schemas.media import HEAD_BYTES, sniff
from scanledger.schemas.metadata import MOST_BYTES, parse_metadata
from scanledger.services import SetupError

_SUFFIXES = {".pdf", ".tif", ".tiff", ".jpg", ".jpeg", ".png", ".heic", ".heif", ".webp", ".bmp", ".gif"}
_LONGEST_STEM = 180  # bytes, which leaves room for a job id


class Source(NamedTuple):
    path: Path
    relative: Path
    """Its place under the output folder."""


class Entry(NamedTuple):
    """One file to submit."""

    source: Source
    document: str | None
    """None: made from the file's digest."""
    revision: int
    terms: Terms
    line: int | None = None
    """Its line in the manifest."""
    fault: str | None = None
    """Why that line cannot be used."""


def read_metadata(path: Path | None) -> dict[str, Any] | None:
    if path is None:
        return None
    try:
        with path.open("rb") as file:
            return parse_metadata(file.read(MOST_BYTES + 1))
    except Denied as denied:
        raise SetupError(f"{plain(path)}: {denied}") from None


def find_sources(paths: list[Path], out: Path | None) -> list[Source]:
    sources, others = [], []
    for path in paths:
        if path.is_dir():
            for file in _walk(path, out and out.resolve()):
                if _looks_scanned(file):
                    sources.append(Source(file, file.relative_to(path)))
                else:
                    others.append(file.name)
        elif path.is_file():
            sources.append(Source(path, Path(path.name)))
        else:
            raise SetupError(f"{plain(path)} is not a file or folder.")
    if others:
        remark(f"Left out {len(others)} files that are not scans, such as {plain(others[0])}")
    if not sources:
        raise SetupError("There are no scans in those folders.")
    return sources


def _walk(top: Path, skipped: Path | None) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise error

    def is_new(folder: Path) -> bool:
        new = (real := folder.resolve()) not in seen
        seen.add(real)
        return new

    seen = {top.resolve(), *top.resolve().parents, skipped}  # a link may lead round, or up and out
    for folder, folders, names in os.walk(top, onerror=fail, followlinks=True):
        folders[:] = [f for f in sorted(folders) if not f.startswith(".") and is_new(Path(folder, f))]
        files = (Path(folder, name) for name in sorted(names) if not name.startswith("."))
        yield from (file for file in files if file.is_file())


def _looks_scanned(path: Path) -> bool:
    # The name counts too, so that a broken scan is reported and not passed over.
    if path.suffix.lower() in _SUFFIXES:
        return True
    try:
        with path.open("rb") as file:
            return sniff(file.read(HEAD_BYTES)) is not None
    except OSError:
        return True


def possible_outputs(sources: list[Source], out: Path) -> dict[Source, list[Source]]:
    """Those that may be from an earlier run, each with the others whose PDF would be written there."""
    named = defaultdict[Path, list[Source]](list)
    for source in sources:
        named[(out / source.relative.parent).resolve() / _stem(source)].append(source)

    def origins(source: Source) -> list[Source]:
        path = source.path.resolve()
        stems = (
            {path.stem, re.sub(r"-[0-9a-f]{8}(-[0-9]+)?$", "", path.stem)} if path.suffix == ".pdf" else ()
        )
        return [other for stem in stems for other in named[path.parent / stem] if other != source]

    return {source: found for source in sources if (found := origins(source))}


def _stem(source: Source) -> str:
    return os.fsdecode(os.fsencode(source.relative.stem)[:_LONGEST_STEM])


class Outputs:
    """Names each PDF after its source, and never takes the name of a file with other bytes."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._lock = folder, threading.Lock()
        self._taken: set[str] = set()

    def place(self, source: Source, job: str, sha256: str) -> tuple[Path, bool]:
        """The path, and whether the PDF is there from an earlier run."""
        folder = self._folder / source.relative.parent
        folder.mkdir(parents=True, exist_ok=True)
        names = (f"{_stem(source)}{ending}.pdf" for ending in _endings(job))
        with self._lock:
            # Case is ignored, as some file systems ignore it.
            free = (folder / name for name in names if str(folder / name).casefold() not in self._taken)
            path = next(p for p in free if not os.path.lexists(p) or (p.is_file() and sha256_of(p) == sha256))
            self._taken.add(str(path).casefold())
        return path, path.exists()

    def release(self, path: Path) -> None:
        """Once the PDF is written, the file itself keeps the name."""
        self._taken.discard(str(path).casefold())


def _endings(job: str) -> Iterator[str]:
    yield from ("", f"-{job[:8]}")
    yield from (f"-{job[:8]}-{number}" for number in range(2, 2**31))
