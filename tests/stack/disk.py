"""A small disk of the test's own, whose power can be cut."""

import os
import subprocess
from contextlib import contextmanager

import pytest


class Disk:
    """A file system in a file. The file holds what the kernel has written out, and none of its cache."""

    def __init__(self, folder):
        self.path, self._image = folder / "disk", folder / "disk.img"

    def cut_power(self):
        """Kill what uses the disk first."""
        left = self._image.with_suffix(".left")
        _run("cp", "--sparse=always", self._image, left)
        _run("umount", self.path)
        left.replace(self._image)
        _run("mount", "-o", "loop", self._image, self.path)


@contextmanager
def disk(folder, kind="ext4"):
    made = Disk(folder)
    made.path.mkdir()
    made._image.touch()
    os.truncate(made._image, 8 << 30)  # sparse
    try:
        _run(f"mkfs.{kind}", "-q", made._image)
        _run("mount", "-o", "loop", made._image, made.path)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("needs the right to mount a loop device")
    try:
        yield made
    finally:
        _run("umount", "--lazy", made.path)
        made._image.unlink()


def _run(*command):
    subprocess.run(command, check=True, capture_output=True)
