"""Reading partitions from given offsets, outside any consumer group."""

import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from typing import NamedTuple

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from scanledger.log.config import TIMEOUT, client_config
from scanledger.services import Kafka, Outage, SetupError


class Place(NamedTuple):
    topic: str
    partition: int


@contextmanager
def kafka_outages() -> Iterator[None]:
    try:
        yield
    except KafkaException as error:
        raise Outage(f"Kafka is unreachable: {error.args[0].str()}") from None


class Reader:
    def __init__(self, kafka: Kafka, *, follows: bool = False) -> None:
        """One that follows polls longer, which costs less while nothing comes, and may delay its start."""
        self._config = client_config(kafka) | {
            "group.id": "scanledger.reader",  # required, and never joined
            "enable.auto.commit": False,
            "auto.offset.reset": "error",  # never skip silently
            "isolation.level": "read_committed",
            "fetch.wait.max.ms": 1500 if follows else 500,
            "fetch.queue.backoff.ms": 10,
            "queued.max.messages.kbytes": 32 * 1024,
        }
        self._opened = ExitStack()

    @cached_property
    def _consumer(self) -> Consumer:
        return self._opened.enter_context(closing(Consumer(self._config)))

    @cached_property
    def _asker(self) -> Consumer:
        # A question would otherwise wait behind the long poll on the same connection.
        return self._opened.enter_context(closing(Consumer(self._config)))

    def start_at(self, offsets: Mapping[Place, int]) -> None:
        self._consumer.assign([TopicPartition(*place, offset) for place, offset in offsets.items()])

    def bounds(self, place: Place) -> tuple[int, int]:
        """The first offset, and the one after the last."""
        deadline = time.monotonic() + TIMEOUT
        while True:
            try:
                with kafka_outages():
                    return self._asker.get_watermark_offsets(TopicPartition(*place), TIMEOUT)
            except Outage:  # a new topic, or a broker that is taking over, has no leader for a moment
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.1)

    def position(self, place: Place) -> int:
        """The next offset to be read, transaction markers included."""
        return self._consumer.position([TopicPartition(*place)])[0].offset

    def pause(self, place: Place) -> None:
        self._consumer.pause([TopicPartition(*place)])

    def read(self, most: int, timeout: float) -> list[Message]:
        """Waits for one record, then takes whatever else has come."""
        with kafka_outages():
            first = self._consumer.poll(timeout)
            messages = [] if first is None else [first, *self._consumer.consume(most - 1, 0)]
        for message in messages:
            if error := message.error():
                if error.code() == KafkaError._AUTO_OFFSET_RESET:
                    raise SetupError(
                        f"{message.topic()} lacks records that it once had. If it was restored on purpose, "
                        "run `scanledger replay`."
                    )
                raise Outage(f"Kafka could not be read: {error.str()}")
        return messages

    def close(self) -> None:
        self._opened.close()
