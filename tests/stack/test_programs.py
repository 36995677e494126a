"""Installing, from a mirror on loopback that the tests can break."""

import hashlib
import io
import json
import subprocess
import sys
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from scanledger.stack import StackError, installer, programs


def conda_package():
    index = {"name": "hello", "version": "1", "build": "0", "build_number": 0, "subdir": "linux-64"}
    members = {"info/index.json": json.dumps(index), "info/files": "bin/hello", "bin/hello": "hello"}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:bz2") as archive:
        for name, text in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


PACKAGE, JAR = "/linux-64/hello-1-0.tar.bz2", "/org/example/lib/2/lib-2.jar"


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        if self.path not in self.server.files:
            return self.send_error(404)
        body = self.server.files[self.path]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body[:2])
        self.server.midway.set()
        self.server.flowing.wait(30)
        return self.wfile.write(body[2:])


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.files, server.asked = {PACKAGE: conda_package(), JAR: b"classes"}, []
        server.midway, server.flowing = threading.Event(), threading.Event()
        server.flowing.set()
        for name, pin, path in [
            ("hello", "linux-64 hello 1 0 tar.bz2", PACKAGE),
            ("lib", "org.example lib 2 - jar", JAR),
        ]:
            body = server.files[path]
            (tmp_path / f"{name}.txt").write_text(f"{pin} {len(body)} {hashlib.sha256(body).hexdigest()}\n")
        monkeypatch.setattr(programs, "PINS", tmp_path)
        monkeypatch.setattr(installer, "RETRY_PAUSES", (0,))
        monkeypatch.setenv("SCANLEDGER_CACHE", str(tmp_path / "my cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for variable in installer.MIRRORS:
            monkeypatch.setenv(variable, f"http://127.0.0.1:{server.server_port}/")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.flowing.set()
        server.shutdown()


def test_many_installers_at_once_download_once(mirror, capsys):
    with ThreadPoolExecutor(4) as pool:
        (prefix,) = set(pool.map(programs.ensure, ["hello"] * 4))
    assert (prefix / "bin/hello").read_text() == "hello"
    assert mirror.asked == [PACKAGE]
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("Installing hello")) == ("", 1)


@pytest.mark.parametrize(("served", "cause"), [({JAR: b"altered"}, "SHA-256"), ({}, "404")])
def test_a_bad_download_is_explained_and_never_installed(mirror, served, cause):
    good, mirror.files = mirror.files, served
    with pytest.raises(StackError, match=rf"lib-2\.jar.*{cause}.*SCANLEDGER_MAVEN_MIRROR"):
        programs.ensure("lib")
    assert list(programs.cache_folder().rglob("*.jar")) == []
    mirror.files = good
    assert (programs.ensure("lib") / "jars/lib-2.jar").read_bytes() == b"classes"


def test_an_installer_killed_in_mid_download_blocks_nothing(mirror, tmp_path):
    mirror.flowing.clear()
    script = (
        "import pathlib, sys; from scanledger.stack import programs;"
        "programs.PINS = pathlib.Path(sys.argv[1]); programs.ensure('lib')"
    )
    with subprocess.Popen([sys.executable, "-c", script, tmp_path]) as killed:
        mirror.midway.wait(30)
        killed.kill()
    mirror.flowing.set()
    assert (programs.ensure("lib") / "jars/lib-2.jar").read_bytes() == b"classes"
    assert mirror.asked == [JAR, JAR]


def test_a_half_unpacked_program_is_installed_again(mirror):
    prefix = programs.ensure("hello")
    (prefix / ".complete").unlink()
    (prefix / "bin/hello").write_text("he")
    assert (programs.ensure("hello") / "bin/hello").read_text() == "hello"


def test_a_folder_can_be_the_mirror(mirror, tmp_path, monkeypatch):
    jar = tmp_path / f"offline copy{JAR}"
    jar.parent.mkdir(parents=True)
    jar.write_bytes(b"classes")
    monkeypatch.setenv("SCANLEDGER_MAVEN_MIRROR", (tmp_path / "offline copy").as_uri())
    assert (programs.ensure("lib") / "jars/lib-2.jar").read_bytes() == b"classes"
    assert mirror.asked == []


def test_another_platform_is_refused_before_any_download(mirror, monkeypatch):
    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    with pytest.raises(StackError, match="only on x86-64 Linux"):
        programs.ensure("hello")
    assert mirror.asked == []


def test_importing_the_stack_loads_no_client_or_installer():
    script = "import sys, scanledger.stack; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"rattler", "rich", "psycopg", "confluent_kafka", "asyncio"} & set(loaded)
