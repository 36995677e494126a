"""What is still waiting on the tenants' submissions topics."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import cached_property

from confluent_kafka import Consumer, Message, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]

from scanledger.log.config import TIMEOUT, client_config
from scanledger.log.reader import Place, Reader, kafka_outages
from scanledger.schemas.topics import Topics
from scanledger.services import Kafka, Outage

Span = tuple[int, int]


class Lags:
    def __init__(self, kafka: Kafka, topics: Topics) -> None:
        self._kafka, self._topics = kafka, topics
        self._drained: dict[Place, int] = {}

    @cached_property
    def _admin(self) -> AdminClient:
        return AdminClient(client_config(self._kafka))

    def waiting(self, tenants: Iterable[str]) -> dict[str, int]:
        """How many submissions each tenant has that are not yet answered. Tenants with none are left out."""
        return {
            tenant: sum(end - start for start, end in spans.values())
            for tenant, spans in self._spans(tenants).items()
        }

    def records(self, tenant: str) -> Iterator[Message]:
        """Those submissions."""
        spans = self._spans([tenant]).get(tenant, {})
        with closing(Reader(self._kafka)) as reader:
            reader.start_at({place: start for place, (start, _) in spans.items()})
            while any(reader.position(place) < end for place, (_, end) in spans.items()):
                batch = reader.read(1000, TIMEOUT)
                if not batch and any(reader.position(place) < end for place, (_, end) in spans.items()):
                    raise Outage("Kafka stopped sending a submissions topic.")
                yield from batch

    def _spans(self, tenants: Iterable[str]) -> dict[str, dict[Place, Span]]:
        owners = {self._topics.submissions(tenant): tenant for tenant in tenants}
        found: dict[str, dict[Place, Span]] = {}
        with kafka_outages():
            ends = self._ends(owners)
            for topic in {place.topic for place, end in ends.items() if end != self._drained.get(place, 0)}:
                places = [place for place in ends if place.topic == topic]
                for place, start in self._committed(owners[topic], places).items():
                    if start < ends[place]:
                        found.setdefault(owners[topic], {})[place] = (start, ends[place])
                    else:
                        self._drained[place] = ends[place]
        return found

    def _ends(self, topics: Iterable[str]) -> dict[Place, int]:
        known = self._admin.list_topics(timeout=TIMEOUT).topics
        wanted = {
            TopicPartition(t, p): OffsetSpec.latest()  # type: ignore[no-untyped-call]
            for t in topics
            if t in known
            for p in known[t].partitions
        }
        answers = self._admin.list_offsets(wanted, request_timeout=TIMEOUT) if wanted else {}
        return {Place(at.topic, at.partition): answer.result().offset for at, answer in answers.items()}

    def _committed(self, tenant: str, places: list[Place]) -> dict[Place, int]:
        """The admin client's call for this aborts the whole process if the coordinator drops meanwhile."""
        group = {"group.id": self._topics.admit_group(tenant), "enable.auto.commit": False}  # never joined
        with closing(Consumer(client_config(self._kafka) | group)) as consumer:
            found = consumer.committed([TopicPartition(*place) for place in places], TIMEOUT)
        return {Place(at.topic, at.partition): max(0, at.offset) for at in found}
