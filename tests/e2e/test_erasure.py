import asyncio
import io
import os
import random
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
from e2e.harness import Deployment, archived, eventually, fetched, scan, typed, unique
from minio.commonconfig import ENABLED
from minio.versioningconfig import VersioningConfig
from stack.seaweed import seaweed

from scanledger.ledger.disposal import Disposer
from scanledger.schemas import codec
from scanledger.schemas.denial import Denied
from scanledger.schemas.identity import document_hash
from scanledger.schemas.messages import Promotion
from scanledger.schemas.views import Certificate, DocumentView, Status, Tenant


def erase(client, job):
    client.call("POST", f"/v1/jobs/{job}/erasure", Status, {"reason": "gdpr"})
    return client.wait(job, 120)


def left_of(plane, status):
    return plane.objects(f"{document_hash(status.tenant, status.document)}/{status.revision}/")


def test_erasure_leaves_nothing_certifies_it_and_tells_subscribers(plane, tenant, client):
    source = typed()
    first = archived(client, source, "claim", metadata={"name": "A. N. Other"})
    second = archived(client, document="claim", revision=2)
    fetched(client, first.job)
    assert plane.json("erase", first.job, "--reason", "gdpr")["state"] == "erased"
    assert left_of(plane, first) == [] and fetched(client, second.job)

    certificate = client.call("GET", f"/v1/jobs/{first.job}/erasure", Certificate)
    fates = {copy.kind: copy.disposition for copy in certificate.copies}
    assert fates.pop("delivery:pdf") == "outside-our-control"
    assert set(fates.values()) == {"deleted"} and {
        "source",
        "metadata",
        "pdf",
        "data-key",
        "search-terms:text",
    } <= set(fates)
    assert (
        certificate.remaining_revisions,
        (certificate.key_backups_expire - certificate.finished).days,
    ) in {((2,), 34), ((2,), 35)}
    assert "The log keeps" in plane.run("certificate", first.job).stdout

    for attempt in (lambda: fetched(client, first.job), lambda: client.submit(source, "claim")):
        with pytest.raises(Denied) as denied:
            attempt()
        assert denied.value.problem.status == 410

    def told():
        records = (
            codec.decode(m.value(), Promotion) for m in plane.records(plane.site.topics.promoted(tenant))
        )
        return [(record.kind, record.revision) for record in records]

    eventually(lambda: told() == [("promoted", 1), ("promoted", 2), ("erased", 1)])


def test_lists_of_documents_are_erased_whole_after_a_dry_run(plane, tenant, client, tmp_path):
    jobs = [
        archived(client, document=name, revision=n) for name, n in (("a", 1), ("a", 2), ("b", 1), ("held", 1))
    ]
    plane.run("hold", "place", jobs[-1].job, "--reason", "court")
    crashed = f"{document_hash(tenant, 'a')}/3/0123456789abcdef/source.enc"
    plane.s3().put_object(plane.site.buckets.documents, crashed, io.BytesIO(b"never accepted"), 14)
    (tmp_path / "list").write_bytes("b\r\n\r\nheld\r\nnobody\r\n".encode("utf-8-sig"))
    command = (
        "erase",
        "--document",
        "a",
        "--list",
        tmp_path / "list",
        "--tenant",
        tenant,
        "--reason",
        "gdpr",
    )
    rehearsal = plane.run(*command, "--dry-run", status=1)
    assert "blocked" in rehearsal.stdout and "nobody: There is no such document" in rehearsal.stderr
    assert [client.status(status.job).erasure for status in jobs] == [None] * 4
    plane.run(*command, status=1)
    assert [client.status(status.job).state for status in jobs] == ["erased"] * 3 + ["archived"]
    assert plane.objects(document_hash(tenant, "a")) == []
    with pytest.raises(Denied, match="erased"):
        client.submit(typed(), "a", 3)


def test_a_misspelt_dry_run_erases_nothing(plane, tenant, client):
    job, http = archived(client).job, plane.http(tenant)
    assert http.post(f"/v1/jobs/{job}/erasure", params={"dryrun": "true"}).status_code == 422
    assert http.post(f"/v1/jobs/{job}/erasure", json={"dry_run": True}).status_code == 422
    assert client.status(job).erasure is None


def test_a_blocked_request_goes_ahead_when_the_last_hold_is_released(plane, client):
    status = archived(client)
    plane.run("hold", "place", status.job, "--reason", "litigation")
    plane.run("hold", "place", status.job, "--reason", "litigation", "--name", "case-2")
    blocked = plane.json("erase", status.job, "--reason", "gdpr", status=1)
    assert (blocked["state"], blocked["held"], blocked["erasure"]["blocked_by"]) == (
        "archived",
        True,
        ["litigation", "case-2"],
    )
    plane.run("hold", "release", status.job, "--reason", "litigation")
    assert {copy.holds for copy in client.ledger(status.job).copies} == {("case-2",)} and fetched(
        client, status.job
    )
    plane.run("hold", "release", status.job, "--reason", "settled", "--name", "case-2")
    assert client.wait(status.job).state == "erased"
    assert "too late" in plane.run("hold", "place", status.job, "--reason", "litigation", status=1).stderr


@pytest.fixture(scope="module")
def workerless(services, tmp_path_factory):
    """Its document bucket can lock objects, and so is versioned."""
    with closing(Deployment(tmp_path_factory.mktemp("workerless"), services)) as plane:
        plane.s3().make_bucket(plane.site.buckets.documents, object_lock=True)
        yield plane.up("api", "core")


@pytest.fixture
def alone(workerless):
    """That plane and a new tenant's client. The test starts its own workers, and leaves no work to others."""
    tenant = workerless.add_tenant()
    yield workerless, workerless.client(tenant)
    workerless.operator().call("PUT", f"/v1/tenants/{tenant}/pause", Tenant)
    for part in workerless.processes.keys() - {"api", "core"}:
        workerless.stop(part)


def test_erasure_in_mid_render_is_not_undone_by_the_late_worker(alone):
    plane, client = alone
    plane.start("worker", "worker", "validate", "render")
    plane.start("disposer", "worker", "dispose")
    job = client.submit(scan(pages=4), "claim").job
    eventually(lambda: sum(record.event == "Leased" for record in client.history(job).records) == 2)
    eventually(
        lambda: any(
            "(deleted)" in os.path.realpath(f)
            for f in os.scandir(f"/proc/{plane.processes['worker'].pid}/fd")
        )
    )
    os.kill(plane.processes["worker"].pid, signal.SIGSTOP)
    status = erase(client, job)
    os.kill(plane.processes["worker"].pid, signal.SIGCONT)
    eventually(lambda: any(record.verdict == "erased" for record in client.history(job).records))
    eventually(lambda: left_of(plane, status) == [])
    assert client.status(job).state == "erased"


def test_in_hundreds_of_races_a_confirmed_hold_never_lost_a_byte(alone):
    plane, client = alone
    plane.start("worker", "worker", "dispose")

    def race(seed):
        source, name = typed(), f"race-{seed}"
        job = client.submit(source, name).job
        client.call("POST", f"/v1/jobs/{job}/erasure", Status)
        for _ in range(random.Random(seed).randrange(12)):  # so that the hold lands on either side
            client.status(job)
        if seed % 50 == 0:  # however slow this machine is
            client.wait(job, 120)
        try:
            client.call("PUT", f"/v1/documents/{name}/holds/court", DocumentView)
        except Denied as denied:
            assert denied.problem.reason == "erasure-begun"
            return job, None
        return job, source

    erase(client, client.submit(typed(), "warm-up").job)
    with ThreadPoolExecutor(3) as pool:
        raced = list(pool.map(race, range(200)))
        ends = list(pool.map(lambda one: client.wait(one[0], 120), raced))
    for (job, source), end in zip(raced, ends, strict=True):
        assert (
            fetched(client, job, "source") == source
            if source
            else (end.state, left_of(plane, end)) == ("erased", [])
        )
    assert {source is None for _, source in raced} == {True, False}


@pytest.fixture(scope="module")
def seaweedfs(tmp_path_factory):
    with seaweed(tmp_path_factory.mktemp("seaweed")) as s3:
        yield s3


@pytest.mark.parametrize("store", ["minio", "seaweedfs"])
def test_a_crash_at_each_step_of_erasure_ends_in_erased_with_no_version_or_upload_left(
    deploy, request, store
):
    if store == "minio":
        plane, client = request.getfixturevalue("alone")
    else:
        plane = deploy(s3=request.getfixturevalue("seaweedfs")).up("api", "core")
        client = plane.client("default")
    s3, buckets, before = plane.s3(), plane.site.buckets, plane.objects()
    for bucket in (buckets.documents, buckets.keys):
        s3.set_bucket_versioning(bucket, VersioningConfig(ENABLED))
    jobs, unfinished = [], []
    for _ in range(7):
        job = client.submit(typed(), unique("claim"), metadata={"a": 1}).job
        key = client.ledger(job).copies[0].placement.key
        s3.put_object(buckets.documents, key, io.BytesIO(b"a second version"), 16)
        s3.remove_object(buckets.documents, key)
        unfinished.append(f"{key}.unfinished")
        s3._create_multipart_upload(buckets.documents, unfinished[-1], {})
        client.call("POST", f"/v1/jobs/{job}/erasure", Status)
        jobs.append(job)
    command = [sys.executable, "-P", Path(__file__).with_name("crashing.py"), *jobs]
    ended = subprocess.run(command, env=plane.environment, stdout=subprocess.PIPE, text=True, timeout=300)
    assert ended.stdout.split() == ["-9"] * 6 + ["0"]
    assert [client.status(job).state for job in jobs] == ["accepted", *["erasing"] * 5, "erased"]
    plane.start("worker", "worker", "dispose")
    assert {client.wait(job, 120).state for job in jobs} == {"erased"}
    assert plane.objects() == before
    assert not any(s3._list_multipart_uploads(buckets.documents, prefix=key).uploads for key in unfinished)


def test_a_store_that_refuses_a_delete_leaves_the_job_erasing_with_the_cause(alone):
    plane, client = alone
    s3, bucket = plane.s3(), plane.site.buckets.documents
    plane.start("worker", "worker", "dispose")
    job = client.submit(typed(), "claim").job
    key = client.ledger(job).copies[0].placement.key
    s3.enable_object_legal_hold(bucket, key)
    stalled = erase(client, job)
    assert stalled.state == "erasing" and "refused a delete" in stalled.erasure.cause
    s3.disable_object_legal_hold(bucket, key)
    eventually(lambda: client.status(job).state == "erased")
    assert left_of(plane, stalled) == []


def test_a_stale_or_half_rebuilt_projection_deletes_nothing(alone):
    plane, client = alone
    database, source = plane.site.database, typed()
    status = client.submit(source, "claim")
    client.call("POST", f"/v1/jobs/{status.job}/erasure", Status)
    tables = ("positions", "states", "history", "jobs", "copies", "work")

    def sql(*statements):
        with psycopg.connect(database.url, **database.options()) as connection, connection.transaction():
            for statement in statements:
                connection.execute(statement)

    sql(*(f"CREATE TABLE stale_{table} AS TABLE {table}" for table in tables))
    client.call("PUT", "/v1/documents/claim/holds/court", DocumentView)
    plane.kill("core")
    sql(*(f"TRUNCATE {table}; INSERT INTO {table} TABLE stale_{table}" for table in tables))
    assert client.status(status.job).erasure.state == "pending"

    async def dispose_on_its_word(inside):
        before = len(plane.records(plane.site.topics.events))
        disposal = asyncio.create_task(Disposer(inside, "test", 1).dispose(status.job))
        await asyncio.to_thread(eventually, lambda: len(plane.records(plane.site.topics.events)) > before)
        assert len(left_of(plane, status)) == 2
        plane.start("core")
        await disposal

    plane.inside(dispose_on_its_word)
    assert [r.verdict for r in client.history(status.job).records if r.event == "ErasureBegun"] == ["held"]
    assert fetched(client, status.job, "source") == source
