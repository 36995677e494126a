"""What a running stack offers, and to whom."""

import ipaddress
import os
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from io import BytesIO

import psutil
import psycopg
import pytest
from confluent_kafka import KafkaError, KafkaException, Producer
from confluent_kafka import admin as kafka_admin
from minio.error import S3Error
from msgspec.structs import astuple, replace
from stack.tools import (
    TOY_PLAN,
    assert_keeps_versions,
    create_topic,
    eventually,
    family,
    kafka_settings,
    query,
    read_all,
    send,
    store,
)

from scanledger import stack
from scanledger.stack.home import Home


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("stack") / ("long " * 30) / "Zoë's scans, 100% (a=b:c)"
    with ThreadPoolExecutor() as pool:
        starts = [pool.submit(stack.start, home, **TOY_PLAN) for _ in range(2)]
    try:
        assert starts[0].result() == starts[1].result()
        yield home
    finally:
        stack.stop(home)


@pytest.fixture
def services(home):
    return stack.services(home)


def test_a_home_never_started_has_nothing_and_is_not_created(tmp_path):
    home = tmp_path / "home"
    stack.stop(home)
    assert (stack.running(home), stack.services(home), stack.pids(home)) == (False, None, {})
    assert not home.exists()


def test_two_starts_at_once_run_one_stack(home):
    assert (home / "logs/supervisor.log").read_text().count("ready") == 1
    assert stack.pids(home).keys() == {"supervisor", "kafka", "postgres", "s3", "api", "worker"}


def test_the_parts_share_a_session_so_that_a_low_priority_counts_against_the_others(home):
    pids = stack.pids(home)
    assert {os.getsid(pid) for pid in pids.values()} == {pids["supervisor"]}


def test_starting_a_running_home_by_a_relative_path_changes_nothing(home, services, monkeypatch):
    before = stack.pids(home)
    monkeypatch.chdir(home.parent)
    assert stack.start(home.relative_to(home.parent)) == services
    assert stack.pids(home) == before


def test_only_the_homes_own_loopback_ports_are_open(home):
    open_ports = set()
    for process in family(home):
        with suppress(psutil.NoSuchProcess):
            for connection in process.net_connections("all"):
                assert ipaddress.ip_address(connection.laddr.ip).is_loopback if connection.laddr else True
                if connection.status == psutil.CONN_LISTEN:
                    open_ports.add(connection.laddr.port)
    assert open_ports == set(astuple(Home(home).access().ports))


def test_everything_in_a_home_is_private(home):
    shared = []
    for path in [home, *home.rglob("*")]:
        with suppress(FileNotFoundError):
            if stat.S_IMODE(path.stat().st_mode) & 0o077:
                shared.append(path)
    assert shared == []


def test_no_password_is_on_a_command_line_or_in_a_log(home):
    seen = "".join(log.read_text() for log in (home / "logs").iterdir())
    for process in family(home):
        with suppress(psutil.NoSuchProcess):
            seen += " ".join(process.cmdline())
    assert "kafka.Kafka" in seen
    assert not [secret for secret in astuple(Home(home).access().passwords) if secret in seen]
    assert "storedKey" not in seen


def test_every_service_refuses_a_wrong_password(services):
    errors = []
    wrong = kafka_settings(replace(services.kafka, password="wrong"))
    producer = Producer(wrong | {"error_cb": lambda error: errors.append(error.code())})
    eventually(lambda: producer.poll(0.1) is not None and KafkaError._AUTHENTICATION in errors)
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect(services.postgres.url, password="wrong")
    with pytest.raises(S3Error, match="SignatureDoesNotMatch"):
        store(replace(services.s3, secret_key="wrong")).list_buckets()


def test_a_new_kafka_user_can_do_only_what_is_granted(services):
    k = kafka_admin
    admin, tenant = k.AdminClient(kafka_settings(services.kafka)), replace(services.kafka, username="tenant")
    scram = k.ScramCredentialInfo(k.ScramMechanism.SCRAM_SHA_256, 4096)
    user = k.UserScramCredentialUpsertion("tenant", scram, tenant.password.encode())
    admin.alter_user_scram_credentials([user])["tenant"].result(30)
    topic = k.ResourceType.TOPIC, "granted", k.ResourcePatternType.LITERAL
    grant = k.AclBinding(*topic, "User:tenant", "*", k.AclOperation.WRITE, k.AclPermissionType.ALLOW)
    admin.create_acls([grant])[grant].result(30)
    create_topic(services.kafka, "granted")
    create_topic(services.kafka, "not-granted")
    assert send(tenant, "granted", b"x") is None
    assert send(tenant, "not-granted", b"x").code() == KafkaError.TOPIC_AUTHORIZATION_FAILED
    with pytest.raises(KafkaException, match="AUTHORIZATION_FAILED"):
        create_topic(tenant, "mine")


def test_only_committed_transactions_are_read_from_a_compacted_topic(services):
    create_topic(services.kafka, "compacted", **{"cleanup.policy": "compact"})
    producer = Producer(kafka_settings(services.kafka) | {"transactional.id": "writer"})
    producer.init_transactions(60)
    for value, finish in (
        (b"aborted", producer.abort_transaction),
        (b"committed", producer.commit_transaction),
    ):
        producer.begin_transaction()
        producer.produce("compacted", value, key=value)
        producer.flush(30)
        finish(30)
    assert eventually(lambda: read_all(services.kafka, "compacted")) == [b"committed"]


def test_the_products_role_makes_databases_and_schemas_but_is_no_superuser(services):
    query(services.postgres, "CREATE DATABASE other")
    query(services.postgres, "CREATE SCHEMA other")
    assert query(services.postgres, "SHOW is_superuser") == [("off",)]


def test_postgres_logs_no_values(home, services):
    query(services.postgres, "CREATE TABLE names (name text PRIMARY KEY)")
    with pytest.raises(psycopg.errors.UniqueViolation):
        query(services.postgres, "INSERT INTO names VALUES ('diagnosis'), ('diagnosis')")
    log = (home / "logs/postgres.log").read_text()
    assert "duplicate key" in log
    assert "diagnosis" not in log


def test_a_full_log_is_cut_and_its_end_kept(home):
    log, older = home / "logs/worker.log", home / "logs/worker.log.1"
    with log.open("ab") as file:
        file.write(b"x" * 6_000_000 + b"last words")
    eventually(older.exists)
    assert (log.stat().st_size, older.stat().st_size) == (0, 5_000_000)
    assert older.read_bytes().endswith(b"last words")


def test_the_store_keeps_versions(services):
    assert_keeps_versions(services.s3)


def test_a_deleted_object_leaves_the_disk(home, services):
    client, secret = store(services.s3), b"a data key that was destroyed"
    client.make_bucket("keys")
    client.put_object("keys", "key", BytesIO(secret), len(secret))

    search = ["grep", "-rqF", secret, home / "data/s3"]
    assert subprocess.call(search) == 0
    client.remove_object("keys", "key")
    eventually(lambda: subprocess.call(search) == 1, seconds=30)
