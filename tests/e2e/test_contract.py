import json
import os
import shutil
import subprocess
from pathlib import Path

import httpx
import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import SerializationContext
from e2e.clients import KAFKA_TERMS, FakeRegistry, issued, serving
from e2e.harness import eventually, fetched, typed

from scanledger.producers.kafka_client import KafkaClient

ROOT = Path(__file__).parents[2]


def test_the_api_serves_and_the_cli_exports_the_stored_schemas(plane, tmp_path):
    nowhere = {"SCANLEDGER_HOME": str(tmp_path / "no-home")}
    plane.run("contract", "export", tmp_path / "own", env=nowhere)
    plane.run("contract", "export", tmp_path / "served", "--url", plane.url, env=nowhere)
    own, served = ({f.name: f.read_bytes() for f in (tmp_path / d).iterdir()} for d in ("own", "served"))
    assert own == served and not (tmp_path / "no-home").exists()
    assert json.loads(own.pop("asyncapi.json"))["asyncapi"] == "3.0.0"
    assert own == {file.name: file.read_bytes() for file in (ROOT / "schemas/avro").iterdir()}
    assert httpx.get(f"{plane.url}/v1/contract/codec.py", verify=False, trust_env=False).status_code == 404


def test_under_a_schema_registry_the_public_topics_have_confluents_framing(deploy, tmp_path):
    with serving(registry := FakeRegistry()) as url:
        plane = deploy(f'[schema_registry]\nurl = "{url}"\n')
        plane.run("setup")
        plane.start("api")
        plane.start(
            "all", "worker", "project", "dispatch", "publish", "admit", "validate", "render", "promote"
        )
        eventually(plane.ready)
        topics = plane.site.topics
        registry.statuses[f"{topics.promoted('barred')}-value"] = 409
        tenant = plane.add_tenant()
        plane.operator().call("PUT", "/v1/tenants/barred", object, body={})
        barred = plane.operator("barred").submit(typed(), "doc")

        with KafkaClient(issued(plane, tenant, tmp_path)) as client:
            job = client.wait(client.send(typed(), "doc", **KAFKA_TERMS), 120).job
            assert next(client.subscribe("billing")).job == job
        eventually(lambda: f"refuses Promotion as {topics.promoted('barred')}-value" in plane.log("all"))
        registry.statuses.clear()
        eventually(lambda: plane.records(topics.promoted("barred")))

        read = AvroDeserializer(
            SchemaRegistryClient({"url": url}), conf={"subject.name.strategy.type": "TOPIC"}
        )

        def found(topic, field):
            return [
                read(m.value(), SerializationContext(topic, "value"))[field] for m in plane.records(topic)
            ]

        assert found(topics.submissions(tenant), "document") == ["doc"]
        assert found(topics.outcomes(tenant), "state") == ["accepted", "archived"]
        assert found(topics.promoted(tenant), "job") == [job]
        assert found(topics.promoted("barred"), "job") == [barred.job]


@pytest.mark.skipif(not os.environ.get("SCANLEDGER_JAVA"), reason="set SCANLEDGER_JAVA=1; it needs Maven")
def test_apaches_java_clients_publish_and_subscribe(plane, tenant, client, tmp_path):
    project = shutil.copytree(ROOT / "examples/java", tmp_path / "java")
    issued(plane, tenant, project)
    (project / "scan.pdf").write_bytes(typed())
    arguments = "-Dexec.args=client.json scan.pdf claim-1042 searchable.pdf"
    subprocess.run(
        ["mvn", "-B", "-q", "compile", "exec:java", arguments], cwd=project, check=True, timeout=300
    )
    (revision,) = client.call("GET", "/v1/documents/claim-1042", dict)["revisions"]
    assert (project / "searchable.pdf").read_bytes() == fetched(client, revision["job"])
