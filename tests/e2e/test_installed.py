"""The package as users get it: built from the checkout, and run from somewhere else."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pypdfium2 as pdfium
import pytest
from e2e.harness import scan

CHECKOUT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a repository of its own, so that a build leaves nothing in the checkout."""
    copy = tmp_path_factory.mktemp("repository") / "scanledger"
    shutil.copytree(
        CHECKOUT,
        copy,
        symlinks=True,
        ignore=shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "demo"),
    )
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


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_wheel_and_a_git_url_install_every_file_and_the_installed_copy_archives_a_scan(
    repository, deploy, tmp_path
):
    from_git = install(tmp_path / "git", f"git+{repository.as_uri()}")
    run(UV, "build", "--python", sys.executable, "--no-build-isolation", "--out-dir", tmp_path, repository)
    from_wheel = install(tmp_path / "wheel", *tmp_path.glob("*.whl"))
    assert files_in(from_wheel) == files_in(from_git) == files_in(repository / "src/scanledger")

    plane = deploy()
    where = run(
        tmp_path / "wheel/bin/python", "-P", "-c", "import scanledger.schemas as s; print(s.__file__)"
    )
    assert where.startswith(str(from_wheel))
    plane.command = [tmp_path / "wheel/bin/scanledger"]
    plane.up()
    (tmp_path / "note.jpg").write_bytes(scan("Installed elsewhere"))
    pdf = plane.json("ingest", tmp_path / "note.jpg", "--out", tmp_path / "out")["pdf"]
    assert "elsewhere" in pdfium.PdfDocument(pdf)[0].get_textpage().get_text_range()
