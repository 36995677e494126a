"""A plane whose every connection is TLS, under an authority of the test's own."""

import asyncio
import json
import ssl
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import psycopg
import pytest
from confluent_kafka import Producer
from e2e.harness import PARTS, Deployment, eventually, typed
from msgspec.structs import replace
from stack.secured import certify, secured

from scanledger.ledger.store import Store
from scanledger.log.config import client_config
from scanledger.log.faust_credentials import faust_credentials
from scanledger.log.framing import Framing
from scanledger.schemas.messages import Outcome
from scanledger.services import Outage, SchemaRegistry


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with secured(tmp_path_factory.mktemp("tls")) as services:
        api = "".join(
            f'{key} = "{getattr(services.kafka, key)}"\n' for key in ("ca_file", "cert_file", "key_file")
        )
        with closing(Deployment(tmp_path_factory.mktemp("plane"), services, api)) as deployed:
            deployed.run("setup")
            deployed.start("api")
            deployed.start("workers", *PARTS["core"], *PARTS["worker"][1:])
            eventually(deployed.ready)
            yield deployed


@pytest.fixture(scope="module")
def stranger(tmp_path_factory):
    return certify(tmp_path_factory.mktemp("stranger"))["ca_file"]


def test_a_document_goes_through_with_tls_everywhere(plane, tmp_path):
    (source := tmp_path / "note.pdf").write_bytes(typed())
    assert plane.url.startswith("https://")
    done = plane.json("ingest", source, "--out", tmp_path / "out")
    assert done["state"] == "archived"
    assert eventually(lambda: plane.records(plane.site.topics.promoted("default")))


def test_issued_settings_carry_the_authority_but_not_the_planes_own_key(plane):
    issued, authority = (
        plane.json("principal", "issue", "app", "--scopes", "submit"),
        plane.site.kafka.ca_file,
    )
    assert [place["ca_file"] for place in (issued, issued["kafka"], issued["s3"])] == [authority] * 3
    assert (issued["url"], issued["kafka"]["tls"], issued["s3"]["tls"]) == (plane.url, True, True)
    assert plane.site.kafka.key_file not in json.dumps(issued)


def test_no_client_trusts_a_certificate_from_another_authority(plane, stranger):
    site, errors = plane.site, []
    kafka = replace(site.kafka, ca_file=stranger)
    client = Producer(client_config(kafka) | {"error_cb": errors.append, "log_level": 0})
    client.produce(site.topics.clock, b"")
    assert "certificate verify failed" in eventually(lambda: (client.poll(0.05), errors)[1])[0].str()
    client.purge()
    with pytest.raises(ssl.SSLCertVerificationError):
        asyncio.run(
            asyncio.open_connection(*kafka.servers.split(":"), ssl=faust_credentials(kafka).ssl_context)
        )
    with pytest.raises(Outage):
        Store(replace(site.s3, ca_file=stranger)).has_bucket(site.buckets.inbox)
    with pytest.raises(psycopg.OperationalError, match="certificate verify failed"):
        psycopg.connect(replace(plane.home.settings.postgres, ca_file=stranger).secured("system").url)


def test_with_no_authority_set_commands_trust_the_apis_certificate_file_or_the_variable(plane, tmp_path):
    api, settings = plane.home.settings.api, (plane.folder / "scanledger.toml").read_text()
    top, _, rest = settings.rpartition(f'ca_file = "{api.ca_file}"\n')
    (tmp_path / "scanledger.toml").write_text(top + rest)
    (chain := tmp_path / "chain.pem").write_text(
        Path(api.cert_file).read_text() + Path(api.ca_file).read_text()
    )
    env = {"SCANLEDGER_HOME": str(tmp_path), "SCANLEDGER_TOKEN": plane.home.token_file.read_text()}
    plane.run("jobs", env=env | {"SCANLEDGER__API__CERT_FILE": str(chain)})
    plane.run("jobs", env=env | {"SCANLEDGER__API__URL": plane.url, "SCANLEDGER_CA_FILE": api.ca_file})


def test_the_api_takes_no_plain_text(plane):
    with pytest.raises(httpx.TransportError):
        httpx.get(f"{plane.url.replace('https', 'http')}/ready", trust_env=False)


def test_a_key_that_is_not_the_certificates_is_named(plane, stranger):
    wrong = {"SCANLEDGER__API__KEY_FILE": stranger.replace("ca.pem", "private.key")}
    assert "api.key_file" in plane.run("api", status=2, env=wrong).stderr


class Registered(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.heard.append(self.headers["Authorization"])
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"id": 1}')


def test_the_schema_registry_gets_its_password_only_under_a_trusted_certificate(tmp_path, stranger):
    tls, context = certify(tmp_path), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tls["cert_file"], tls["key_file"])
    with HTTPServer(("127.0.0.1", 0), Registered) as server:
        server.socket, server.heard = context.wrap_socket(server.socket, server_side=True), []
        registry = SchemaRegistry(f"https://127.0.0.1:{server.server_port}", "me", "hush", tls["ca_file"])
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            with pytest.raises(Outage):
                Framing(replace(registry, ca_file=stranger)).prepare("topic", Outcome)
            Framing(registry).prepare("topic", Outcome)
        finally:
            server.shutdown()
    assert server.heard == ["Basic bWU6aHVzaA=="]
