"""The four interfaces to one plane, and a stopwatch over them."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import httpx

from benchmarks.local import PATIENCE, Local
from benchmarks.usage import all_seconds, cpu_here
from scanledger.producers.client import Client
from scanledger.producers.kafka_client import KafkaClient

CLI, HTTP, CLIENT, KAFKA = "CLI", "HTTP", "Client", "Kafka"
TENANT = {"tenant": "default"}
_READS = 3


class Reading(NamedTuple):
    size: str
    seconds: float
    cpu: float
    """Of the stack and the caller together."""


@dataclass
class Trial:
    local: Local
    client: Client
    kafka: KafkaClient
    session: httpx.Client
    readings: dict[tuple[str, str], Reading] = field(default_factory=dict)
    """By feature and interface."""

    @contextmanager
    def timing(self, feature: str, interface: str, size: str) -> Iterator[None]:
        supervisor = self.local.parts()["supervisor"]
        theirs, ours, began = all_seconds(supervisor), cpu_here(), time.perf_counter()
        yield
        seconds, cpu = time.perf_counter() - began, cpu_here() - ours
        self.readings[feature, interface] = Reading(size, seconds, cpu + all_seconds(supervisor) - theirs)

    def read(
        self,
        feature: str,
        size: str,
        cli: list[object] | None = None,
        http: str | None = None,
        client: Callable[[], object] | None = None,
    ) -> None:
        """The median of a few goes at something that can be repeated, by each interface that is given."""
        if cli:
            self._repeat(feature, CLI, size, lambda: self.local.run(*cli))
        if http:
            self._repeat(feature, HTTP, size, lambda: self.session.get(http).raise_for_status())
        if client:
            self._repeat(feature, CLIENT, size, client)

    def _repeat(self, feature: str, interface: str, size: str, action: Callable[[], object]) -> None:
        times = []
        with self.timing(feature, interface, size):
            for _ in range(_READS):
                began = time.perf_counter()
                action()
                times.append(time.perf_counter() - began)
        cpu = self.readings[feature, interface].cpu / _READS
        self.readings[feature, interface] = Reading(size, statistics.median(times), cpu)

    def http(self, method: str, path: str, **request: Any) -> Any:
        return self.session.request(method, path, **request).raise_for_status().json()

    def await_state(self, job: str, state: str = "archived") -> None:
        deadline = time.monotonic() + PATIENCE
        while (found := self.http("GET", f"/v1/jobs/{job}?wait=30")["state"]) != state:
            assert found not in ("rejected", "review") and time.monotonic() < deadline, found


@contextmanager
def trial_on(local: Local) -> Iterator[Trial]:
    with local.client() as client, local.http() as session, KafkaClient(local.principal("trial")) as kafka:
        yield Trial(local, client, kafka, session)
