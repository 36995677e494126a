import asyncio
import ctypes
import json
import os
import socket
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from ocr.sheets import Sheet

from scanledger.home import Home
from scanledger.processors import confinement
from scanledger.processors.confinement import Reach, Targets
from scanledger.processors.contract import Tools
from scanledger.processors.sandbox import Step
from scanledger.runtime.tools import sandbox_for, tools_for
from scanledger.schemas.profile import Profile
from scanledger.settings import Custody, Settings

REACH = Step("scanledger.processors.confinement:reach", Reach)
READ = """
import numpy
from scanledger.processors.contract import Tools
from scanledger.processors.ocr import engine

def read(image, tools: Tools):
    reading = engine.read(numpy.load(image), ["rus" if tools.tesseract else "eng"], tools)
    return [word.text for line in reading.lines for word in line.words]
"""

needs_landlock = pytest.mark.skipif(
    ctypes.CDLL(None).syscall(444, None, 0, 1) < 0, reason="this kernel has no Landlock"
)


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


def written(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("written by the test")
    return str(path)


def run(home, *calls):
    async def all_of(sandbox):
        return [await sandbox.run(*call) for call in calls]

    with closing(sandbox_for(home, 1)) as sandbox:
        return asyncio.run(all_of(sandbox))


def reached(home, port, *paths):
    with tempfile.TemporaryFile() as file:
        return run(home, (REACH, [file], Targets(port, paths)))[0]


def in_a_process(folder, port, prelude):
    """What a process can reach after `prelude`, once it has confined itself."""
    script = f"""
import encodings.idna, json, os, tempfile
from scanledger.processors import confinement as c
{prelude}
c.confine(c.Confines({str(folder / "spool")!r}, (), ({str(folder)!r},)))
with tempfile.TemporaryFile() as file:
    found = c.reach(file, c.Targets({port}, ({written(folder / "master.key")!r},)))
print(json.dumps([found.network, len(found.files)]))
"""
    (folder / "spool").mkdir()
    for path in (folder, *folder.iterdir()):
        path.chmod(0o777)
    return json.loads(subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout)


@needs_landlock
def test_a_child_reaches_no_socket_no_secret_and_not_its_parent(tmp_path, port):
    secrets = [written(tmp_path / name) for name in ("home/master.key", "home/stack/services.json", "other")]
    paths = (*secrets, f"/proc/{os.getpid()}/environ", f"/proc/{os.getpid()}/mem")
    assert confinement.reach(None, Targets(port, paths)) == Reach(True, paths)
    assert reached(Home(tmp_path / "home", Settings()), port, *paths) == Reach(False, ())


@needs_landlock
def test_a_home_and_a_key_inside_pythons_path_stay_hidden(tmp_path, port, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")]))
    token, key, code = (written(tmp_path / name) for name in ("a/home/operator.token", "b/key", "a/code.py"))
    home = Home(tmp_path / "a/home", Settings(custody=Custody(master_key=key)))
    assert reached(home, port, token, key, code).files == (code,)


@needs_landlock
def test_an_ordinary_user_is_confined_too(port):
    with tempfile.TemporaryDirectory() as folder:
        assert in_a_process(Path(folder), port, "if os.geteuid() == 0: os.setuid(65534)") == [False, 0]


def test_a_kernel_without_landlock_still_works_and_still_has_no_network(tmp_path, port):
    assert in_a_process(tmp_path, port, "c._CREATE_RULESET = 100_000") == [False, 1]


def test_a_kernel_without_either_still_works_and_says_what_is_open(tmp_path, port):
    assert in_a_process(tmp_path, port, "c._CREATE_RULESET = c._SET_SECCOMP = 100_000") == [True, 1]


def test_both_engines_read_in_a_confined_child(tmp_path, monkeypatch):
    (tmp_path / "reading.py").write_text(READ)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")]))
    both = tools_for(Profile(languages=("rus",)))
    texts = {Tools(both.models): "Parcel received in good order", both: "Документы переданы водителю лично"}
    with tempfile.TemporaryFile() as latin, tempfile.TemporaryFile() as cyrillic:
        calls = []
        for file, (tools, text) in zip((latin, cyrillic), texts.items(), strict=True):
            np.save(file, Sheet(1000, 150).write([text], size=34).pixels)
            calls.append((Step("reading:read", list[str]), [file], tools))
        assert run(Home(tmp_path / "home", Settings()), *calls) == [text.split() for text in texts.values()]
