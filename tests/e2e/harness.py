"""A plane on real Kafka, PostgreSQL and S3, run as its users would run it: by the `scanledger` command."""

import asyncio
import io
import json
import os
import secrets
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress

import httpx
import msgspec
import pikepdf
from confluent_kafka import Consumer, Producer, TopicPartition
from minio import Minio

from scanledger.client_settings import Issued
from scanledger.corpus import drawing
from scanledger.home import Home
from scanledger.ledger.plane import open_plane
from scanledger.log.config import client_config, producer_config
from scanledger.producers.client import Client
from scanledger.schemas.views import Tenant
from scanledger.settings import load_settings
from scanledger.stack.home import free_port

COMMAND = [sys.executable, "-P", "-m", "scanledger"]
PARTS = {
    "api": ["api"],
    "core": ["worker", "project", "dispatch", "publish", "seal", "index"],
    "worker": ["worker", "admit", "validate", "render", "promote", "dispose"],
}
ALL_SCOPES = ("submit", "observe", "retrieve", "retrieve-source", "review", "hold", "erase", "audit", "admin")


def eventually(probe, seconds=90):
    """The first true answer of `probe`. The limit only ends a test that would hang."""
    deadline = time.monotonic() + seconds
    while not (answer := probe()):
        assert time.monotonic() < deadline, "it never came to pass"
        time.sleep(0.05)
    return answer


def unique(stem):
    return f"{stem}-{secrets.token_hex(4)}"


def scan(*lines, pages=1, kind="JPEG"):
    """A small scan that needs OCR. No two are the same."""
    seed = secrets.randbelow(10**6)
    sheets = [
        drawing.scan(
            [*(lines or ["Parcel received in good order"]), f"Sheet {n + 1} of lot {seed}"],
            seed=seed + n,
            size=(4, 2),
        )
        for n in range(pages)
    ]
    return drawing.encode(sheets, "PDF" if pages > 1 else kind)


def typed(*texts):
    """A born-digital PDF with a page for each text, which is quick to archive. No two are the same."""
    with pikepdf.new() as pdf:
        font = pikepdf.Dictionary(
            Type=pikepdf.Name.Font, Subtype=pikepdf.Name.Type1, BaseFont=pikepdf.Name.Helvetica
        )
        for text in texts or ["Delivery note for one crate"]:
            page = pdf.add_blank_page(page_size=(400, 100))
            page.Resources = pikepdf.Dictionary(Font=pikepdf.Dictionary(F=font))
            page.Contents = pdf.make_stream(b"BT /F 12 Tf 20 50 Td %b Tj ET" % pikepdf.String(text).unparse())
        pdf.docinfo["/Subject"] = secrets.token_hex(8)
        pdf.save(out := io.BytesIO())
    return out.getvalue()


def fetched(client, job, artifact="pdf", **query):
    client.fetch(job, out := io.BytesIO(), artifact, **query)
    return out.getvalue()


def archived(client, source=None, document=None, revision=1, **terms):
    status = client.wait(
        client.submit(source or typed(), document or unique("doc"), revision, **terms).job, 120
    )
    assert status.state == "archived", status
    return status


def _table(name, values):
    given = {key: value for key, value in msgspec.to_builtins(values).items() if value is not None}
    return f"[{name}]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in given.items())


class Running:
    """What tests do with any home whose API is up."""

    def __init__(self, folder):
        self.folder, self.command = folder, COMMAND
        self.environment = {**os.environ, "SCANLEDGER_HOME": str(folder)}

    @property
    def home(self):
        return Home(self.folder, load_settings(self.folder))

    @property
    def site(self):
        return self.home.site()

    @property
    def url(self):
        return self.home.api_url

    def run(self, *arguments, status=0, env=None):
        """The finished command. With `status=None`, any exit status will do."""
        done = subprocess.run(
            [*self.command, *map(str, arguments)],
            env=self.environment | (env or {}),
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert status is None or done.returncode == status, done.stdout + done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def operator(self, tenant=None):
        return Client(self.url, self.home.token_file.read_text().strip(), tenant=tenant)

    def add_tenant(self, **terms):
        return self.operator().call("PUT", f"/v1/tenants/{unique('t')}", Tenant, body=terms).tenant

    def token(self, tenant, *scopes, **terms):
        body = {"tenant": tenant, "scopes": scopes or ALL_SCOPES, **terms}
        return self.operator().call("POST", f"/v1/principals/{unique('p')}", Issued, body=body).token

    def client(self, tenant, *scopes, **terms):
        return Client(self.url, self.token(tenant, *scopes, **terms))

    def http(self, tenant, *scopes, **terms):
        headers = {"Authorization": f"Bearer {self.token(tenant, *scopes, **terms)}"}
        return httpx.Client(base_url=self.url, headers=headers, timeout=90, verify=False, trust_env=False)

    def s3(self):
        s3 = self.site.s3
        return Minio(s3.endpoint, s3.access_key, s3.secret_key, secure=s3.tls, region=s3.region)

    def objects(self, prefix=""):
        """Every version in the document and key buckets, delete markers too."""
        s3, buckets = self.s3(), self.site.buckets
        return [
            found.object_name
            for bucket in (buckets.documents, buckets.keys)
            for found in s3.list_objects(bucket, prefix, recursive=True, include_version=True)
        ]

    def inside(self, action):
        """Runs `async action(plane)` with the product's own credentials."""

        async def run():
            async with open_plane(self.site) as plane:
                return await action(plane)

        return asyncio.run(run())

    def produce(self, topic, value, key=None, partition=-1):
        producer = Producer(producer_config(self.site.kafka))
        producer.produce(topic, value, key, partition)
        assert producer.flush(30) == 0

    def records(self, topic):
        """All that a plain read_committed consumer finds on a topic now."""
        options = {"group.id": unique("test"), "enable.partition.eof": True, "fetch.wait.max.ms": 10}
        with closing(Consumer(client_config(self.site.kafka) | options)) as consumer:
            unread = set(consumer.list_topics(topic, 30).topics[topic].partitions)
            consumer.assign([TopicPartition(topic, partition, 0) for partition in unread])
            found = []
            while unread:
                message = consumer.poll(30)
                if message.error():
                    unread.discard(message.partition())
                else:
                    found.append(message)
            return found


class Deployment(Running):
    """A region of its own on shared services, whose parts the test starts and kills."""

    def __init__(self, folder, services, settings="", *, region=None, s3=None):
        super().__init__(folder)
        self.region = region or unique("r")
        self.processes = {}
        folder.mkdir(exist_ok=True)
        tables = {"kafka": services.kafka, "postgres": services.postgres, "s3": s3 or services.s3}
        self._services = "".join(_table(name, values) for name, values in tables.items())
        self._port = free_port()
        self.configure(settings)

    def configure(self, settings):
        """`settings` may begin with more keys of the table `[api]`."""
        top = f'region = "{self.region}"\npartitions = 3\n{self._services}[api]\nport = {self._port}\n'
        (self.folder / "scanledger.toml").write_text(top + settings)

    def up(self, *parts):
        self.run("setup")
        for part in parts or PARTS:
            self.start(part)
        if "api" in self.processes:
            eventually(self.ready)
        return self

    def start(self, name, *arguments, command=None):
        with (self.folder / f"{name}.log").open("ab") as log:
            self.processes[name] = subprocess.Popen(
                [*(command or self.command), *(arguments or PARTS[name])],
                env=self.environment,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        return self.processes[name]

    def kill(self, name):
        """As `kill -9` of the part and its children."""
        process = self.processes.pop(name)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def stop(self, name):
        self.processes[name].terminate()
        self.processes[name].wait(60)
        self.kill(name)

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def close(self):
        for name in list(self.processes):
            self.kill(name)

    def ready(self):
        assert self.processes["api"].poll() is None, self.log("api")
        with suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/ready", verify=False, trust_env=False).is_success
