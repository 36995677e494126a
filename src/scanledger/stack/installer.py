"""Download pinned packages, check them, and lay them out in a folder."""

import asyncio
import os
import shutil
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from http.client import HTTPException
from pathlib import Path
from time import sleep
from typing import NamedTuple
from urllib.request import urlopen

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TransferSpeedColumn

from scanledger import files
from scanledger.stack.errors import StackError

MIRRORS = {
    "SCANLEDGER_CONDA_MIRROR": "https://conda.anaconda.org/conda-forge",
    "SCANLEDGER_MAVEN_MIRROR": "https://repo.maven.apache.org/maven2",
}
RETRY_PAUSES = (0.5, 2.0)


class Pin(NamedTuple):
    """One line of a pin file. A jar's `place` is its group; a conda package's is its platform."""

    place: str
    name: str
    version: str
    build: str
    kind: str
    size: int
    sha256: str

    @property
    def file(self) -> str:
        build = "" if self.kind == "jar" else f"-{self.build}"
        return f"{self.name}-{self.version}{build}.{self.kind}"

    @property
    def mirror(self) -> str:
        return "SCANLEDGER_MAVEN_MIRROR" if self.kind == "jar" else "SCANLEDGER_CONDA_MIRROR"

    @property
    def url(self) -> str:
        base = (os.environ.get(self.mirror) or MIRRORS[self.mirror]).rstrip("/")
        if self.kind == "jar":
            return f"{base}/{self.place.replace('.', '/')}/{self.name}/{self.version}/{self.file}"
        return f"{base}/{self.place}/{self.file}"


def parse(pins: str) -> list[Pin]:
    rows = (line.split() for line in pins.splitlines() if not line.startswith("#"))
    return [Pin._make([*names, int(size), sha256]) for *names, size, sha256 in rows]


def install(name: str, pins: str, prefix: Path) -> None:
    packages = parse(pins)
    downloads = prefix.with_suffix(".downloads")  # outlives an interruption, so that finished files are kept
    files.make_folder(downloads)
    _download_all(name, packages, downloads)
    files.make_folder(prefix)
    if packages[0].kind == "jar":
        downloads.rename(prefix / "jars")
    else:
        asyncio.run(_link(name, [downloads / pin.file for pin in packages], prefix))
        shutil.rmtree(downloads)


def _download_all(name: str, pins: list[Pin], folder: Path) -> None:
    missing = [pin for pin in pins if not _is_intact(folder / pin.file, pin)]
    size = sum(pin.size for pin in missing)
    console = Console(stderr=True, highlight=False)
    console.print(f"Installing {name} ({size / 1e6:.0f} MB to download, once)")
    columns = BarColumn(), DownloadColumn(), TransferSpeedColumn()
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    task = bar.add_task(name, total=size)
    abandoned = threading.Event()

    def advance(count: int) -> None:
        if abandoned.is_set():
            raise StackError("The download was abandoned.")
        bar.advance(task, count)

    with bar, ThreadPoolExecutor(6) as pool:
        try:
            for done in as_completed([pool.submit(_download, pin, folder, advance) for pin in missing]):
                done.result()
        finally:
            abandoned.set()


def _is_intact(path: Path, pin: Pin) -> bool:
    return path.exists() and files.sha256_of(path) == pin.sha256


def _download(pin: Pin, folder: Path, advance: Callable[[int], None]) -> None:
    path = folder / pin.file
    for pause in (0.0, *RETRY_PAUSES):
        advance(0)
        sleep(pause)
        try:
            _fetch(pin, path, advance)
            if _is_intact(path, pin):
                return
            cause = "its SHA-256 is not the pinned one"
        except (OSError, HTTPException, ValueError) as error:
            cause = str(error)
        advance(-path.stat().st_size)
        path.unlink()
    raise StackError(f"Could not download {pin.file}: {cause}. Try again, or set {pin.mirror} to a mirror.")


def _fetch(pin: Pin, path: Path, advance: Callable[[int], None]) -> None:
    with open(path, "wb", opener=files.private) as file, urlopen(pin.url, timeout=60) as response:
        while file.tell() <= pin.size and (chunk := response.read(1 << 18)):
            advance(file.write(chunk))


async def _link(name: str, archives: list[Path], prefix: Path) -> None:
    import rattler

    unpacked = prefix / ".unpacked"
    try:
        records = [await rattler.RepoDataRecord.from_package_archive(path) for path in archives]
        await rattler.install(records, prefix, cache_dir=unpacked, show_progress=False)
    except Exception as error:  # rattler's exceptions have no common base
        raise StackError(f"Could not unpack {name} into {prefix}: {error}") from error
    shutil.rmtree(unpacked)
