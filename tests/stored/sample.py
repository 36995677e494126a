"""A sample of all that a release stores: its files, and how they get out of a plane and into one."""

import io
import json
import lzma
from dataclasses import dataclass
from pathlib import Path

import fastavro
from confluent_kafka import Producer

from scanledger.ledger.store import Store
from scanledger.log.admin import Admin, plane_topics, tenant_topics
from scanledger.log.config import producer_config

TENANTS = ("default", "acme")
HOME_FILES = ("master.key", "audit.key", "audit.pub", "audit.sealed", "operator.token", "metrics.token")
_BUCKETS = ("documents", "keys", "inbox")
_FIELDS = {
    "topics": {"topic": "string", "partition": "int", "key": ["null", "bytes"], "value": "bytes"},
    "buckets": {"bucket": "string", "key": "string", "value": "bytes"},
    "verdicts": {"partition": "int", "number": "long", "verdict": "string", "record": "bytes"},
}
_FIELDS["races"] = _FIELDS["verdicts"]


@dataclass(frozen=True)
class Sample:
    path: Path

    def __str__(self):
        return self.region

    @property
    def region(self):
        return self.path.name

    def json(self, name):
        return json.loads((self.path / f"{name}.json").read_bytes())

    def write_json(self, name, value):
        (self.path / f"{name}.json").write_text(json.dumps(value, indent=1) + "\n")

    def answers(self):
        return json.loads(lzma.decompress((self.path / "answers.json.xz").read_bytes()))

    def write_answers(self, answers):
        (self.path / "answers.json.xz").write_bytes(lzma.compress(json.dumps(answers, indent=1).encode()))

    def rows(self, name):
        with (self.path / f"{name}.avro").open("rb") as file:
            return list(fastavro.reader(file))

    def write_rows(self, name, rows):
        fields = [{"name": field, "type": kind} for field, kind in _FIELDS[name].items()]
        with (self.path / f"{name}.avro").open("wb") as file:
            schema = {"type": "record", "name": name, "fields": fields}
            fastavro.writer(file, schema, rows, "xz", sync_interval=1 << 24)

    def records(self, topic):
        """By the topic's name within its region."""
        return [row["value"] for row in self.rows("topics") if row["topic"] == topic]

    def copy_from(self, plane):
        site, store = plane.site, Store(plane.site.s3)
        topics = (spec.name for spec in _topics(site) if spec.name != site.topics.clock)
        messages = (message for topic in topics for message in plane.records(topic))
        self.write_rows("topics", (_row_of(site, message) for message in messages))
        objects = (
            {"bucket": name, "key": stored.key, "value": store.get(getattr(site.buckets, name), stored.key)}
            for name in _BUCKETS
            for stored in store.listing(getattr(site.buckets, name))
        )
        self.write_rows("buckets", objects)

    def copy_into(self, plane):
        """As the release left its services, but for PostgreSQL, which holds nothing of its own."""
        for name in HOME_FILES:
            (plane.folder / name).write_bytes((self.path / "home" / name).read_bytes())
        use_settings(plane, (self.path / "home" / "scanledger.toml").read_text())
        site, store = plane.site, Store(plane.site.s3)
        Admin(site.kafka).create(_topics(site))
        _produce(site, self.rows("topics"))
        for name in _BUCKETS:
            store.make_bucket(getattr(site.buckets, name))
        for row in self.rows("buckets"):
            store.put(getattr(site.buckets, row["bucket"]), row["key"], io.BytesIO(row["value"]))


SAMPLES = [Sample(path) for path in sorted(Path(__file__).parent.glob("sample-*"))]


def _topics(site):
    own = (spec for tenant in TENANTS for spec in tenant_topics(site.topics, tenant))
    return [*plane_topics(site.topics, site.partitions, 2), *own]


def _produce(site, rows):
    """What the publisher wrote goes in a transaction, as it did then. The rest keep their offsets."""
    plain = Producer(producer_config(site.kafka))
    publisher = Producer(producer_config(site.kafka) | {"transactional.id": site.topics.named("publisher")})
    publisher.init_transactions(60)
    publisher.begin_transaction()
    for row in rows:
        producer = publisher if row["topic"].startswith(("promoted", "outcomes", "published")) else plain
        producer.produce(site.topics.named(row["topic"]), row["value"], row["key"], row["partition"])
    publisher.commit_transaction(60)
    assert plain.flush(60) == 0


def _row_of(site, message):
    topic = message.topic().removeprefix(site.topics.named(""))
    return {"topic": topic, "partition": message.partition(), "key": message.key(), "value": message.value()}


def use_settings(plane, text):
    """Puts a user's settings in front of the tables that say where this run's services are."""
    file = plane.folder / "scanledger.toml"
    ours = file.read_text()
    file.write_text(text + ours[ours.index("[kafka]") :])


def as_far_as(stored, found):
    """`found`, without the fields that were added since `stored` was."""
    if isinstance(stored, dict) and isinstance(found, dict):
        return {key: as_far_as(value, found[key]) for key, value in stored.items() if key in found}
    if isinstance(stored, list) and isinstance(found, list | tuple) and len(stored) == len(found):
        return list(map(as_far_as, stored, found))
    return found
