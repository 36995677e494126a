"""docker-compose.yml as Compose reads it, and its commands and settings on the local services."""

import json
import re
import subprocess
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from e2e.harness import COMMAND, Deployment, archived, eventually, fetched, scan

from scanledger.cli import local
from scanledger.stack import programs
from scanledger.stack.home import free_port

ROOT = Path(__file__).parents[2]
DOCKERFILE = (ROOT / "Dockerfile").read_text()
IMAGE_ENVIRONMENT = dict(re.findall(r"^ENV (\w+)=(.*)", DOCKERFILE, re.M))


def compose_config(folder, values):
    (folder / ".env").write_text("".join(f"{name}={value}\n" for name, value in values.items()))
    compose = programs.ensure("docker-compose") / "bin/docker-compose"
    options = ["--file", ROOT / "docker-compose.yml", "--env-file", folder / ".env"]
    return subprocess.run(
        [compose, *options, "config", "--format", "json"],
        env={"HOME": str(folder)},
        capture_output=True,
        text=True,
    )


def containers(folder, values):
    done = compose_config(folder, values)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


def make_env(path):
    subprocess.run([ROOT / "deploy/make-env.sh", path], check=True, capture_output=True)
    return dict(line.split("=") for line in path.read_text().splitlines())


def parts_of(config):
    return {name: each for name, each in config.items() if each["image"] == config["setup"]["image"]}


def mounts(container):
    return {volume["target"]: volume for volume in container["volumes"]}


def stages(commands):
    named = (command[command.index("worker") + 1 :] for command in commands if "worker" in command)
    return sorted(word for words in named for word in words if word.isalpha())


@pytest.fixture
def secrets(tmp_path):
    return make_env(tmp_path / "made.env")


@pytest.fixture
def config(tmp_path, secrets):
    return containers(tmp_path, secrets)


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

    def __init__(self, folder, services, parts):
        self._local, self._parts, self._ports = services, parts, []
        super().__init__(folder, services)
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
        self.probes.append([*COMMAND, *check[2:]])
        self.enter(name)
        self.start(f"{name}-2" if name in self.processes else name, *command)

    def healthy(self):
        run = lambda probe: subprocess.run(probe, env=self.environment, capture_output=True)  # noqa: E731
        return [run(probe).returncode == 0 for probe in self.probes]


def test_its_commands_and_settings_archive_a_scan(tmp_path, secrets, services, monkeypatch):
    values = secrets | {
        "KAFKA_PASSWORD": services.kafka.password,
        "POSTGRES_PASSWORD": urlsplit(services.postgres.url).password,
        "S3_ACCESS_KEY": services.s3.access_key,
        "S3_SECRET_KEY": services.s3.secret_key,
        "SCANLEDGER__WORK__CORES": "1",
    }
    parts = parts_of(containers(tmp_path, values))
    assert parts["render"]["environment"]["SCANLEDGER__WORK__CORES"] == "1"
    with closing(Composed(tmp_path / "home", services, parts)) as plane:
        plane.enter("setup")
        plane.run(*parts["setup"]["command"])
        for name in [*(parts.keys() - {"setup"}), "render"]:  # as with --scale render=2
            plane.launch(name)
        for name, value in parts["api"]["environment"].items():
            monkeypatch.setenv(name, value)  # the harness reads the settings too
        eventually(plane.ready)
        with plane.operator("default") as client:
            job = archived(client, scan("Parcel received in good order")).job
            assert b"Parcel received in good order" in fetched(client, job, "text")
        eventually(lambda: all(plane.healthy()))
        plane.close()
        assert not any(plane.healthy())
