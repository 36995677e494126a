import io
import json
from datetime import UTC, datetime

import fastavro
import msgspec
import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import SerializationContext
from e2e.clients import FakeRegistry, serving

from scanledger.log.framing import Framing
from scanledger.schemas import codec
from scanledger.schemas.messages import Promotion, PromotionKind, Submission, Waiver
from scanledger.schemas.results import Finding, GateSummary, Rendering
from scanledger.services import Outage, SchemaRegistry, SetupError

NOW = datetime(2026, 1, 2, 3, 4, 5, 6, UTC)
SUBMISSION = Submission("inbox", "doc", 1, "eu", "default", "keep", "0" * 64, True, NOW)
PROMOTION = Promotion(
    *("id", PromotionKind.PROMOTED, NOW, "acme", "doc", 1, "job", "eu", "in", "out", 3, "p@1", "k@1", "v"),
    *(Rendering("e", "pdf"), GateSummary("g", (Finding("blank", (1, 2)),)), "/path", {"period": "2026"}),
    Waiver(("blank",), "someone", "seen", NOW),
)
FIELDS = msgspec.structs.asdict(SUBMISSION)
TODAY = codec.versions(Submission)[-1]
OLDER = TODAY | {"fields": [field for field in TODAY["fields"] if field["name"] != "bulk"]}
NEWER = TODAY | {"fields": [{"name": "more", "type": "string", "default": "x"}, *TODAY["fields"]]}
CONTEXT = SerializationContext("topic", "value")
BY_TOPIC = {"subject.name.strategy.type": "TOPIC"}


@pytest.fixture
def registry():
    fake = FakeRegistry()
    with serving(fake) as fake.url:
        fake.client, fake.framing = SchemaRegistryClient({"url": fake.url}), Framing(SchemaRegistry(fake.url))
        yield fake


def test_confluents_deserializer_reads_what_is_written_under_a_registry(registry):
    data = registry.framing.encode("topic", PROMOTION)
    assert data[:5] == b"\0\0\0\0\1" and registry.subjects == {"topic-value"}
    assert (
        msgspec.convert(AvroDeserializer(registry.client, conf=BY_TOPIC)(data, CONTEXT), Promotion)
        == PROMOTION
    )


@pytest.mark.parametrize("schema", [OLDER, TODAY, NEWER])
def test_a_publisher_may_have_an_older_or_a_newer_schema(registry, schema):
    data = AvroSerializer(registry.client, json.dumps(schema), conf=BY_TOPIC)(FIELDS, CONTEXT)
    assert registry.framing.decode("topic", data, Submission) == SUBMISSION


def test_records_from_before_the_registry_was_set_are_still_read(registry):
    data = Framing(None).encode("topic", PROMOTION)
    assert data == codec.encode(PROMOTION) and registry.framing.decode("topic", data, Promotion) == PROMOTION


def test_bad_bytes_are_undecodable_with_or_without_a_registry(registry):
    framed, single = registry.framing.encode("topic", SUBMISSION), codec.encode(SUBMISSION)
    other = registry.framing.encode("other", PROMOTION)
    for data in (
        b"",
        b"{}",
        framed[:20],
        single[:20],
        b"\0\0\0\0\x09" + framed[5:],
        other,
        b"\xc3\1" + framed,
    ):
        for reader in (registry.framing, Framing(None)):
            with pytest.raises(codec.Undecodable):
                reader.decode("topic", data, Submission)


@pytest.mark.parametrize("status", [401, 500])
def test_a_registry_that_fails_condemns_no_record(registry, status):
    data = registry.framing.encode("topic", SUBMISSION)
    registry.statuses["ids"] = status
    with pytest.raises(Outage):
        Framing(SchemaRegistry(registry.url)).decode("topic", data, Submission)


@pytest.mark.parametrize("status", [400, 404, 422])
def test_a_schema_id_that_the_registry_turns_down_holds_up_no_topic(registry, status):
    registry.statuses["ids"] = status
    with pytest.raises(codec.Undecodable):
        registry.framing.decode("topic", b"\0\xff\xff\xff\xff\0", Submission)


def test_a_registry_that_does_not_answer_is_an_outage_and_one_that_refuses_is_not(registry):
    with serving(lambda *_: None) as url, pytest.raises(Outage):
        Framing(SchemaRegistry(url)).encode("topic", PROMOTION)
    registry.statuses["topic-value"] = 409
    with pytest.raises(SetupError, match="topic-value"):
        registry.framing.prepare("topic", Promotion)


def test_a_reader_asks_for_a_schema_that_is_newer_than_itself():
    fastavro.schemaless_writer(body := io.BytesIO(), NEWER, FIELDS)
    header = codec.header_of(NEWER)
    reader = Framing(None, {header[2:].hex(): NEWER}.get)
    assert reader.decode("topic", header + body.getvalue(), Submission) == SUBMISSION
