"""What a plain `read_committed` consumer is promised."""

import re
import sys
from contextlib import closing

import psycopg
import pytest
from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import AdminClient
from e2e.harness import Deployment, archived, eventually, typed, unique

from scanledger.log.admin import Admin, Spec, plane_topics
from scanledger.log.config import client_config
from scanledger.schemas import codec
from scanledger.schemas.messages import Outcome, Promotion
from scanledger.schemas.topics import Topics
from scanledger.services import SetupError

# The real publisher, killed at the first transaction that holds a promotion.
DOOMED = """
import os, signal, sys
from scanledger import cli
from scanledger.processors import publisher

moment = sys.argv.pop(1)

class Doomed(publisher.Producer):
    armed = False

    def produce(self, topic, *rest):
        self.armed |= ".promoted." in topic
        super().produce(topic, *rest)

    def commit_transaction(self, timeout):
        self.flush(timeout)
        if moment == "after" or not self.armed:
            super().commit_transaction(timeout)
        if self.armed:
            os.kill(os.getpid(), signal.SIGKILL)

publisher.Producer = Doomed
cli.main()
"""


@pytest.fixture(scope="module")
def own(services, tmp_path_factory):
    """A plane whose publisher is a process of its own."""
    with closing(Deployment(tmp_path_factory.mktemp("plane"), services)) as plane:
        plane.run("setup")
        plane.start("api")
        plane.start(
            "rest", "worker", "project", "dispatch", "index", "validate", "render", "promote", "dispose"
        )
        eventually(plane.ready)
        yield plane


@pytest.fixture
def publisher(own):
    def start(moment=None):
        doomed = {"command": [sys.executable, "-P", "-c", DOOMED, moment]} if moment else {}
        return own.start("publisher", "worker", "publish", **doomed)

    yield start
    own.kill("publisher")


def promotions(plane, tenant):
    return [codec.decode(m.value(), Promotion) for m in plane.records(plane.site.topics.promoted(tenant))]


def told(plane, tenant, job):
    """All on the topic, once the job is."""
    eventually(lambda: any(one.job == job for one in promotions(plane, tenant)))
    return promotions(plane, tenant)


def consumer(plane, topic, isolation):
    options = {"group.id": unique("test"), "isolation.level": isolation, "fetch.wait.max.ms": 10}
    found = Consumer(client_config(plane.site.kafka) | options)
    found.assign([TopicPartition(topic, p, 0) for p in found.list_topics(topic, 30).topics[topic].partitions])
    return closing(found)


def take(reader, count):
    return [codec.decode(reader.poll(60).value(), Promotion) for _ in range(count)]


def test_each_promotion_is_seen_once_and_in_order_through_kills_and_a_rebuild(own, publisher, tmp_path):
    tenant = own.add_tenant()
    client, topic = own.client(tenant), own.site.topics.promoted(tenant)
    with consumer(own, topic, "read_committed") as stalled, consumer(own, topic, "read_uncommitted") as dirty:
        doomed = publisher("before")
        second = archived(client, document="claim", revision=2)
        assert doomed.wait(120) == -9
        (aborted,) = take(dirty, 1)
        assert aborted.job == second.job and promotions(own, tenant) == []

        first = archived(client, document="claim", revision=1)
        assert publisher("after").wait(120) == -9

        publisher()
        client.call("POST", f"/v1/jobs/{first.job}/erasure", object, {"reason": "test"})
        eventually(lambda: any(one.kind == "erased" for one in promotions(own, tenant)))
        before = promotions(own, tenant)
        assert list(client.subscribe(tmp_path / "mark", idle=0)) == before

        own.kill("publisher")
        with psycopg.connect(own.site.postgres.url, autocommit=True) as database:
            eventually(lambda: dropped(database, own.site.database.schema))
        publisher()
        third = archived(client, typed("One", "Two"), "claim", 3)

        late = told(own, tenant, third.job)
        assert take(stalled, 4) == late == [*before, *client.subscribe(tmp_path / "mark", idle=0)]
    assert [(one.kind, one.revision, one.superseded_by, one.pages) for one in late] == [
        ("promoted", 2, None, 1),
        ("promoted", 1, 2, 1),
        ("erased", 1, 2, 1),
        ("promoted", 3, None, 2),
    ]
    assert late[0] == aborted and len({one.id for one in late}) == 4
    assert list(client.subscribe(tmp_path / "from-the-start", idle=0)) == late
    assert (late[3].source_sha256, late[3].output_sha256) == (third.source_sha256, third.output_sha256)
    assert own.http(tenant, "retrieve").get(late[3].path).content.startswith(b"%PDF")
    outcomes = [codec.decode(m.value(), Outcome) for m in own.records(own.site.topics.outcomes(tenant))]
    assert [one.state for one in outcomes if one.revision == 1] == ["accepted", "archived", "erased"]
    assert len({one.id for one in outcomes}) == len(outcomes) == 7


def dropped(database, schema):
    try:
        return database.execute(f'DROP SCHEMA "{schema}" CASCADE')
    except psycopg.errors.DeadlockDetected:
        return None


def test_a_lost_topic_is_reported_holds_up_nobody_else_and_is_filled_again(own, publisher):
    unlucky, other = own.add_tenant(), own.add_tenant()
    client, topic = own.client(unlucky), own.site.topics.promoted(unlucky)
    publisher()
    (first,) = told(own, unlucky, archived(client, document="claim").job)

    admin = AdminClient(client_config(own.site.kafka))
    admin.delete_topics([topic])[topic].result()
    meanwhile = archived(client, document="claim", revision=2)
    assert len(told(own, other, archived(own.client(other)).job)) == 1
    assert f"Records for {topic} are held back" in own.log("publisher")

    own.run("setup")
    refilled = told(own, unlucky, archived(client, document="claim", revision=3).job)
    assert [one.revision for one in refilled] == [1, 2, 3]
    assert (refilled[0], refilled[1].job) == (first, meanwhile.job)
    outcomes = own.records(own.site.topics.outcomes(unlucky))
    assert len({message.value() for message in outcomes}) == len(outcomes) <= 6


def test_a_stalled_subscriber_holds_up_neither_the_plane_nor_another_subscriber(own, publisher, tmp_path):
    tenant = own.add_tenant()
    client, topic = own.client(tenant), own.site.topics.promoted(tenant)
    publisher()
    first = archived(client, document="claim")
    with (
        consumer(own, topic, "read_committed") as on_kafka,
        closing(client.subscribe(tmp_path / "a")) as on_http,
    ):
        assert take(on_kafka, 1)[0].job == next(on_http).job == first.job
        second = archived(client, document="claim", revision=2)
        assert told(own, tenant, second.job) == list(client.subscribe(tmp_path / "b", idle=0))
        assert take(on_kafka, 1)[0].job == next(on_http).job == second.job


def test_a_lost_position_doubles_nothing_and_the_fix_that_is_named_works(own, publisher):
    tenant, admin = own.add_tenant(), Admin(own.site.kafka)
    publisher()
    before = told(own, tenant, archived(own.client(tenant)).job)
    own.kill("publisher")
    admin.delete([own.site.topics.published])
    admin.create(plane_topics(own.site.topics, 3, 1))
    publisher()
    named = eventually(
        lambda: re.search(r"lost the publisher's position.*same ids: ([\w., -]+)", own.log("publisher"))
    )
    assert promotions(own, tenant) == before

    own.kill("publisher")
    admin.delete(named[1].split(", "))
    own.run("setup")
    publisher()
    assert told(own, tenant, before[0].job) == before


def test_a_position_that_could_age_out_is_refused(services):
    admin, topics = Admin(services.kafka), Topics(unique("r"))
    admin.create([Spec(topics.published, 1, {"cleanup.policy": "compact,delete"})])
    with pytest.raises(SetupError, match="Set it to compact"):
        admin.check([spec for spec in plane_topics(topics, 1, 1) if spec.name == topics.published])
