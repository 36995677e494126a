"""docker-compose.yml, as Compose reads it."""

import json
import subprocess
from pathlib import Path

from scanledger.stack import programs

ROOT = Path(__file__).parents[2]


def make_env(path):
    subprocess.run([ROOT / "deploy/make-env.sh", path], check=True, capture_output=True)
    return dict(line.split("=") for line in path.read_text().splitlines())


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


def mounts(container):
    return {volume["target"]: volume for volume in container["volumes"]}
