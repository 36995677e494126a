"""Runs a plane on a local stack of its own, and keeps all that it stored as tests/stored/sample-N.

python scripts/write_stored_sample.py N
"""

# The tests' harness can be imported only once its folder is on the path.
# ruff: noqa: E402

import hashlib
import io
import secrets
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from datetime import date, timedelta
from pathlib import Path
from typing import Any
from unittest import mock

import httpx
import msgspec

TESTS = Path(__file__).parent.parent / "tests"
sys.path.insert(0, str(TESTS))

from e2e.harness import Deployment, archived, eventually, fetched, scan, typed
from stored.sample import HOME_FILES, TENANTS, Sample, use_settings
from unit import races

from scanledger import stack
from scanledger.ledger import access
from scanledger.ledger.audit.folder import Folder
from scanledger.ledger.audit.signing import KeyFiles, SigningKey
from scanledger.ledger.disposal import abandon, destroy_all
from scanledger.ledger.journal import Subject, claim, now
from scanledger.ledger.keyring import Keyring, write_keyring
from scanledger.ledger.plane import Plane
from scanledger.log.admin import Admin
from scanledger.producers.client import Client
from scanledger.producers.inbox import expire_inbox
from scanledger.producers.kafka_client import KafkaClient, KafkaTerms
from scanledger.schemas import codec, control, events
from scanledger.schemas.artifacts import READABLE
from scanledger.schemas.denial import Denied
from scanledger.schemas.fold import retention
from scanledger.schemas.fold.state import Job
from scanledger.schemas.identity import revision_prefix
from scanledger.schemas.scopes import Scope
from scanledger.schemas.views import Status
from scanledger.stack.home import Access, Passwords, Ports, free_port

# No maximum lies ahead, and only a hold blocks an erasure, so that nothing falls due as the sample ages.
SETTINGS = """\
region = "{region}"
partitions = 3

[work]
cores = 1
slots = 2

[custody]
key_backup_days = 14

[profiles.claim]
required_fields = [{{ name = "claim", pattern = 'CLM-\\d{{5}}' }}]

[profiles.report]
renditions = ["ocr", "thumbnails"]
public_fields = ["period"]
metadata_schema = {{ type = "object", required = ["period"] }}

[policies.copy-only]
source = {{ owner = "privacy", maximum_days = 0 }}

[policies.brief]
source = {{ maximum_days = 0 }}
promoted = {{ maximum_days = 0 }}

[policies.seven-years]
regions = ["{region}"]
evaluation = true
source = {{ owner = "legal", trigger = "original-date", minimum_days = 2557 }}

"""
DEPLOYED = """\
region = "eu"
partitions = 24
default_tenant = "acme"
default_profile = "default"
default_policy = "keep"

[kafka]
servers = "one.invalid:9093,two.invalid:9093"
username = "scanledger"
password = "test-only"
mechanism = "SCRAM-SHA-512"
replication = 3

[postgres]
url = "postgresql://scanledger:test-only@database.invalid/scanledger"

[s3]
endpoint = "store.invalid"
access_key = "test-only"
secret_key = "test-only"
region = "eu-central-1"
bucket_prefix = "archive"

[schema_registry]
url = "https://registry.invalid"

[oidc]
issuer = "https://issuer.invalid"
audience = "scanledger"
operators = ["operator"]

[api]
port = 8470
url = "https://api.invalid"

[limits]
megabytes = 100
pages = 500
megapixels = 100

[intake]
uploads = 16
inbox_hours = 12

[work]
lease_seconds = 30
attempts = 3
review_hours = 24

[custody]
master_key = "keys/master.key"
overdue_seconds = 600
orphan_seconds = 7200

[regions.us]
url = "https://us.invalid"
token_file = "us.token"
"""
STAGES = {"intake": ("admit", "validate", "dispose"), "render": ("render",), "promote": ("promote",)}
QUERIES = ("albatross", "1Z999AA10123456784", "zurich", "crate", "ephemeral")
WORDING = {"message", "cause", "stays_on_the_log"}
RACES = range(16)


def plainly_a_test_key(name: str) -> bytes:
    return f"test only: {name}".encode().ljust(32, b".")


def start_services(folder: Path) -> stack.LocalServices:
    ports: list[int] = []
    for _ in Ports.__struct_fields__:
        ports.append(free_port(*ports))
    passwords = Passwords(*(f"test-only-{name.replace('_', '-')}" for name in Passwords.__struct_fields__))
    folder.mkdir(mode=0o700)
    (folder / "services.json").write_bytes(msgspec.json.encode(Access(Ports(*ports), passwords)))
    return stack.start(folder)


def govern(plane: Deployment, fact: control.ControlFact) -> None:
    assert plane.inside(lambda inside: inside.journal.govern(fact, "sample", "requested")) == "applied"


def regrant(plane: Deployment, principal: str, tenant: str | None, scopes: list[Scope]) -> str:
    token = f"sl_test-only-{principal}"
    govern(plane, control.Revoked(principal))
    plane.inside(lambda inside: access.grant(inside, principal, tenant, scopes, token, "sample"))
    return token


def begin(plane: Deployment) -> None:
    """With keys and tokens that nobody could take for secrets."""
    use_settings(plane, SETTINGS.format(region=plane.region))
    write_keyring(plane.site.master_key, Keyring((plainly_a_test_key("first master"),)))
    signing = SigningKey(f"scanledger/{plane.region}", plainly_a_test_key("first signer"))
    (plane.folder / "audit.key").write_bytes(msgspec.json.encode(signing))
    (plane.folder / "audit.pub").write_text(f"{signing.signer.public}\n")
    plane.up("api", "core")
    for principal, scopes in (("operator", list(Scope)), ("metrics", [])):
        (plane.folder / f"{principal}.token").write_text(regrant(plane, principal, None, scopes) + "\n")
    plane.run("tenant", "add", "acme")


def lose_the_log_and_restore_it(plane: Deployment, backup: Path) -> None:
    plane.operator("acme").submit(typed("A crate from before the restore"), "restored")
    plane.run("audit", "export", backup)
    plane.operator("acme").submit(typed(), "lost")
    plane.close()
    admin = Admin(plane.site.kafka)
    admin.delete(topic for topic in admin.partitions() if topic.startswith(plane.site.topics.named("")))
    plane.run("audit", "restore", backup)
    plane.up("api", "core").run("audit", "reconcile", "--confirm")

    async def clear_by_hand(inside: Plane) -> None:
        destroy_all(inside, revision_prefix("acme", "lost", 1))

    plane.inside(clear_by_hand)


def stumble(plane: Deployment, client: Client) -> None:
    """What only a bad day puts on the log, said before any worker runs."""
    slow, stalled = (client.submit(typed(), name) for name in ("slow", "stalled"))
    client.call("POST", f"/v1/jobs/{stalled.job}/erasure", Status, {"reason": "gdpr"})

    async def say(inside: Plane) -> None:
        for status, fact in (
            (slow, events.Leased("validate", 1, now())),
            (slow, events.LeaseRenewed("validate", 1, now())),
            (slow, events.Leased("validate", 2, now() + timedelta(minutes=1))),
            (slow, events.LeaseRenewed("validate", 1, now())),
            (slow, events.AttemptFailed("validate", 2, events.Fault.TRANSIENT, "it broke", now())),
            (stalled, events.ErasureBegun()),
            (stalled, events.DisposalFailed("The S3 store refused a delete.", now())),
        ):
            subject = Subject("acme", status.document, status.job)
            await inside.journal.decide(claim(subject, fact, "sample", "processing-error"))
        upload = f"{revision_prefix('acme', 'crashed', 1)}0123456789abcdef/"
        await abandon(inside, Subject("acme", "crashed"), upload, "sample", "orphaned")
        inside.store.put(inside.site.buckets.inbox, "acme/forgotten/source", io.BytesIO(b"never announced"))
        await expire_inbox(inside, "acme", timedelta(minutes=-1), "sample")

    plane.inside(say)
    plane.produce(plane.site.topics.named("validate"), b"not a task", partition=0)


def archive(plane: Deployment, client: Client) -> None:
    source, metadata = scan("Albatross turbines", pages=2), {"insurer": "Zürich", "period": "2026-Q4"}
    terms = {"profile": "report", "policy": "seven-years", "original_date": date(2026, 3, 1)}
    archived(client, source, "scanned", metadata=metadata, **terms)
    client.submit(source, "scanned", metadata=metadata, **terms)
    letter = archived(client, typed("One crate", "Parcel 1Z 999 AA1 01 2345 6784"), "letter")
    client.wait(client.reprocess(letter.job, policy="copy-only").job)
    fetched(client, letter.job, "thumbnail")
    plane.run("policy", "move", letter.job, "seven-years", "--yes")
    archived(plane.operator("default"), typed("Another tenant's crate"), "letter", bulk=True)
    assert client.wait(client.submit(typed()[:300], "truncated").job).state == "rejected"


def review(plane: Deployment, client: Client) -> None:
    for name, actions in (("released", ["retry", "release"]), ("rejected", ["reject"]), ("undecided", [])):
        job = client.submit(typed("No claim number here"), name, profile="claim").job
        for action in actions:
            assert client.wait(job).state == "review"
            plane.run("review", action, job, "--reason", "seen-on-page")


def hold_bundle_and_erase(plane: Deployment, client: Client) -> None:
    held, erased, kept = (
        archived(client, typed(f"{name} words"), name) for name in ("held", "ephemeral", "kept")
    )
    for action, reason in (("place", "tax"), ("place", "court"), ("release", "tax")):
        plane.run("hold", action, held.job, "--reason", reason)
    plane.run("erase", held.job, "--reason", "gdpr", status=1)
    for sources in ((erased, kept), (kept, kept)):
        pieces = [{"job": source.job} for source in sources]
        client.wait(client.call("POST", "/v1/bundles", Status, body={"pieces": pieces}).job)
    plane.run("erase", erased.job, "--reason", "gdpr")
    with suppress(Denied):
        fetched(client, erased.job)
    client.submit(typed(), "expired", policy="brief")


def publish_over_kafka(plane: Deployment, sample: Sample) -> None:
    scopes = [Scope.SUBMIT, Scope.OBSERVE, Scope.RETRIEVE]
    issued = plane.json("principal", "issue", "upstream", "--tenant", "acme", "--scopes", *scopes)
    sample.write_json("client", issued)
    terms: KafkaTerms = {"profile": "default", "policy": "keep"}
    with KafkaClient(sample.path / "client.json") as client:
        client.wait(client.submit(typed("Sent over Kafka"), "posted", timeout=120, **terms), 120)
        with suppress(Denied):
            client.submit(typed(), "posted", timeout=120, **terms)
    issued["token"] = regrant(plane, "upstream", "acme", scopes)
    issued["kafka"]["password"] = issued["s3"]["access_key"] = issued["s3"]["secret_key"] = "test-only"
    sample.write_json("client", issued)


def administer(plane: Deployment) -> None:
    plane.run("tenant", "add", "acme", "--regions", plane.region)
    plane.run("tenant", "pause", "default")
    # As a rotation that was interrupted, which the command finishes.
    masters = plainly_a_test_key("second master"), plainly_a_test_key("first master")
    write_keyring(plane.site.master_key, Keyring(masters))
    plane.run("keys", "rotate")
    with mock.patch.object(secrets, "token_bytes", lambda _: plainly_a_test_key("second signer")):
        key = KeyFiles(plane.site.master_key).rotate()
    govern(plane, control.SigningKeyRotated(str(key)))


def leave_work_under_way(plane: Deployment, client: Client) -> None:
    async def at_rest(inside: Plane) -> bool:
        documents = [document async for _, document in inside.reads.documents()]
        return not any(j.tasks or retention.disposal_due(d, j) for d in documents for j in d.jobs.values())

    eventually(lambda: plane.inside(at_rest))
    for part, state in (("promote", "validating"), ("render", "processing")):
        plane.stop(part)
        job = client.submit(typed("Work under way"), state).job
        eventually(lambda job=job, state=state: client.status(job).state == state)
    plane.stop("intake")


def without_wording(answer: Any) -> Any:
    if isinstance(answer, dict):
        return {key: without_wording(value) for key, value in answer.items() if key not in WORDING}
    return list(map(without_wording, answer)) if isinstance(answer, list) else answer


def artifact_paths(get: Callable[[str], httpx.Response], jobs: Iterable[str]) -> Iterator[str]:
    for job in jobs:
        for copy in get(f"/v1/jobs/{job}/ledger").json()["copies"]:
            readable = copy["kind"] in READABLE and copy["record_class"] != "temporary"
            if readable and copy["disposition"] == "present":
                yield f"/v1/jobs/{job}/artifacts/{copy['kind']}?page={copy['number'] or 1}"


def write_answers(plane: Deployment, sample: Sample) -> None:
    """The reads come first, since they too are on the log."""
    headers = {"Authorization": f"Bearer {plane.home.token_file.read_text().strip()}"}

    def get(path: str) -> httpx.Response:
        return httpx.get(plane.url + path, headers=headers, timeout=90, trust_env=False).raise_for_status()

    async def all_jobs(inside: Plane) -> dict[str, Job]:
        return {
            job.id: job async for _, document in inside.reads.documents() for job in document.jobs.values()
        }

    jobs = plane.inside(all_jobs)
    named = {job.document: job.id for job in jobs.values()}
    digests = {path: hashlib.sha256(get(path).content).hexdigest() for path in artifact_paths(get, jobs)}
    eventually(lambda: not get("/v1/search?tenant=acme&q=none").json()["catching_up"])
    searches = {path: get(path).json() for path in (f"/v1/search?tenant=acme&q={q}" for q in QUERIES)}
    paths = ["/v1/tenants", "/v1/principals", *(f"/v1/promotions?tenant={tenant}" for tenant in TENANTS)]
    paths += [f"/v1/jobs/{job}{what}" for job in jobs for what in ("", "/ledger")]
    paths += [f"/v1/jobs/{job.id}/erasure" for job in jobs.values() if job.state == "erased"]
    said = {path: without_wording(get(path).json()) for path in paths}
    sample.write_answers({"jobs": named, "said": said, "digests": digests, "searches": searches})
    (sample.path / "receipt.json").write_bytes(get(f"/v1/jobs/{named['released']}/receipt").content)


def write_trail(plane: Deployment, sample: Sample) -> None:
    plane.run("audit", "export", sample.path / "limited-export", "--tenant", "acme", "--document", "held")
    plane.run("audit", "export", sample.path / "export")
    export = Folder(sample.path / "export")
    judged = (
        {"partition": partition, "number": entry.number, "verdict": entry.verdict, "record": entry.record}
        for partition in range(-1, plane.site.partitions)
        for entry in export.entries(partition)
    )
    sample.write_rows("verdicts", judged)
    raced = (
        {"partition": seed, "number": after.records, "verdict": str(verdict), "record": codec.encode(event)}
        for seed in RACES
        for _, event, verdict, after in races.run(seed)
    )
    sample.write_rows("races", raced)


def write_homes(plane: Deployment, services_file: Path, sample: Sample) -> None:
    for name, settings in (("home", SETTINGS.format(region=plane.region)), ("deployed", DEPLOYED)):
        (sample.path / name).mkdir()
        (sample.path / name / "scanledger.toml").write_text(settings)
    for file in (*(plane.folder / name for name in HOME_FILES), services_file):
        shutil.copyfile(file, sample.path / "home" / file.name)


def run(plane: Deployment, sample: Sample, scratch: Path) -> None:
    begin(plane)
    lose_the_log_and_restore_it(plane, scratch / "backup")
    client = plane.operator("acme")
    stumble(plane, client)
    for part, stages in STAGES.items():
        plane.start(part, "worker", *stages)
    for chapter in (archive, review, hold_bundle_and_erase):
        chapter(plane, client)
    publish_over_kafka(plane, sample)
    administer(plane)
    leave_work_under_way(plane, client)
    write_answers(plane, sample)
    write_trail(plane, sample)
    plane.stop("core")
    sample.copy_from(plane)
    write_homes(plane, scratch / "services" / "services.json", sample)


def main(target: Path) -> None:
    if target.exists():
        sys.exit(f"{target} exists, and a sample is never rewritten. Give the next number.")
    with ExitStack() as made:
        scratch = Path(made.enter_context(tempfile.TemporaryDirectory()))
        made.callback(stack.stop, scratch / "services")
        services = start_services(scratch / "services")
        plane = made.enter_context(closing(Deployment(scratch / "home", services, region=target.name)))
        (sample := Sample(scratch / target.name)).path.mkdir()
        run(plane, sample, scratch)
        shutil.copytree(sample.path, target, copy_function=shutil.copyfile)


if __name__ == "__main__":
    if len(sys.argv) != 2 or not sys.argv[1].isdecimal():
        sys.exit(__doc__)
    main(TESTS / "stored" / f"sample-{sys.argv[1]}")
