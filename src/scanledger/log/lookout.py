"""Noticing that a topic has gone, or has been made anew."""

from collections.abc import Iterable
from concurrent.futures import Future
from enum import Enum, auto

from confluent_kafka import KafkaError, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec, TopicDescription  # type: ignore[attr-defined]

from scanledger.log.config import TIMEOUT, client_config
from scanledger.log.reader import kafka_outages
from scanledger.services import Kafka, Outage

_ABOUT_THE_TOPIC = (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError.TOPIC_AUTHORIZATION_FAILED)


class Sighting(Enum):
    MISSING = auto()
    EMPTY = auto()
    """No record was ever committed to it. This is said only at first sight."""
    PRESENT = auto()


class Lookout:
    def __init__(self, kafka: Kafka) -> None:
        self._admin = AdminClient(client_config(kafka))
        self._ids: dict[str, str] = {}

    def look(self, topics: Iterable[str]) -> dict[str, Sighting]:
        """Raises `Outage` if a topic is not the one seen before, for which a producer has to start afresh."""
        if not (names := list(topics)):
            return {}
        with kafka_outages():
            asked = self._admin.describe_topics(TopicCollection(names), request_timeout=TIMEOUT)
            return {name: self._sighting(future) for name, future in asked.items()}

    def _sighting(self, future: Future[TopicDescription]) -> Sighting:
        try:
            topic = future.result()
        except KafkaException as error:
            if error.args[0].code() in _ABOUT_THE_TOPIC:
                return Sighting.MISSING
            raise
        if topic.name not in self._ids:
            self._ids[topic.name] = str(topic.topic_id)
            return Sighting.EMPTY if self._is_empty(topic) else Sighting.PRESENT
        if self._ids[topic.name] != str(topic.topic_id):
            raise Outage(f"{topic.name} was made anew.")
        return Sighting.PRESENT

    def _is_empty(self, topic: TopicDescription) -> bool:
        latest = OffsetSpec.latest()  # type: ignore[no-untyped-call]
        places = {TopicPartition(topic.name, p.id): latest for p in topic.partitions}
        ends = self._admin.list_offsets(places, request_timeout=TIMEOUT)
        # A committed record is followed by a marker. A lone marker is of a transaction on the old topic.
        return all(end.result().offset <= 1 for end in ends.values())
