"""Acknowledged appends from asyncio."""

import asyncio
import threading
from contextlib import suppress

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from scanledger.log.config import producer_config
from scanledger.services import Kafka, Outage


class Appender:
    """Wraps the plain idempotent producer, since the library's asyncio one holds lone records back."""

    def __init__(self, kafka: Kafka) -> None:
        self._config = producer_config(kafka)
        self._producer = Producer(self._config)
        self._closed = threading.Event()
        self._poller = threading.Thread(target=self._poll, name="appender", daemon=True)
        self._poller.start()

    async def append(self, topic: str, key: str, value: bytes, partition: int = -1) -> Message:
        """Returns once every in-sync replica has the record."""
        loop = asyncio.get_running_loop()
        report: asyncio.Future[Message] = loop.create_future()

        def settle(message: Message) -> None:
            if not report.done():
                report.set_result(message)

        def delivered(_: KafkaError | None, message: Message) -> None:
            loop.call_soon_threadsafe(settle, message)

        try:
            self._producer.produce(topic, value, key, partition, on_delivery=delivered)
        except (KafkaException, BufferError) as error:
            raise Outage(f"Kafka refused a record: {error}") from None
        message = await report
        if failure := message.error():
            raise Outage(f"Kafka did not acknowledge a record: {failure.name()}")
        return message

    def close(self) -> None:
        self._closed.set()
        self._poller.join()

    def _poll(self) -> None:
        while not self._closed.is_set():
            try:
                self._producer.poll(0.2)
            except KafkaException:  # fatal: this producer will never send again
                failed, self._producer = self._producer, Producer(self._config)
                with suppress(KafkaException):
                    failed.purge()
                    failed.flush(1)
