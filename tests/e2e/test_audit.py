"""What auditors do on a healthy plane."""

import csv
import io
import json
import threading
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from hashlib import sha256
from types import SimpleNamespace
from zipfile import ZipFile

import fastavro
import msgspec
import pytest
from audit.sealed import write_records
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from e2e.harness import archived, fetched, typed
from msgspec.structs import replace

from scanledger.ledger.audit.checkpoints import Checkpoint
from scanledger.ledger.audit.folder import Folder
from scanledger.ledger.audit.notes import PublicKey, Unproven
from scanledger.ledger.audit.receipts import check_receipt
from scanledger.ledger.audit.verify import verify
from scanledger.ledger.journal import Subject, claim
from scanledger.projections.rebuild import rebuild
from scanledger.schemas import codec, events
from scanledger.schemas.audit import Receipt
from scanledger.schemas.denial import Denied
from scanledger.schemas.events import Event
from scanledger.schemas.views import Status


@pytest.fixture(scope="module")
def case(plane):
    """A tenant with two documents, between those of another."""
    tenant, other, source = plane.add_tenant(), plane.add_tenant(), typed()
    with plane.client(tenant) as client, plane.client(other) as stranger:
        foreign = stranger.submit(typed(), "foreign")
        plain = client.submit(typed(), "00123", profile="plain")
        job = archived(client, source, "claim-1")
        client.wait(plain.job, 120), stranger.wait(foreign.job, 120)
        pdf = fetched(client, job.job)
        with pytest.raises(Denied):
            fetched(plane.client(tenant, "observe"), job.job)
        late = claim(
            Subject(tenant, "claim-1", job.job), events.Leased("render", 9, job.updated), "zombie", "due"
        )
        plane.inside(lambda inside: inside.journal.decide(late))
        key = PublicKey.parse((plane.folder / "audit.pub").read_text())
        auditor = plane.http(tenant, "audit")
        yield SimpleNamespace(**locals())


def exported(http, path, **query):
    ZipFile(io.BytesIO(http.get("/v1/audit/export", params=query).raise_for_status().content)).extractall(
        path
    )
    return path


def shown(path):
    files = sorted((path / "records").glob("[0-9]*.avro"))
    rows = [row for file in files for row in fastavro.reader(io.BytesIO(file.read_bytes()))]
    return [codec.decode(row["record"], Event) for row in rows]


def test_a_whole_export_verifies_against_a_checkpoint_that_an_outsider_kept(plane, case, tmp_path):
    kept = tmp_path / "kept"
    kept.write_bytes(case.auditor.get("/v1/audit/checkpoint").content)
    plane.add_tenant()
    assert plane.json("audit", "export", tmp_path / "all")["limited_to"] is None
    assert verify(tmp_path / "all", case.key, [kept.read_text()]).ok
    assert {case.tenant, case.other} <= {event.tenant for event in shown(tmp_path / "all")}
    newer = plane.run("audit", "checkpoint", "--since", kept).stdout
    assert Checkpoint.parse(newer).records > Checkpoint.parse(kept.read_text()).records


def test_an_outsider_can_check_the_seals_from_the_documented_formats_alone(plane, tmp_path):
    def root(nodes):
        while len(nodes) > 1:
            pairs = zip(nodes[::2], nodes[1::2], strict=False)
            nodes = [sha256(b"\1" + a + b).digest() for a, b in pairs] + nodes[len(nodes) // 2 * 2 :]
        return nodes[0] if nodes else sha256().digest()

    plane.run("audit", "export", tmp_path)
    name, key_id, key = (plane.folder / "audit.pub").read_text().split("+", 2)
    text, line = json.loads((tmp_path / "manifest.json").read_bytes())["checkpoint"].split("\n\n")
    signature = b64decode(line.removeprefix(f"— {name} "))
    assert signature[:4].hex() == key_id == sha256(f"{name}\n".encode() + b64decode(key)).hexdigest()[:8]
    Ed25519PublicKey.from_public_bytes(b64decode(key)[1:]).verify(signature[4:], f"{text}\n".encode())
    trees = [line.split()[1:] for line in text.splitlines()[2:]]
    assert [tree for tree, _, _ in trees] == ["control", "0", "1", "2"]
    for tree, size, signed in trees:
        rows = fastavro.reader(io.BytesIO((tmp_path / "records" / f"{tree}.avro").read_bytes()))
        leaves = [sha256(f"\0{r['number']} {r['verdict']}\n".encode() + r["record"]).digest() for r in rows]
        assert (len(leaves), root(leaves)) == (int(size), b64decode(signed))


def test_a_tenants_auditor_gets_only_what_the_grant_covers(plane, case, tmp_path):
    narrow = plane.http(case.tenant, "audit", profiles=["plain"])
    for name, http, query, documents in (
        ("tenant", case.auditor, {}, {"claim-1", "00123"}),
        ("document", case.auditor, {"document": "claim-1"}, {"claim-1"}),
        ("profile", narrow, {}, {"00123"}),
    ):
        export = exported(http, tmp_path / name, **query)
        assert verify(export, case.key, tenant=case.tenant, **query).ok
        assert {(e.tenant, e.document) for e in shown(export)} == {(case.tenant, d) for d in documents}
        assert not list(Folder(export).entries(-1))
    for http, path, status in (
        (case.auditor, f"/v1/audit/export?tenant={case.other}", 404),
        (case.auditor, f"/v1/audit/report?tenant={case.other}", 404),
        (case.auditor, f"/v1/jobs/{case.foreign.job}/receipt", 404),
        (case.auditor, f"/v1/jobs/{case.foreign.job}/at?time=2100-01-01", 404),
        (narrow, "/v1/audit/export?document=claim-1", 404),
        (plane.http(case.tenant, "observe"), "/v1/audit/export", 403),
    ):
        assert http.get(path).status_code == status, path


def test_tampering_shows_in_a_limited_export(case, tmp_path):
    folder = Folder(exported(case.auditor, tmp_path, document="claim-1"))
    ((partition, good),) = [(p, found) for p in range(3) if (found := list(folder.entries(p)))]
    for kind, ordinal, entries in (
        ("removed", good[3].ordinal, [*good[:2], *good[3:]]),
        ("removed", None, good[:-1]),
        ("changed", good[2].ordinal, [*good[:2], replace(good[2], verdict="held"), *good[3:]]),
        ("moved", good[1].ordinal, [good[0], good[2], good[1], *good[3:]]),
    ):
        write_records(tmp_path, partition, entries, renumber=False)
        assert [(b.kind, b.ordinal) for b in verify(tmp_path, case.key, document="claim-1").breaches] == [
            (kind, ordinal)
        ]


def test_an_export_for_a_dispute_has_the_files_and_shows_their_reads(plane, case, tmp_path):
    limit = ("--tenant", case.tenant, "--document", "00123", "--artifacts")
    assert plane.json("audit", "export", tmp_path, *limit)["artifacts"] == 2
    reads = {e.fact.kind for e in shown(tmp_path) if isinstance(e.fact, events.Retrieved)}
    assert reads == {"source", "pdf", "text", "evidence"}
    assert plane.json("audit", "verify", tmp_path, *limit[:4])["unchecked"] == 2
    for name in ("pdf.pdf", "output.pdf"):
        (tmp_path / "artifacts" / case.plain.job / name).write_bytes(case.pdf)
    assert [b.kind for b in verify(tmp_path, case.key, document="00123").breaches] == ["inserted", "artifact"]


def test_a_receipt_proves_offline_which_pdf_came_from_which_source(plane, case, tmp_path):
    issued = case.auditor.get(f"/v1/jobs/{case.job.job}/receipt").raise_for_status().content
    for name, content in (("receipt", issued), ("source", case.source), ("pdf", case.pdf)):
        (tmp_path / name).write_bytes(content)
    command = ("audit", "verify", tmp_path / "receipt", "--key", case.key, "--source", tmp_path / "source")
    nowhere = {"SCANLEDGER_HOME": str(tmp_path / "none")}
    proven = plane.json(*command, "--pdf", tmp_path / "pdf", env=nowhere)
    assert proven["accepted"]["principal"] == case.job.accepted.principal
    plane.run(*command, "--pdf", tmp_path / "source", env=nowhere, status=1)

    receipt = msgspec.json.decode(issued, type=Receipt)
    assert {codec.decode(entry.record, Event).job for entry in receipt.entries} == {case.job.job}
    *story, last = receipt.entries
    reworded = replace(last, record=codec.encode(replace(codec.decode(last.record, Event), principal="x")))
    for change in ({"entries": story}, {"entries": [*story, reworded]}, {"job": case.plain.job}):
        with pytest.raises(Unproven):
            check_receipt(replace(receipt, **change), case.key)


def test_reprocessed_merged_and_released_jobs_have_receipts_of_their_own(plane, case, client):
    first = archived(client)
    held = client.submit(typed("No claim number here"), "held", profile="claim")
    again = client.reprocess(first.job, profile="plain")
    bundle = client.call("POST", "/v1/bundles", Status, body={"pieces": [{"job": first.job}] * 2})
    assert client.wait(held.job, 120).state == "review"
    plane.run("review", "release", held.job, "--reason", "seen-on-page")
    for job in (client.wait(status.job, 120) for status in (again, bundle, held)):
        receipt = client.call("GET", f"/v1/jobs/{job.job}/receipt", Receipt)
        proven = check_receipt(receipt, case.key)
        assert (proven.source_sha256, proven.output_sha256) == (job.source_sha256, job.output_sha256)
        assert bool(proven.waiver) == (job.job == held.job)
        assert {codec.decode(entry.record, Event).job for entry in receipt.entries} == {job.job}


def test_history_shows_reads_refused_reads_and_ignored_records(case):
    records = case.client.history(case.job.job).records
    seen = [(record.event, record.verdict) for record in records]
    assert {("Retrieved", "applied"), ("Retrieved", "forbidden"), ("Leased", "stale-lease")} <= set(seen)
    assert records[seen.index(("Leased", "stale-lease"))].principal == "zombie"


def test_status_can_be_had_for_any_past_moment(case):
    def at(time):
        return case.auditor.get(f"/v1/jobs/{case.job.job}/at", params={"time": time.isoformat()}).json()

    applied = [r for r in case.client.history(case.job.job).records if r.verdict == "applied"]
    assert [at(r.time)["state"] for r in applied] == [r.state for r in applied]
    assert at(applied[0].time - timedelta(seconds=1))["reason"] == "not-yet"


def test_a_report_covers_a_tenant_and_a_period(plane, case):
    text = plane.run("audit", "report", "--tenant", case.tenant, "--since", "2020-01-01").stdout
    rows = {row["document"]: row for row in csv.DictReader(io.StringIO(text))}
    assert rows.keys() == {"claim-1", "'00123"}
    assert [rows["claim-1"][name] for name in ("state", "reads", "refused_reads")] == ["archived", "1", "1"]
    assert {row["document"] for row in case.auditor.get("/v1/audit/report").json()} == {"claim-1", "00123"}
    assert json.loads(case.auditor.get("/v1/audit/report?until=2020-01-01").text) == []


def test_intake_and_reads_go_on_during_a_replay(plane, case):
    site, under_way, go_on = plane.site, threading.Event(), threading.Event()

    def progress(*_):
        under_way.set()
        assert go_on.wait(120)

    with ThreadPoolExecutor(1) as pool:
        replay = pool.submit(rebuild, site.database, site.kafka, site.partitions, progress)
        try:
            assert under_way.wait(60)
            job = archived(case.stranger)
            assert fetched(case.stranger, job.job).startswith(b"%PDF")
        finally:
            go_on.set()
        replay.result()
    assert case.stranger.history(job.job).records[-1].event == "Retrieved"
    receipt = case.stranger.call("GET", f"/v1/jobs/{job.job}/receipt", Receipt)
    assert check_receipt(receipt, case.key).output_sha256 == job.output_sha256
