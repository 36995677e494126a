"""Making topics, and refusing to run on ones that could lose the log."""

import time
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient, ConfigResource, NewPartitions, NewTopic, ResourceType  # type: ignore[attr-defined]

from scanledger.log.config import TIMEOUT, client_config
from scanledger.log.reader import kafka_outages
from scanledger.schemas.topics import Stage, Topics
from scanledger.services import Kafka, Outage, SetupError

FOR_EVER = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
_COMPACT = {"cleanup.policy": "compact"}
_BROKER_TIME = {"message.timestamp.type": "LogAppendTime"}
_HOUR = 3_600_000
_TENANT_PARTITIONS = 4


def _kept(hours: int) -> dict[str, str]:
    return {"cleanup.policy": "delete", "retention.ms": str(hours * _HOUR), "segment.ms": str(24 * _HOUR)}


class Spec(NamedTuple):
    name: str
    partitions: int
    config: Mapping[str, str]


def plane_topics(topics: Topics, partitions: int, slots: int) -> list[Spec]:
    return [
        Spec(topics.events, partitions, FOR_EVER),
        Spec(topics.control, 1, FOR_EVER),
        Spec(topics.checkpoints, 1, FOR_EVER),
        Spec(topics.published, 1, _COMPACT | {"segment.ms": str(24 * _HOUR)}),
        Spec(topics.clock, 1, _kept(1) | _BROKER_TIME),
        *(Spec(topics.named(stage), slots, _kept(1)) for stage in Stage),
    ]


def tenant_topics(topics: Topics, tenant: str) -> list[Spec]:
    return [
        # Submissions wait here for as long as a pause or a backlog lasts, so none may age out.
        Spec(topics.submissions(tenant), _TENANT_PARTITIONS, FOR_EVER | _BROKER_TIME),
        Spec(topics.promoted(tenant), _TENANT_PARTITIONS, FOR_EVER),
        Spec(topics.outcomes(tenant), _TENANT_PARTITIONS, _kept(30 * 24)),
    ]


def restore_marker(events: str) -> str:
    """The topic that exists from the first step of a restore to the last."""
    return f"{events}.restoring"


def until_brokers_know(known: Callable[[], bool]) -> None:
    """The controller answers a change before the brokers have heard of it."""
    deadline = time.monotonic() + TIMEOUT
    while not known():
        if time.monotonic() > deadline:
            raise Outage("Kafka's brokers have not applied a change yet.")
        time.sleep(0.02)


class Admin:
    def __init__(self, kafka: Kafka) -> None:
        self._client = AdminClient(client_config(kafka))
        self._replication = kafka.replication

    def partitions(self) -> dict[str, int]:
        with kafka_outages():
            found = self._client.list_topics(timeout=TIMEOUT).topics
        return {name: len(topic.partitions) for name, topic in found.items()}

    def create(self, specs: Iterable[Spec]) -> None:
        existing = self.partitions()
        # A write must outlive the loss of one broker, where there are brokers enough.
        durable = {
            "min.insync.replicas": str(min(2, self._replication)),
            "unclean.leader.election.enable": "false",
        }
        wanted = [
            NewTopic(spec.name, spec.partitions, self._replication, config={**durable, **spec.config})
            for spec in specs
            if spec.name not in existing
        ]
        for name, created in (self._client.create_topics(wanted) if wanted else {}).items():
            try:
                created.result()
            except KafkaException as error:
                if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                    raise SetupError(f"Kafka would not create {name}: {error.args[0].str()}") from None
        if names := {topic.topic for topic in wanted}:
            until_brokers_know(lambda: names <= self.partitions().keys())

    def delete(self, names: Iterable[str]) -> None:
        doomed = set(names)
        with kafka_outages():
            for deleted in (self._client.delete_topics(list(doomed)) if doomed else {}).values():
                deleted.result()
        until_brokers_know(lambda: doomed.isdisjoint(self.partitions()))

    def widen(self, names: Iterable[str], partitions: int) -> None:
        """Only for topics whose order does not matter."""
        existing = self.partitions()
        wanted = [
            NewPartitions(name, partitions) for name in names if existing.get(name, partitions) < partitions
        ]
        with kafka_outages():
            for widened in (self._client.create_partitions(wanted) if wanted else {}).values():
                widened.result()

    def check(self, specs: list[Spec]) -> None:
        existing = self.partitions()
        if any(restore_marker(spec.name) in existing for spec in specs):
            raise SetupError("A restore has not finished. Run `scanledger audit restore` again.")
        for spec in specs:
            if spec.name not in existing:
                raise SetupError(f"The topic {spec.name} does not exist. Run `scanledger setup`.")
        permanent = {spec.name: spec for spec in specs if _needed(spec)}
        resources = [ConfigResource(ResourceType.TOPIC, name) for name in permanent]
        for resource, described in self._client.describe_configs(resources, request_timeout=TIMEOUT).items():
            with kafka_outages():
                config = {key: entry.value for key, entry in described.result().items()}
            _check_permanent(permanent[resource.name], existing[resource.name], config)


def _needed(spec: Spec) -> Mapping[str, str]:
    """The settings without which the topic would lose what it must keep."""
    if spec.config == FOR_EVER:
        return FOR_EVER
    return _COMPACT if _COMPACT.items() <= spec.config.items() else {}


def _check_permanent(spec: Spec, partitions: int, config: Mapping[str, str]) -> None:
    if partitions != spec.partitions:
        raise SetupError(
            f"{spec.name} has {partitions} partitions where {spec.partitions} are expected. "
            "The count is fixed at creation, since it decides the order of each document's records."
        )
    for key, value in _needed(spec).items():
        if config[key] != value:
            raise SetupError(
                f"{spec.name} must be kept for ever, but has {key}={config[key]}. Set it to {value}."
            )
