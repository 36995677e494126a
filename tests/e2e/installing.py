"""The package as users get it: built from the checkout, and run from somewhere else."""

import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

from stack.compose import ROOT

UV = Path(sys.executable).with_name("uv")


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def repository(copy):
    """What Docker is given of the working tree, as a repository of its own, for a build to litter."""
    copy.mkdir()
    for name in re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.M):
        run("cp", "--archive", "--parents", name, copy, cwd=ROOT)
    (copy / ".gitignore").write_text("__pycache__")
    for command in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "All"],
    ):
        run("git", *command, cwd=copy)
    return copy


def install(folder, requirement):
    """A new environment with only this package in it, which borrows the dependencies of the tests' own."""
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    (site,) = folder.glob("lib/python*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    run(
        UV,
        "pip",
        "install",
        "--python",
        folder / "bin/python",
        "--no-deps",
        "--no-build-isolation",
        "--no-cache",
        requirement,
    )
    return site / "scanledger"


def files_in(package):
    found = (Path(folder, name) for folder, _, names in os.walk(package, followlinks=True) for name in names)
    return {path.relative_to(package) for path in found if "__pycache__" not in path.parts}
