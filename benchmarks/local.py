"""A throwaway local stack, driven as a user would drive it."""

import os
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Unpack

import httpx
import psutil

from scanledger import stack
from scanledger.home import Home
from scanledger.producers.client import Client, Source, Terms
from scanledger.runtime.tools import prepare_tools
from scanledger.schemas.artifacts import Kind
from scanledger.schemas.audit import Receipt
from scanledger.schemas.search import Hits
from scanledger.schemas.views import Status, Tenant
from scanledger.settings import FILE, load_settings

COMMAND = [sys.executable, "-P", "-m", "scanledger"]
_SCRATCH = (Kind.PART, Kind.RENDERED, Kind.CHECKED)
PATIENCE = 900
"""Seconds. It only ends a run that would hang."""


@dataclass(frozen=True)
class Local:
    folder: Path

    @property
    def home(self) -> Home:
        return Home(self.folder, load_settings(self.folder))

    @property
    def settings(self) -> str:
        return (self.folder / FILE).read_text()

    @property
    def token(self) -> str:
        return self.home.token_file.read_text().strip()

    @property
    def environment(self) -> dict[str, str]:
        return os.environ | {"SCANLEDGER_HOME": str(self.folder)}

    def run(self, *arguments: object) -> str:
        command = [*COMMAND, *map(str, arguments)]
        done = subprocess.run(command, env=self.environment, capture_output=True, text=True, timeout=PATIENCE)
        if done.returncode:
            raise RuntimeError(f"`scanledger {arguments[0]}` failed: {done.stdout[-2000:]}{done.stderr}")
        return done.stdout

    def client(self, tenant: str = "default") -> Client:
        client = Client(self.home.api_url, self.token, tenant=tenant, patience=PATIENCE)
        client.call("PUT", f"/v1/tenants/{tenant}", Tenant, body={})
        return client

    def http(self) -> httpx.Client:
        headers = {"Authorization": f"Bearer {self.token}"}
        return httpx.Client(base_url=self.home.api_url, headers=headers, timeout=PATIENCE, trust_env=False)

    def principal(self, name: str) -> Path:
        """The settings of a client of the default tenant, which may publish and subscribe on Kafka."""
        issued = self.run("principal", "issue", name, "--scopes", "submit", "observe", "retrieve", "--json")
        (settings := self.folder / f"{name}.json").write_text(issued)
        return settings

    def parts(self) -> dict[str, psutil.Process]:
        return {name: psutil.Process(pid) for name, pid in stack.pids(self.folder).items()}


@contextmanager
def empty_home(settings: str = "") -> Iterator[Local]:
    """Whatever was started in it is stopped at the end."""
    with tempfile.TemporaryDirectory(prefix="scanledger-benchmark-") as folder:
        local = Local(Path(folder))
        (local.folder / FILE).write_text(settings)
        try:
            yield local
        finally:
            stack.stop(local.folder)


@contextmanager
def local_stack(settings: str = "", workers: Mapping[str, Sequence[str]] | None = None) -> Iterator[Local]:
    """That of `scanledger up`, or with the API and a process for each of these lists of stages."""
    with empty_home(settings) as local:
        if workers is None:
            local.run("up", "--detach")
        else:
            prepare_tools(local.home.settings)
            parts = {name: [*COMMAND, "worker", *stages] for name, stages in workers.items()}
            stack.start(local.folder, parts={"api": [*COMMAND, "api"], **parts}, prepare=[*COMMAND, "setup"])
        yield local


def submit(client: Client, source: Source, **terms: Unpack[Terms]) -> str:
    return client.submit(source, uuid.uuid4().hex, **terms).job


def settled(client: Client, job: str, state: str = "archived") -> Status:
    status = client.wait(job, PATIENCE)
    assert status.state == state, status
    return status


def archive(client: Client, source: Source) -> Status:
    return settled(client, submit(client, source))


def caught_up(client: Client, jobs: Sequence[str] = ()) -> None:
    """Waits for what follows a promotion: the search index, and these jobs' seals and clearing of scratch."""
    question = {"q": "nothing", "tenant": client.tenant}
    until(lambda: not client.call("GET", "/v1/search", Hits, question).catching_up, 0.2)
    for job in jobs:
        until(partial(_is_cleared, client, job), 0.2)
        client.call("GET", f"/v1/jobs/{job}/receipt", Receipt)


def _is_cleared(client: Client, job: str) -> bool:
    scratch = (copy for copy in client.ledger(job).copies if copy.kind in _SCRATCH)
    return all(copy.disposition == "deleted" for copy in scratch)


def until(condition: Callable[[], object], pause: float = 0.05) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never came to pass"
        time.sleep(pause)
