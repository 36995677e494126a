"""OCRmyPDF through its warm API, on all cores."""

import logging
import multiprocessing
import os
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from scanledger.stack import programs

CORES = len(os.sched_getaffinity(0))
MODES: dict[str, dict[str, Any]] = {
    "defaults": {},
    "rotate and deskew": {"rotate_pages": True, "deskew": True},
}


def _ocr(source: Path, out: Path, jobs: int, options: dict[str, Any]) -> None:
    import ocrmypdf

    logging.disable(logging.CRITICAL)
    ocrmypdf.ocr(source, out, jobs=jobs, progress_bar=False, **options)


class Peer:
    def __init__(self, pool: ProcessPoolExecutor) -> None:
        self._pool = pool

    def read(self, sources: list[Path], out: Path, mode: str) -> None:
        """Many files get a process for each core, which is its fastest way. One file gets all the cores."""
        jobs = CORES if len(sources) == 1 else 1
        for future in [
            self._pool.submit(_ocr, source, out / source.name, jobs, MODES[mode]) for source in sources
        ]:
            future.result()


@contextmanager
def peer() -> Iterator[Peer]:
    environment = programs.environment("tesseract")
    with ProcessPoolExecutor(CORES, multiprocessing.get_context("spawn"), _enter, (environment,)) as pool:
        yield Peer(pool)


def _enter(environment: dict[str, str]) -> None:
    os.environ.update(environment)
