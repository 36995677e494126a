"""docker-compose.yml as Compose reads it, and its commands and settings run from the built package."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack, closing
from io import BytesIO
from pathlib import Path
from unittest.mock import patch
from urllib.parse import urlsplit

import pypdfium2 as pdfium
import pytest
from e2e import installing
from e2e.harness import Deployment, eventually, fetched, scan, typed
from minio.error import S3Error
from msgspec.structs import replace
from stack.compose import ROOT, compose_config, containers, make_env, mounts
from stack.disk import disk
from stack.seaweed import Seaweed
from stack.tools import assert_keeps_versions, store

from scanledger.cli import local
from scanledger.schemas.identity import document_hash
from scanledger.stack import programs
from scanledger.stack.home import free_port

DOCKERFILE = (ROOT / "Dockerfile").read_text()
IMAGE_ENVIRONMENT = dict(re.findall(r"^ENV (\w+)=(.*)", DOCKERFILE, re.M))


def parts_of(config):
    return {name: each for name, each in config.items() if each["image"] == config["setup"]["image"]}


def stages(commands):
    named = (command[command.index("worker") + 1 :] for command in commands if "worker" in command)
    return sorted(word for words in named for word in words if word.isalpha())


@pytest.fixture
def secrets(tmp_path):
    return make_env(tmp_path / "made.env")


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    folder = tmp_path_factory.mktemp("config")
    return containers(folder, make_env(folder / "made.env"))


def test_secrets_are_random_private_and_never_replaced(tmp_path, secrets):
    made = tmp_path / "made.env"
    before = made.read_text()
    values = [*secrets.values(), *make_env(tmp_path / "other.env").values()]
    assert len(set(values)) == len(values) and {len(value) for value in values} == {40}
    assert made.stat().st_mode & 0o777 == 0o600
    with pytest.raises(subprocess.CalledProcessError):
        make_env(made)
    assert made.read_text() == before


def test_compose_refuses_to_start_without_any_one_secret(tmp_path, secrets):
    for name in secrets:
        done = compose_config(tmp_path, secrets | {name: ""})
        assert done.returncode and name in done.stderr and "make-env.sh" in done.stderr


def test_only_the_api_is_published_and_on_loopback(config):
    published = [(name, port["host_ip"]) for name, each in config.items() for port in each.get("ports", [])]
    assert published == [("api", "127.0.0.1")]


def test_no_worker_has_a_way_out(config):
    workers = [part for part in parts_of(config).values() if "worker" in part["command"]]
    assert {network for worker in workers for network in worker["networks"]} == {"services"}


def test_every_container_is_pinned_watched_and_not_root(config):
    [image_user] = re.findall(r"^USER (\d+)", DOCKERFILE, re.M)
    assert re.match(r"FROM python:\d+\.\d+\.\d+", DOCKERFILE)
    for name, container in config.items():
        ours = name in parts_of(config)
        assert container.get("user", image_user if ours else "root").split(":")[0] not in ("root", "0")
        assert container["pull_policy"] == "never" if ours else re.search(r":\d+\.\d+", container["image"])
        assert name == "setup" or container["healthcheck"]["test"]
        assert all(Path(each["source"]).is_file() for each in container["volumes"] if each["type"] == "bind")


def test_the_services_are_the_releases_that_the_tests_run_on(config):
    for name, pins, package in (("kafka", "kafka", "kafka_2.13"), ("s3", "seaweedfs", "seaweedfs")):
        version = config[name]["image"].partition(":")[2]
        assert f" {package} {version} " in (programs.PINS / f"{pins}.txt").read_text()


def test_every_part_has_the_same_keys_in_a_volume_that_lasts(config):
    homes = [mounts(part)[IMAGE_ENVIRONMENT["SCANLEDGER_HOME"]] for part in parts_of(config).values()]
    assert {(home["type"], home["source"]) for home in homes} == {("volume", "home")}


def test_compose_runs_the_stages_of_the_local_stack(config):
    commands = [part["command"] for part in parts_of(config).values()]
    assert stages(commands) == stages(local._PARTS.values())


class Composed(Deployment):
    """The containers as processes. Only addresses and paths differ from what Compose would start."""

    def __init__(self, folder, services, parts, program):
        self._local, self._parts, self._ports = services, parts, []
        super().__init__(folder, services)
        self.command = [program]
        self._outside, self.probes = self.environment, []

    def configure(self, _):
        path = f"{IMAGE_ENVIRONMENT['SCANLEDGER_HOME']}/scanledger.toml"
        settings = Path(mounts(self._parts["setup"])[path]["source"]).read_text()
        for address, here in {
            "kafka:9092": self._local.kafka.servers,
            "postgres:5432": urlsplit(self._local.postgres.url).netloc.partition("@")[2],
            "s3:8333": self._local.s3.endpoint,
            'region = "local"': f'region = "{self.region}"',  # its address within shared services
            "0.0.0.0": "127.0.0.1",
            f"port = {self._parts['api']['ports'][0]['target']}": f"port = {self._port}",
        }.items():
            assert settings.count(address) == 1
            settings = settings.replace(address, here)
        (self.folder / "scanledger.toml").write_text(settings)

    @property
    def home(self):
        with patch.dict(os.environ, self._parts["api"]["environment"]):
            return super().home

    def enter(self, name):
        given = self._parts[name]["environment"]
        self.environment = self._outside | {key: value for key, value in given.items() if value is not None}

    def launch(self, name):
        part = self._parts[name]
        self._ports.append(port := free_port(self._port, *self._ports))
        command, check = (
            [str(port) if word == "8471" else word for word in words]
            for words in (part["command"], part["healthcheck"]["test"])
        )
        assert check[:2] == ["CMD", "scanledger"]
        self.probes.append([*self.command, *check[2:]])
        self.enter(name)
        self.start(f"{name}-2" if name in self.processes else name, *command)

    def healthy(self):
        run = lambda probe: subprocess.run(probe, env=self.environment, capture_output=True)  # noqa: E731
        return [run(probe).returncode == 0 for probe in self.probes]


class Volume:
    """Compose's store, on a disk of its own where this user may mount one."""

    def __init__(self, folder, closers):
        self._seaweed, self._running = Seaweed(folder), ExitStack()
        self.s3, self._place = self._seaweed.s3, (folder / "data", Seaweed.BARE)
        try:
            self._disk = closers.enter_context(disk(folder))
            self._place = (self._disk.path,)
        except pytest.skip.Exception:
            self._disk = None
        closers.callback(self._running.close)
        self._running.enter_context(self._seaweed.running(*self._place))

    def cut_power(self):
        if not self._disk:
            pytest.skip("needs the right to mount a loop device")
        self._running.close()
        self._disk.cut_power()
        self._running.enter_context(self._seaweed.running(*self._place))


@pytest.fixture(scope="module")
def volume(tmp_path_factory):
    with ExitStack() as closers:
        yield Volume(tmp_path_factory.mktemp("s3"), closers)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    return installing.repository(tmp_path_factory.mktemp("repository") / "scanledger")


@pytest.fixture(scope="module")
def image(repository, tmp_path_factory):
    """An environment that has the package from a wheel."""
    folder = tmp_path_factory.mktemp("image")
    options = ("--python", sys.executable, "--no-build-isolation", "--out-dir", folder)
    installing.run(installing.UV, "build", *options, repository)
    installing.install(folder / "opt", *folder.glob("*.whl"))
    return folder / "opt"


@pytest.fixture(scope="module")
def composed(volume, image, services, tmp_path_factory):
    folder, services = tmp_path_factory.mktemp("composed"), replace(services, s3=volume.s3)
    values = make_env(folder / "made.env") | {
        "KAFKA_PASSWORD": services.kafka.password,
        "POSTGRES_PASSWORD": urlsplit(services.postgres.url).password,
        "S3_ACCESS_KEY": services.s3.access_key,
        "S3_SECRET_KEY": services.s3.secret_key,
        "SCANLEDGER__WORK__CORES": "1",
    }
    parts = parts_of(containers(folder, values))
    assert parts["render"]["environment"]["SCANLEDGER__WORK__CORES"] == "1"
    with closing(Composed(folder / "home", services, parts, image / "bin/scanledger")) as plane:
        plane.enter("setup")
        plane.run(*parts["setup"]["command"])
        for name in [*(parts.keys() - {"setup"}), "render"]:  # as with --scale render=2
            plane.launch(name)
        eventually(plane.ready)
        yield plane


def test_the_store_refuses_a_volume_whose_writes_cannot_be_made_synchronous(tmp_path):
    (chattr := tmp_path / "chattr").write_text("#!/bin/sh\n")  # as on Btrfs, which hands nothing on
    chattr.chmod(0o700)
    path = {"PATH": f"{tmp_path}:{os.defpath}"}
    done = subprocess.run(
        ["sh", ROOT / "deploy/s3.sh"], cwd=tmp_path, env=path, capture_output=True, text=True
    )
    assert done.returncode == 1 and "ext4 or XFS" in done.stderr


@pytest.mark.usefixtures("volume")  # it takes no writes at first, and warms up meanwhile
def test_a_wheel_and_a_git_url_install_every_file(repository, image, tmp_path):
    from_git = installing.install(tmp_path / "git", f"git+{repository.as_uri()}")
    (from_wheel,) = image.glob("lib/python*/site-packages/scanledger")
    every = installing.files_in(repository / "src/scanledger")
    assert installing.files_in(from_wheel) == installing.files_in(from_git) == every
    where = installing.run(
        image / "bin/python", "-P", "-c", "import scanledger.schemas as s; print(s.__file__)"
    )
    assert where.startswith(str(from_wheel))


def test_two_planes_keep_apart_and_the_drill_proves_both(plane, composed, tmp_path):
    (token := tmp_path / "token").write_text(plane.token("default"))
    peer = f"SCANLEDGER__REGIONS__{plane.region}"
    env = {f"{peer}__URL": plane.url, f"{peer}__TOKEN_FILE": str(token)}
    (note := tmp_path / "note.pdf").write_bytes(typed())
    job = composed.json("ingest", note, "--document", "routed", "--region", plane.region, env=env)["job"]
    prefix = document_hash("default", "routed")
    assert plane.objects(prefix) and not composed.objects(prefix)
    assert plane.operator().status(job).region == plane.region
    assert "no such job" in composed.run("status", job, status=1).stderr
    assert plane.site.master_key.read_bytes() != composed.site.master_key.read_bytes()

    reports = composed.json("drill", env=env)
    assert [(each["region"], each["passed"]) for each in reports] == [
        (composed.region, True),
        (plane.region, True),
    ]
    assert plane.operator().status(reports[1]["job"]).state == "erased"
    token.write_text("sl_revoked")
    composed.run("tenant", "pause", "default")
    paused, refused = (report["failure"] for report in composed.json("drill", status=1, env=env))
    composed.run("tenant", "resume", "default")
    assert "paused" in paused and "revoked" in refused


def test_its_commands_and_settings_archive_a_scan(composed, tmp_path):
    (tmp_path / "note.jpg").write_bytes(scan("Installed elsewhere"))
    pdf = composed.json("ingest", tmp_path / "note.jpg", "--out", tmp_path / "out")["pdf"]
    assert "elsewhere" in pdfium.PdfDocument(pdf)[0].get_textpage().get_text_range()


def test_the_store_keeps_versions_and_wants_its_key(volume):
    assert_keeps_versions(volume.s3)
    with pytest.raises(S3Error, match="SignatureDoesNotMatch"):
        store(replace(volume.s3, secret_key="wrong")).list_buckets()


def test_a_power_cut_loses_no_accepted_document_and_undoes_no_delete(composed, volume):
    s3, source = store(volume.s3), typed()
    s3.make_bucket("cut")
    s3.put_object("cut", "key", BytesIO(b"x"), 1)
    with composed.operator("default") as client:
        job = client.submit(source, "last-before-the-cut").job
        s3.remove_object("cut", "key")
        volume.cut_power()
        assert fetched(client, job, "source") == source
    assert list(s3.list_objects("cut")) == []


def test_a_probe_passes_only_while_its_part_runs(composed):
    eventually(lambda: all(composed.healthy()))
    composed.close()
    assert not any(composed.healthy())
