import sys
import time
from contextlib import suppress
from io import BytesIO
from pathlib import Path

import psutil
import psycopg
from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic
from minio import Minio
from minio.commonconfig import ENABLED
from minio.versioningconfig import VersioningConfig

from scanledger import stack

TOY = [sys.executable, str(Path(__file__).with_name("toy.py"))]
TOY_PLAN = {"prepare": [*TOY, "prepare"], "parts": {"api": [*TOY, "api"], "worker": [*TOY, "worker"]}}


def eventually(check, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def family(home):
    """The supervisor and all its descendants, found without the stack's own means."""
    supervisor = psutil.Process(stack.pids(home)["supervisor"])
    return [supervisor, *supervisor.children(recursive=True)]


def alive(processes):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            ended = process.status() == psutil.STATUS_ZOMBIE and process.num_threads() == 1
            if process.is_running() and not ended:
                found.append(process)
    return found


def kafka_settings(kafka):
    return {
        "bootstrap.servers": kafka.servers,
        "security.protocol": "SASL_PLAINTEXT",
        "sasl.mechanism": kafka.mechanism,
        "sasl.username": kafka.username,
        "sasl.password": kafka.password,
        "log_level": 0,
    }


def create_topic(kafka, name, **config):
    admin = AdminClient(kafka_settings(kafka))
    admin.create_topics([NewTopic(name, 1, config=config)])[name].result(30)


def send(kafka, topic, value):
    """The broker's error, or None once it has the record."""
    answers = []
    producer = Producer(kafka_settings(kafka))
    producer.produce(topic, value, on_delivery=lambda error, _: answers.append(error))
    producer.flush(30)
    return answers[0]


def read_all(kafka, topic):
    consumer = Consumer(kafka_settings(kafka) | {"group.id": "reader", "enable.partition.eof": True})
    consumer.assign([TopicPartition(topic, 0, 0)])
    values = []
    while not (record := consumer.poll(30)).error():
        values.append(record.value())
    consumer.close()
    assert record.error().code() == KafkaError._PARTITION_EOF
    return values


def store(s3):
    return Minio(s3.endpoint, s3.access_key, s3.secret_key, secure=s3.tls, region=s3.region)


def assert_keeps_versions(s3):
    client = store(s3)
    client.make_bucket("versioned")
    client.set_bucket_versioning("versioned", VersioningConfig(ENABLED))
    written = {client.put_object("versioned", "name", BytesIO(b"x"), 1).version_id for _ in range(2)}
    assert len(written) == 2
    assert {each.version_id for each in client.list_objects("versioned", include_version=True)} == written


def query(postgres, statement):
    with psycopg.connect(postgres.url, autocommit=True) as database:
        cursor = database.execute(statement)
        return cursor.fetchall() if cursor.description else None


def save_everywhere(services):
    create_topic(services.kafka, "kept")
    assert send(services.kafka, "kept", b"record") is None
    store(services.s3).make_bucket("kept")
    store(services.s3).put_object("kept", "name", BytesIO(b"object"), 6)


def saved(services):
    return read_all(services.kafka, "kept"), store(services.s3).get_object("kept", "name").read()
