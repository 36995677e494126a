"""What a principal can do on Kafka and S3 themselves."""

import dataclasses
import io
import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import httpx
import msgspec
import psycopg
import pytest
from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition
from e2e.harness import eventually, unique
from minio import Minio, S3Error
from minio.commonconfig import CopySource
from msgspec.structs import replace
from stack.seaweed import seaweed

from scanledger.client_settings import ClientSettings, Issued
from scanledger.ledger import access, credentials
from scanledger.log.admin import Admin
from scanledger.log.config import client_config, producer_config
from scanledger.schemas.control import Granted
from scanledger.services import Outage
from scanledger.stack.home import free_port

DENIED = KafkaError.TOPIC_AUTHORIZATION_FAILED
# Or the client waits for a denied topic to appear.
IMPATIENT = {"topic.metadata.propagation.max.ms": 0, "log_level": 0}


def issue(plane, tenant, *scopes, name=None):
    body = {"tenant": tenant, "scopes": scopes, "credentials": "all"}
    return plane.operator().call("POST", f"/v1/principals/{name or unique('p')}", Issued, body=body)


def revoke(plane, name):
    plane.operator().call("DELETE", f"/v1/principals/{name}", type(None))


def producer(kafka):
    return Producer(client_config(kafka) | IMPATIENT)


def write(through, topic):
    """The broker's error code, or None once it has the record."""
    answers = []
    try:
        through.produce(topic, b"x", partition=0, on_delivery=lambda error, _: answers.append(error))
    except KafkaException as refused:  # the broker's answer about the topic came first
        return refused.args[0].code()
    through.flush(30)
    return answers[0] and answers[0].code()


def read(issued, topic, group=None):
    """The broker's error code, or None once a member of the group has been let in to read."""
    options = {"group.id": group or issued.group_prefix + unique("g"), "enable.partition.eof": True}
    options |= {"auto.offset.reset": "earliest", "fetch.wait.max.ms": 10}
    with closing(Consumer(client_config(issued.kafka) | options | IMPATIENT)) as consumer:
        consumer.subscribe([topic])
        error = consumer.poll(30).error()
    return None if not error or error.code() == KafkaError._PARTITION_EOF else error.code()


def store(s3):
    return Minio(s3.endpoint, s3.access_key, s3.secret_key, secure=s3.tls, region=s3.region)


def put(s3, bucket, key):
    store(s3).put_object(bucket, key, io.BytesIO(b"x"), 1)


def signs_in(kafka):
    errors = []
    client = Producer(client_config(kafka) | IMPATIENT | {"error_cb": errors.append})

    def answered():
        with suppress(KafkaException):
            return client.list_topics(timeout=0.1)
        client.poll(0)
        return any(error.code() == KafkaError._AUTHENTICATION for error in errors)

    return eventually(answered) is not True


@pytest.fixture(scope="module")
def issued(plane):
    return issue(plane, plane.add_tenant(), "submit", "observe", "retrieve")


@pytest.fixture(scope="module")
def neighbour(plane, issued):
    """Its name begins with the other's, which a rule on a prefix would confuse."""
    plane.operator().call("PUT", f"/v1/tenants/{issued.tenant}-2", dict, body={})
    return f"{issued.tenant}-2"


def test_of_all_the_planes_topics_a_tenant_writes_only_its_own_submissions(plane, issued, neighbour):
    topics, through = plane.site.topics, producer(issued.kafka)
    names = [name for name in Admin(plane.site.kafka).partitions() if name.startswith(topics.named(""))]
    answers = {name: write(through, name) for name in names if name.count(".") == 2 or issued.tenant in name}
    assert answers.pop(topics.submissions(issued.tenant)) is None
    assert {topics.events, topics.control, topics.submissions(neighbour)} <= answers.keys()
    assert set(answers.values()) == {DENIED}


def test_an_idempotent_producer_needs_nothing_more(plane, issued):
    assert (
        write(Producer(producer_config(issued.kafka)), plane.site.topics.submissions(issued.tenant)) is None
    )


def test_a_tenant_reads_only_its_own_results_in_its_own_groups(plane, issued, neighbour):
    topics = plane.site.topics
    own = [topics.outcomes(issued.tenant), topics.promoted(issued.tenant)]
    others = [topics.outcomes(neighbour), topics.promoted(neighbour), topics.events, topics.control]
    groups = [topics.admit_group(issued.tenant), issued.group_prefix.replace("/", "-2/")]
    expected = (
        {(topic, None): None for topic in own}
        | {(topic, None): DENIED for topic in others}
        | {(own[1], group): KafkaError.GROUP_AUTHORIZATION_FAILED for group in groups}
    )
    with ThreadPoolExecutor(len(expected)) as pool:
        assert dict(pool.map(lambda place: (place, read(issued, *place)), expected)) == expected


def test_writing_submissions_does_not_allow_reading_them(plane, issued):
    options = {"group.id": issued.group_prefix, "enable.partition.eof": True}
    with closing(Consumer(client_config(issued.kafka) | options | IMPATIENT)) as consumer:
        consumer.assign([TopicPartition(plane.site.topics.submissions(issued.tenant), 0, 0)])
        assert consumer.poll(30).error().code() == DENIED


def test_the_rules_follow_the_scopes(plane, issued):
    topics, reader = plane.site.topics, issue(plane, issued.tenant, "retrieve")
    assert reader.s3 is None
    assert write(producer(reader.kafka), topics.submissions(issued.tenant)) == DENIED
    assert read(reader, topics.outcomes(issued.tenant)) == DENIED
    assert issue(plane, issued.tenant, "hold", "admin").kafka is None


def test_a_tenant_can_only_put_and_only_in_its_own_inbox(plane, issued, neighbour):
    s3, inbox, own, others = store(issued.s3), issued.inbox_bucket, f"{issued.tenant}/a", f"{neighbour}/a"
    put(issued.s3, inbox, own)
    s3.put_object(inbox, own, io.BytesIO(bytes(6 << 20)), 6 << 20, part_size=5 << 20)
    put(plane.site.s3, inbox, others)
    for forbidden in (
        lambda: put(issued.s3, inbox, others),
        lambda: put(issued.s3, plane.site.buckets.documents, own),
        lambda: put(issued.s3, plane.site.buckets.keys, own),
        lambda: s3.get_object(inbox, own),
        lambda: s3.get_object(inbox, others),
        lambda: s3.copy_object(inbox, own, CopySource(inbox, others)),
        lambda: s3.remove_object(inbox, others),
        lambda: list(s3.list_objects(inbox)),
    ):
        with pytest.raises(S3Error, match="AccessDenied"):
            forbidden()
    for key in (own, others):
        plane.s3().remove_object(inbox, key)


def test_revoking_ends_an_open_connection_for_good(plane, issued):
    name = unique("svc:a@b")
    first = issue(plane, issued.tenant, "submit", name=name)
    topic, held_open = plane.site.topics.submissions(issued.tenant), producer(first.kafka)
    assert write(held_open, topic) is None
    assert signs_in(first.kafka)
    revoke(plane, name)
    second = issue(plane, issued.tenant, "submit", name=name)
    assert write(held_open, topic) == DENIED
    assert not signs_in(first.kafka)
    with pytest.raises(S3Error, match="InvalidAccessKeyId"):
        put(first.s3, first.inbox_bucket, f"{issued.tenant}/a")
    assert second.group_prefix == first.group_prefix


def test_a_revocation_that_broke_off_has_ended_the_token_and_is_finished_by_the_next(plane, issued):
    half = issue(plane, issued.tenant, "submit")

    async def revoke_with_the_store_down(inner):
        site = replace(inner.site, s3=replace(inner.site.s3, endpoint=f"127.0.0.1:{free_port()}"))
        by = (await inner.reads.control()).grant_of("operator")
        await access.revoke(dataclasses.replace(inner, site=site), half.principal, by)

    with pytest.raises(Outage, match="token is revoked"):
        plane.inside(revoke_with_the_store_down)
    bearer = {"Authorization": f"Bearer {half.token}"}
    eventually(
        lambda: httpx.get(f"{plane.url}/v1/jobs", headers=bearer, trust_env=False).status_code == 401, 10
    )
    assert plane.http(plane.add_tenant()).delete(f"/v1/principals/{half.principal}").status_code == 404
    assert not signs_in(half.kafka)
    revoke(plane, half.principal)
    with pytest.raises(S3Error, match="InvalidAccessKeyId"):
        put(half.s3, half.inbox_bucket, f"{issued.tenant}/a")


def test_no_secret_reaches_the_log_the_database_or_the_logs(plane, issued):
    kept = [record.value() for record in plane.records(plane.site.topics.control)]
    kept += [plane.log(part).encode() for part in plane.processes]
    with psycopg.connect(plane.site.postgres.url) as database:
        listing = "SELECT schemaname || '.' || tablename FROM pg_tables WHERE schemaname = %s"
        for (table,) in database.execute(listing, [plane.site.database.schema]).fetchall():
            with database.cursor().copy(f"COPY {table} TO STDOUT (FORMAT binary)") as rows:
                kept.append(b"".join(rows))
    assert sum(issued.principal.encode() in place for place in kept) >= 2
    for secret in (issued.token, issued.kafka.password, issued.s3.access_key, issued.s3.secret_key):
        assert not any(secret.encode() in place for place in kept)


def test_the_command_prints_a_clients_settings_and_lists_who_can_do_what(plane, issued):
    name, tenant = unique("p"), ("--tenant", issued.tenant)
    printed = plane.run("principal", "issue", name, "--scopes", "submit,observe", *tenant, "--json").stdout
    assert json.loads(printed).keys() == {
        *ClientSettings.__struct_fields__,
        "principal",
        "scopes",
        "profiles",
    }
    assert plane.site.kafka.password not in printed
    assert plane.site.s3.access_key not in printed
    assert plane.site.s3.secret_key not in printed
    settings = msgspec.json.decode(printed, type=ClientSettings)
    assert (settings.url, settings.region, signs_in(settings.kafka)) == (plane.url, plane.region, True)
    limited = plane.run(
        "principal", "issue", f"{name}-2", "--scopes", "submit", "--profiles", "plain", *tenant
    )
    assert not re.search("kafka|s3", re.sub("sl_.*", "", limited.stdout))
    assert "cannot be limited by profile" in limited.stderr
    listed = plane.run("principal", "list").stdout
    assert re.search(rf"{name} +{issued.tenant} +\(all\) +http kafka s3 +observe submit\n", listed)
    assert re.search(rf"{name}-2 +{issued.tenant} +plain +http +submit\n", listed)
    plane.run("principal", "revoke", name)
    assert not signs_in(settings.kafka)


def test_where_users_cannot_be_managed_the_operator_is_told_what_to_attach(plane, issued, tmp_path):
    grant = Granted("app", issued.tenant, ("submit",), "0" * 64, direct=("kafka", "s3"))
    with seaweed(tmp_path) as other_store:
        for s3 in (other_store, issued.s3):
            site = replace(plane.site, kafka=issued.kafka, s3=s3)
            made = credentials.make(site, grant)
            assert (made.kafka, made.s3) == (None, None)
            assert f"--operation Write --topic {site.topics.submissions(issued.tenant)} " in made.by_hand[0]
            assert f"arn:aws:s3:::{issued.inbox_bucket}/{issued.tenant}/*" in made.by_hand[1]
            assert len(credentials.withdraw(site, grant)) == 2
        assert store(other_store).list_buckets() == []
