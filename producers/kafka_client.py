"""The client for services that publish and subscribe on Kafka. Documents are still fetched from the API."""

import hashlib
import secrets
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NotRequired, Self, TypedDict, TypeVar, Unpack
from weakref import WeakSet, WeakValueDictionary

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition

from scanledger.client_settings import ClientSettings
from scanledger.log.config import TIMEOUT, client_config, producer_config
from scanledger.log.framing import Framing, Schema
from scanledger.producers.client import Client, Options, Source, moment, opened, read_settings
from scanledger.producers.dropbox import Dropbox
from scanledger.schemas.asyncapi import Index
from scanledger.schemas.base import Value
from scanledger.schemas.denial import Denied
from scanledger.schemas.identity import Identity
from scanledger.schemas.messages import Outcome, Promotion, Submission
from scanledger.schemas.metadata import canonical
from scanledger.schemas.topics import Topics
from scanledger.services import Outage, SetupError

T = TypeVar("T")
R = TypeVar("R", bound=Value)

_SETTLED = ("archived", "rejected", "review", "erased")
_NOT_ALLOWED = dict.fromkeys(
    [KafkaError._AUTHENTICATION, KafkaError.SASL_AUTHENTICATION_FAILED],
    "They were revoked, or are of another cluster. Have them issued again.",
) | dict.fromkeys(
    [KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED],
    "Subscribing needs the scope observe, and publishing needs submit as well.",
)
_FOR_EVER = float("inf")
_POLL = 0.2
_READING = {
    "isolation.level": "read_committed",
    "auto.offset.reset": "earliest",
    "enable.auto.offset.store": False,
    "auto.commit.interval.ms": 1000,
    "max.poll.interval.ms": 3_600_000,  # how long a subscriber may take over one record
    "fetch.wait.max.ms": 100,
}


class KafkaTerms(TypedDict):
    """The profile and policy are part of the job id, which is the record's key, so they have no default."""

    profile: str
    policy: str
    metadata: NotRequired[dict[str, Any] | None]
    original_date: NotRequired[date | None]
    bulk: NotRequired[bool]


@dataclass(eq=False)
class Ticket:
    """A submission that Kafka has, and what has been heard of it."""

    job: str
    inbox: str
    same_job: "WeakSet[Ticket]"
    answer: Outcome | None = None
    settled: Outcome | None = None


class KafkaClient:
    """For one thread. It raises `Denied` and `Outage` as the HTTP client does, which is at hand as `api`."""

    def __init__(self, settings: ClientSettings | str | Path, **options: Unpack[Options]) -> None:
        self._settings = given = read_settings(settings)
        if given.kafka is None:
            raise SetupError("These settings hold no Kafka credentials. Issue a principal that has them.")
        self._kafka, self._topics = given.kafka, Topics(given.region)
        self._patience, self._open = options.get("patience", 60), ExitStack()
        self.api = self._open.enter_context(Client.from_settings(given, **options))
        self._framing = Framing(given.schema_registry, self._newer_schema)
        # Weak, so that tickets which nobody keeps cost nothing.
        self._by_inbox = WeakValueDictionary[str, Ticket]()
        self._by_job = WeakValueDictionary[str, WeakSet[Ticket]]()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._open.close()

    def send(self, source: Source, document: str, revision: int = 1, **terms: Unpack[KafkaTerms]) -> Ticket:
        """Returns once the inbox has the file and Kafka the record. The plane may yet refuse it."""
        self._hear(0)  # starts listening before there is anything to miss
        job, submission = self._described(source, document, revision, **terms)
        topic = self._topics.submissions(self._settings.own_tenant)
        record = self._framing.encode(topic, submission)
        if metadata := terms.get("metadata"):
            self._dropbox.put(submission.inbox, "metadata", canonical(metadata))
        self._dropbox.put(submission.inbox, "source", source)
        ticket = Ticket(job, submission.inbox, self._by_job.setdefault(job, WeakSet()))
        ticket.same_job.add(ticket)
        self._by_inbox[ticket.inbox] = ticket
        self._produce(topic, job, record)
        return ticket

    def submit(
        self,
        source: Source,
        document: str,
        revision: int = 1,
        *,
        timeout: float = _FOR_EVER,
        **terms: Unpack[KafkaTerms],
    ) -> Ticket:
        """Returns once the document is accepted. Repeating it is a look-up."""
        ticket = self.send(source, document, revision, **terms)
        self.accepted(ticket, timeout)
        return ticket

    def accepted(self, ticket: Ticket, timeout: float = _FOR_EVER) -> Outcome:
        """The plane's direct answer. A refusal raises `Denied`."""
        deadline = time.monotonic() + timeout
        while not ticket.answer:
            self._hear_before(deadline, ticket)
        if ticket.answer.state == "refused":
            raise Denied(422, ticket.answer.reason or "refused", ticket.answer.message or "It was refused.")
        return ticket.answer

    def wait(self, ticket: Ticket, timeout: float = _FOR_EVER) -> Outcome:
        """Until the job is archived, rejected, in review or erased."""
        deadline = time.monotonic() + timeout
        self.accepted(ticket, timeout)
        while not ticket.settled:
            self._hear_before(deadline, ticket)
        return ticket.settled

    def subscribe(self, group: str, *, idle: float = _FOR_EVER) -> Generator[Promotion, None, None]:
        """The tenant's promotions and erasures, from where the group stands, or from the first.

        Asking for the next one marks the last as finished. It ends after `idle` seconds with nothing new.
        """
        topic = self._topics.promoted(self._settings.own_tenant)
        with self._consumer(group) as consumer:
            self._partitions(consumer, topic)
            joined: list[object] = []
            consumer.subscribe([topic], on_assign=lambda *_: joined.append(True))
            last = time.monotonic()
            while True:
                joining = not joined
                if (message := _next(consumer, _POLL)) is not None:
                    yield self._decoded(message, Promotion)
                    with suppress(KafkaException):  # another member has the partition now, and repeats it
                        consumer.store_offsets(message)
                elif not joining and time.monotonic() - last >= idle:
                    return
                if message is not None or joining:
                    last = time.monotonic()

    def _described(
        self,
        source: Source,
        document: str,
        revision: int,
        *,
        profile: str,
        policy: str,
        metadata: dict[str, Any] | None = None,
        original_date: date | None = None,
        bulk: bool = False,
    ) -> tuple[str, Submission]:
        with opened(source) as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        named = (document, revision, self._settings.region, profile, policy, digest)
        made = moment(original_date) if original_date else None
        submission = Submission(secrets.token_hex(16), *named, bool(metadata), made, bulk)
        return Identity(self._settings.own_tenant, *named).job, submission

    def _produce(self, topic: str, key: str, record: bytes) -> None:
        reports: list[KafkaError | None] = []
        self._producer.produce(topic, record, key, on_delivery=lambda error, _: reports.append(error))
        while not reports:
            self._producer.poll(_POLL)
        if error := reports[0]:
            _refuse_if_barred(error)
            if error.fatal():
                del self._producer
            raise Outage(f"Kafka did not acknowledge the submission ({error.name()}). Send it again.")

    def _hear_before(self, deadline: float, ticket: Ticket) -> None:
        if not self._hear(_POLL) and time.monotonic() >= deadline:
            raise TimeoutError(f"Job {ticket.job} has not come so far yet.")

    def _hear(self, timeout: float) -> bool:
        heard = False
        while (message := _next(self._outcomes, 0 if heard else timeout)) is not None:
            outcome, heard = self._decoded(message, Outcome), True
            if outcome.origin and (answered := self._by_inbox.get(outcome.origin.inbox or "")):
                answered.answer = outcome
            # The end of a quick job can overtake the direct answer.
            for ticket in self._by_job.get(outcome.job or "", ()) if outcome.state in _SETTLED else ():
                ticket.settled = outcome
        return heard

    def _decoded(self, message: Message, record: type[R]) -> R:
        return self._framing.decode(message.topic() or "", message.value() or b"", record)

    def _newer_schema(self, fingerprint: str) -> Schema | None:
        schemas = self.api.call("GET", "/v1/contract", Index).schemas
        file = next((schema.file for schema in schemas if schema.fingerprint == fingerprint), None)
        return self.api.call("GET", f"/v1/contract/{file}", dict[str, Any]) if file else None

    @cached_property
    def _dropbox(self) -> Dropbox:
        return self._open.enter_context(closing(Dropbox(self._settings, self._patience)))

    @cached_property
    def _producer(self) -> Producer:
        patient = {
            "delivery.timeout.ms": max(1000, int(self._patience * 1000)),
            "error_cb": _refuse_if_barred,
        }
        return Producer(producer_config(self._kafka) | patient)

    @cached_property
    def _outcomes(self) -> Consumer:
        """From the topic's present end. It never joins its group, and stores no offset."""
        consumer = self._open.enter_context(self._consumer("answers"))
        places = self._partitions(consumer, self._topics.outcomes(self._settings.own_tenant))
        for place in places:
            place.offset = self._persist(consumer, partial(consumer.get_watermark_offsets, place, TIMEOUT))[1]
        consumer.assign(places)
        return consumer

    @contextmanager
    def _consumer(self, group: str) -> Iterator[Consumer]:
        named = {"group.id": f"{self._settings.group_prefix or ''}{group}", "error_cb": _refuse_if_barred}
        consumer = Consumer(client_config(self._kafka) | _READING | named)
        try:
            yield consumer
        finally:
            with suppress(Denied):  # a failed sign-in would be reported once more
                consumer.close()  # commits the offsets that were stored

    def _partitions(self, consumer: Consumer, topic: str) -> list[TopicPartition]:
        def listed() -> list[TopicPartition]:
            found = consumer.list_topics(topic, 2).topics[topic]
            if found.error:
                raise KafkaException(found.error)
            return [TopicPartition(topic, partition) for partition in found.partitions]

        return self._persist(consumer, listed)

    def _persist(self, consumer: Consumer, ask: Callable[[], T]) -> T:
        deadline = time.monotonic() + self._patience
        while True:
            try:
                return ask()
            except KafkaException as error:
                _refuse_if_barred(error.args[0])
                consumer.poll(_POLL)  # a failed sign-in is reported only here
                if time.monotonic() > deadline:
                    raise Outage(f"Kafka cannot be asked: {error.args[0].str()}") from None


def _next(consumer: Consumer, timeout: float) -> Message | None:
    message = consumer.poll(timeout)
    if message is not None and (error := message.error()):
        _refuse_if_barred(error)
        raise Outage(f"Kafka could not be read: {error.str()}")
    return message


def _refuse_if_barred(error: KafkaError) -> None:
    """Every other error that librdkafka reports in passing, it also retries."""
    cut_off = "Local:" in error.str()  # a broker that stops during a sign-in has turned nothing down
    if (advice := _NOT_ALLOWED.get(error.code())) and not cut_off:
        raise Denied(403, "forbidden", f"Kafka turned these credentials down ({error.name()}). {advice}")
