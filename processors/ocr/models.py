"""The folder of models."""

from pathlib import Path


def prepare(cache: Path) -> Path:
    folder = cache / "ocr-0"
    folder.mkdir(parents=True, exist_ok=True)
    return folder
