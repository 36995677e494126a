"""Submissions over Kafka, written as a publisher without the client would write them."""

import hashlib
import io
from contextlib import closing
from datetime import timedelta

import msgspec
import pytest
from confluent_kafka import Consumer, Producer, TopicPartition
from e2e.harness import eventually, fetched, typed, unique

from scanledger.log.config import client_config, producer_config
from scanledger.producers.inbox import expire_inbox
from scanledger.schemas import codec
from scanledger.schemas.control import ControlEvent, InboxSwept
from scanledger.schemas.identity import Identity
from scanledger.schemas.messages import Outcome, Submission
from scanledger.schemas.views import Health


class Publisher:
    def __init__(self, plane, tenant):
        self.plane, self.tenant, self.site = plane, tenant, plane.site
        self.s3, self.producer = plane.s3(), Producer(producer_config(self.site.kafka))

    def put(self, inbox, name, content):
        self.s3.put_object(
            self.site.buckets.inbox, f"{self.tenant}/{inbox}/{name}", io.BytesIO(content), len(content)
        )

    def prepare(self, source=None, metadata=None, **changes):
        source, inbox = typed() if source is None else source, unique("in")
        self.put(inbox, "source", source)
        if metadata:
            self.put(inbox, "metadata", metadata)
        digest = hashlib.sha256(source).hexdigest()
        submission = Submission(
            inbox, unique("doc"), 1, self.plane.region, "default", "keep", digest, bool(metadata)
        )
        return msgspec.structs.replace(submission, **changes)

    def send(self, submission, key=None):
        job = Identity(self.tenant, *msgspec.structs.astuple(submission)[1:7]).job
        self.producer.produce(self.site.topics.submissions(self.tenant), codec.encode(submission), key or job)
        assert self.producer.flush(30) == 0
        return job

    def answers(self, count):
        """All the direct answers so far, once there are that many."""

        def direct(messages):
            outcomes = (codec.decode(message.value(), Outcome) for message in messages)
            return [outcome for outcome in outcomes if outcome.origin]

        topic, heard = self.site.topics.outcomes(self.tenant), []
        with closing(Consumer(client_config(self.site.kafka) | {"group.id": unique("test")})) as consumer:
            partitions = consumer.list_topics(topic, 30).topics[topic].partitions
            consumer.assign([TopicPartition(topic, partition, 0) for partition in partitions])
            eventually(lambda: heard.extend(consumer.consume(100, 0.05)) or len(direct(heard)) >= count)
        return direct(self.plane.records(topic))

    def inbox(self):
        listed = self.s3.list_objects(self.site.buckets.inbox, f"{self.tenant}/", recursive=True)
        return [found.object_name for found in listed]


@pytest.fixture
def publisher(plane, tenant):
    return Publisher(plane, tenant)


def test_a_submission_is_archived_answered_and_cleared_and_a_repeat_is_a_look_up(publisher, client):
    source = typed()
    submission = publisher.prepare(source, b'{"order": 7}')
    job = publisher.send(submission)
    (answer,) = publisher.answers(1)
    assert (answer.job, answer.state, answer.origin.inbox) == (job, "accepted", submission.inbox)
    assert client.wait(job).state == "archived" and fetched(client, job, "metadata") == b'{"order":7}'
    eventually(
        lambda: (
            [copy.disposition for copy in client.ledger(job).copies if copy.kind == "inbox"] == ["deleted"]
        )
    )
    publisher.send(submission)
    publisher.send(publisher.prepare(source, b'{"order": 7}', document=submission.document))
    assert [(one.job, one.state) for one in publisher.answers(3)[1:]] == [(job, "archived")] * 2
    eventually(lambda: publisher.inbox() == [])
    assert sum(record.event == "Accepted" for record in client.history(job).records) == 1


def test_every_bad_submission_gets_one_answer_that_names_the_cause(plane, publisher, client):
    client.submit(typed(), "taken")
    neighbour = Publisher(plane, plane.add_tenant())
    theirs = neighbour.prepare()
    bad = {
        "missing-object": theirs,
        "digest-mismatch": publisher.prepare(source_sha256="0" * 64),
        "not-a-document": publisher.prepare(b"hello"),
        "invalid-metadata": publisher.prepare(metadata=b"[1]"),
        "unknown-profile": publisher.prepare(profile="nope"),
        "region-not-permitted": publisher.prepare(region="elsewhere"),
        "conflict": publisher.prepare(document="taken"),
    }
    for submission in bad.values():
        publisher.send(submission)
    publisher.send(publisher.prepare(), key="not the job id")
    publisher.send(msgspec.structs.replace(theirs, inbox=f"../{neighbour.tenant}/{theirs.inbox}"))
    topic = plane.site.topics.submissions(publisher.tenant)
    plane.produce(topic, b"not Avro", partition=0)
    answers = publisher.answers(10)
    assert sorted(answer.reason for answer in answers) == sorted(
        [*bad, "wrong-key", "malformed", "malformed"]
    )
    assert {answer.state for answer in answers} == {"refused"} and all(answer.message for answer in answers)
    assert plane.operator().call("GET", "/v1/health", Health).skipped[f"{topic}/0"] == 1
    eventually(lambda: publisher.inbox() == [])
    assert len(neighbour.inbox()) == 1


def test_a_paused_tenants_submissions_wait_in_the_topic_and_their_objects_never_expire(
    plane, publisher, client
):
    pause = f"/v1/tenants/{publisher.tenant}/pause"
    plane.operator().call("PUT", pause, dict)
    waiting, _abandoned = publisher.prepare(), publisher.prepare()
    job = publisher.send(waiting)

    plane.inside(lambda inside: expire_inbox(inside, publisher.tenant, timedelta(seconds=-5), "test"))
    logged = [codec.decode(m.value(), ControlEvent).fact for m in plane.records(plane.site.topics.control)]
    assert InboxSwept(publisher.tenant, 1) in logged
    assert publisher.inbox() == [f"{publisher.tenant}/{waiting.inbox}/source"]
    plane.operator().call("DELETE", pause, dict)
    assert [(answer.job, answer.state) for answer in publisher.answers(1)] == [(job, "accepted")]


def test_kill_9_of_the_admit_agent_loses_no_submission_and_answers_none_twice(deploy):
    plane = deploy()
    plane.run("setup")
    plane.start("core", "worker", "project", "publish")
    publisher = Publisher(plane, "default")
    jobs = [publisher.send(publisher.prepare()) for _ in range(30)]
    plane.start("admit", "worker", "admit")
    eventually(lambda: len(plane.objects()) > 6)
    plane.kill("admit")
    plane.start("admit", "worker", "admit")
    assert sorted((answer.job, answer.state) for answer in publisher.answers(30)) == sorted(
        (job, "accepted") for job in jobs
    )
