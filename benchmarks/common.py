"""A throwaway local stack, driven as a user would drive it."""

import io
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pikepdf
import psutil

from scanledger import stack
from scanledger.home import Home
from scanledger.producers.client import Client
from scanledger.schemas.views import Tenant
from scanledger.settings import FILE, load_settings

_WORDS = "freight carrier invoice pallet damaged received harbour claim weight order signed total".split()  # noqa: SIM905


@dataclass(frozen=True)
class Local:
    folder: Path

    @property
    def home(self) -> Home:
        return Home(self.folder, load_settings(self.folder))

    def run(self, *arguments: object) -> str:
        command = [sys.executable, "-P", "-m", "scanledger", *map(str, arguments)]
        done = subprocess.run(
            command, env=os.environ | {"SCANLEDGER_HOME": str(self.folder)}, capture_output=True, text=True
        )
        if done.returncode > 1:
            raise RuntimeError(done.stderr)
        return done.stdout

    def client(self, tenant: str = "default") -> Client:
        client = Client(
            self.home.api_url, self.home.token_file.read_text().strip(), tenant=tenant, patience=600
        )
        client.call("PUT", f"/v1/tenants/{tenant}", Tenant, body={})
        return client

    def family(self, part: str) -> list[psutil.Process]:
        process = psutil.Process(stack.pids(self.folder)[part])
        return [process, *process.children(recursive=True)]

    def resident(self, part: str) -> int:
        total = 0
        for process in self.family(part):
            with suppress(psutil.NoSuchProcess):
                total += process.memory_info().rss
        return total

    @contextmanager
    def peak(self, part: str) -> Iterator[list[int]]:
        """Collects samples of the resident bytes of a part and its children."""
        samples, stop = [self.resident(part)], threading.Event()

        def watch() -> None:
            while not stop.wait(0.2):
                samples.append(self.resident(part))

        (watcher := threading.Thread(target=watch)).start()
        try:
            yield samples
        finally:
            stop.set()
            watcher.join()


@contextmanager
def local_stack(settings: str = "") -> Iterator[Local]:
    with tempfile.TemporaryDirectory(prefix="scanledger-benchmark-") as folder:
        local = Local(Path(folder))
        (local.folder / FILE).write_text(settings)
        try:
            local.run("up", "--detach")
            yield local
        finally:
            stack.stop(local.folder)


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def percentile(values: Sequence[float], share: float) -> float:
    return sorted(values)[min(len(values) - 1, int(share * len(values)))]


def born_digital(pages: int, seed: int, lines: int = 45) -> bytes:
    chance = random.Random(seed)
    with pikepdf.new() as pdf:
        font = pikepdf.Dictionary(
            Type=pikepdf.Name.Font, Subtype=pikepdf.Name.Type1, BaseFont=pikepdf.Name.Helvetica
        )
        resources = pdf.make_indirect(pikepdf.Dictionary(Font=pikepdf.Dictionary(F=font)))
        for _ in range(pages):
            text = (
                f"({' '.join(chance.choices(_WORDS, k=10))} {chance.randrange(10**8)}) '"
                for _ in range(lines)
            )
            page = pdf.add_blank_page()
            page.Resources = resources
            page.Contents = pdf.make_stream(f"BT /F 11 Tf 15 TL 60 750 Td {' '.join(text)} ET".encode())
        pdf.save(out := io.BytesIO())
    return out.getvalue()


def scans_in(folder: Path) -> list[Path]:
    """The files that have their true text beside them."""
    files = (path for path in sorted(folder.iterdir()) if path.suffix not in (".txt", ".json"))
    return [path for path in files if path.with_suffix(".txt").exists()]
