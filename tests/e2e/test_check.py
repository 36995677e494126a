import io
from contextlib import closing
from datetime import timedelta

import psycopg
import pytest
from e2e.harness import Deployment, archived, eventually, fetched, scan, typed

from scanledger.client_settings import Issued
from scanledger.ledger import check
from scanledger.ledger.journal import Subject, claim
from scanledger.ledger.keys import Lost
from scanledger.ledger.mending import mend
from scanledger.ledger.store import Store
from scanledger.producers.kafka_client import KafkaClient
from scanledger.projections.search import Index
from scanledger.schemas.denial import Denied
from scanledger.schemas.events import Abandoned
from scanledger.schemas.identity import document_hash, revision_prefix
from scanledger.schemas.search import Hits
from scanledger.schemas.views import Status, Tenant

HOUR = timedelta(hours=1)


@pytest.fixture(autouse=True)
def a_quick_second_look(monkeypatch):
    monkeypatch.setattr(check, "_SETTLING", 0.2)


@pytest.fixture(scope="module")
def plane(services, tmp_path_factory):
    settings = "[custody]\noverdue_seconds = 1\norphan_seconds = 900\n"
    with closing(Deployment(tmp_path_factory.mktemp("check"), services, settings)) as own:
        yield own.up()


def place(client, job, kind):
    found = next(
        c.placement for c in client.ledger(job).copies if c.kind == kind and c.disposition == "present"
    )
    return found.bucket, found.key


def put(plane, bucket, key, content):
    plane.s3().put_object(bucket, key, io.BytesIO(content), len(content))


def flip_a_bit(plane, bucket, key):
    content = bytearray(plane.s3().get_object(bucket, key).read())
    content[len(content) // 2] ^= 1
    put(plane, bucket, key, content)


def reported(plane, *options, **how):
    """By the command."""
    found = plane.json("ledger", "check", *options, status=None, **how)["faults"]
    return {(f["fault"], f["key"], f["repaired"]) for f in found}


def faults(plane, *, mend_after=None, grace=HOUR, inbox_age=HOUR):
    """The same, with no process to start."""

    async def look(inside):
        found = await check.Checker(inside, grace, inbox_age=inbox_age).faults()
        return found if mend_after is None else await mend(inside, found, mend_after, "test")

    return {(f.fault, f.key, f.repaired) for f in plane.inside(look)}


def sql(plane, statement):
    with psycopg.connect(plane.site.database.url, **plane.site.database.options()) as connection:
        connection.execute(statement)


def found_by(client, query):
    ask = lambda: client.call("POST", "/v1/search", Hits, body={"q": query})  # noqa: E731
    eventually(lambda: not ask().catching_up)
    return [hit.job for hit in ask().hits]


async def unindexed_news(inside):
    return await (await Index.open(inside.reads, inside.site.database)).news(1)


def erase(client, job):
    client.call("POST", f"/v1/jobs/{job}/erasure", Status)
    assert client.wait(job, 120).state == "erased"


def test_a_healthy_store_has_no_fault_even_while_work_goes_on(plane, client):
    archived(client, metadata={"a": 1})
    jobs = [client.submit(scan(pages=5), f"busy-{n}").job for n in range(2)]
    assert "0 faults" in plane.run("ledger", "check").stdout
    assert {client.wait(job, 120).state for job in jobs} == {"archived"}


def test_lost_derivatives_are_found_refused_to_readers_and_rebuilt_from_the_source(plane, client):
    status = archived(client, scan())
    originals = {kind: fetched(client, status.job, kind) for kind in ("pdf", "text", "thumbnail")}
    pdf, text, thumbnail = (place(client, status.job, kind) for kind in originals)
    plane.s3().remove_object(*pdf)
    flip_a_bit(plane, *text)
    plane.s3().remove_object(*thumbnail)
    with pytest.raises(Denied, match="text is altered"):
        fetched(client, status.job, "text")
    planted = {("missing", pdf[1]), ("altered", text[1]), ("missing", thumbnail[1])}
    assert reported(plane, "--repair") == {(*fault, True) for fault in planted}
    assert {kind: fetched(client, status.job, kind) for kind in originals} == originals
    assert faults(plane) == set()


def crashed_upload(plane, tenant):
    upload = f"{revision_prefix(tenant, 'crashed', 1)}0123456789abcdef/"

    async def store_and_never_append(inside):
        key, _ = inside.keys.new_data_key((await inside.reads.control()).tenants[tenant], "crashed", upload)
        inside.box(key).put(upload, "source", [b"%PDF"])

    plane.inside(store_and_never_append)
    return upload


def test_a_sweep_that_was_cut_off_after_it_destroyed_the_key_is_finished_by_the_next(plane, tenant):
    upload = crashed_upload(plane, tenant)
    abandoned = claim(Subject(tenant, "crashed"), Abandoned(upload), "test", "orphaned")
    assert plane.inside(lambda inside: inside.journal.decide(abandoned)).applied
    Store(plane.site.s3).destroy(plane.site.buckets.keys, upload)
    assert faults(plane, mend_after=-HOUR) == {("unknown", f"{upload}source.enc", True)}
    assert plane.objects(upload) == []


def test_destroying_whole_keys_leaves_an_unfinished_upload_of_a_longer_one(plane):
    store, bucket = Store(plane.site.s3), plane.site.buckets.inbox
    plane.s3()._create_multipart_upload(bucket, "scan-10", {})
    store.destroy(bucket, "scan-1", exactly=True)
    assert [upload.key for upload in store.unfinished(bucket)] == ["scan-10"]
    store.destroy(bucket, "scan-1")
    assert list(store.unfinished(bucket)) == []


def test_an_upload_that_crashed_is_swept_when_old_and_a_strangers_object_is_left(plane, tenant):
    upload = crashed_upload(plane, tenant)
    put(plane, plane.site.buckets.documents, "notes.txt", b"mine")
    unfinished = plane.s3()._create_multipart_upload(plane.site.buckets.documents, "half", {})
    assert ("unknown", "half", False) in faults(plane)
    plane.s3()._abort_multipart_upload(plane.site.buckets.documents, "half", unfinished)
    unknown = {f"{upload}key.json", f"{upload}source.enc"}
    assert faults(plane, mend_after=HOUR) == {("unknown", key, False) for key in {*unknown, "notes.txt"}}
    repaired = reported(plane, "--repair", env={"SCANLEDGER__CUSTODY__ORPHAN_SECONDS": "1"})
    assert repaired == {("unknown", key, True) for key in unknown} | {("unknown", "notes.txt", False)}
    assert plane.objects(upload) == []
    Store(plane.site.s3).destroy(plane.site.buckets.documents, "notes.txt")


def test_a_stray_copy_of_a_data_key_does_not_cost_the_real_one(plane, client):
    job, documents = archived(client).job, plane.site.buckets.documents
    _, key = place(client, job, "data-key")
    put(plane, documents, key, b"restored into the wrong bucket")
    assert faults(plane, mend_after=-HOUR) == {("unknown", key, False)}
    assert fetched(client, job)
    Store(plane.site.s3).destroy(documents, key)


def test_a_restored_copy_of_the_document_bucket_yields_nothing_after_erasure(plane, client):
    status, s3, bucket = (
        archived(client, typed("Fernhollow turbines")),
        plane.s3(),
        plane.site.buckets.documents,
    )
    keys = [place(client, status.job, kind)[1] for kind in ("source", "pdf", "text", "ocr", "evidence")]
    backup = {key: s3.get_object(bucket, key).read() for key in keys}
    erase(client, status.job)
    for key, content in backup.items():
        assert b"Fernhollow" not in content and b"%PDF" not in content
        put(plane, bucket, key, content)
    plane.run("replay")
    with pytest.raises(Denied, match="erased"):
        fetched(client, status.job, "source")

    async def open_with_every_key_there_is(inside):
        await inside.open_box((await inside.reads.job(status.job)).job)

    with pytest.raises(Lost, match="data-key is missing"):
        plane.inside(open_with_every_key_there_is)
    assert faults(plane, mend_after=-HOUR) == {("unknown", key, True) for key in backup}
    assert plane.objects(document_hash(status.tenant, status.document)) == []


def test_the_inbox_holds_only_what_a_submission_waits_for_or_may_yet_name(plane, tenant, client):
    grant = {"tenant": tenant, "scopes": ["submit", "observe"], "credentials": "all"}
    issued = plane.operator().call("POST", f"/v1/principals/{tenant}", Issued, body=grant)
    with KafkaClient(issued) as publisher:
        cleared = publisher.submit(typed(), "cleared", profile="default", policy="keep")
        copies = lambda: {(c.kind, c.disposition) for c in client.ledger(cleared.job).copies}  # noqa: E731
        eventually(lambda: ("inbox", "deleted") in copies())
        client.wait(cleared.job, 120)
        plane.operator().call("PUT", f"/v1/tenants/{tenant}/pause", Tenant)
        publisher.send(typed(), "waiting", profile="default", policy="keep")
    back, forgotten = f"{tenant}/{cleared.inbox}/source", f"{tenant}/forgotten/source"
    for key in (back, forgotten):
        put(plane, plane.site.buckets.inbox, key, b"in the clear")
    # Its record counts as waiting until the admit worker has committed its place.
    assert eventually(lambda: faults(plane, mend_after=HOUR), 60) == {("undeleted", back, True)}
    assert faults(plane, inbox_age=-2 * HOUR) == {("unknown", forgotten, False)}


def test_the_index_holds_the_terms_that_the_ledger_lists_and_no_others(plane, client):
    erased, dropped = (archived(client, typed(f"{word} words")).job for word in ("Ephemeral", "Lasting"))
    assert found_by(client, "words") == [dropped, erased]
    sql(plane, f"CREATE TABLE old_places AS SELECT * FROM search_places WHERE job = '{erased}'")
    erase(client, erased)
    assert found_by(client, "words") == [dropped]
    eventually(lambda: not plane.inside(unindexed_news))  # or the indexer would remove these rows itself
    sql(plane, "INSERT INTO search_places TABLE old_places UNION SELECT 'stranger', 1, ''")
    for table in ("search_entries", "search_places"):
        sql(plane, f"DELETE FROM {table} WHERE job = '{dropped}'")
    assert faults(plane, mend_after=HOUR) == {
        ("undeleted", f"search_entries/{erased}", True),
        ("unindexed", f"search_entries/{dropped}", True),
        ("unknown", "search_entries/stranger", False),
    }
    sql(plane, "DELETE FROM search_places WHERE job = 'stranger'")
    eventually(lambda: found_by(client, "words") == [dropped])
    assert faults(plane) == set()


def test_damaged_sources_and_keys_and_overdue_copies_are_found(plane, client):
    first, second, third, late = (archived(client).job for _ in range(4))
    altered, missing, key = (
        place(client, first, "source"),
        place(client, second, "source"),
        place(client, third, "data-key"),
    )
    flip_a_bit(plane, *altered)
    plane.s3().remove_object(*missing)
    plane.s3().remove_object(*key)
    plane.stop("worker")
    client.call("POST", f"/v1/jobs/{late}/erasure", Status)
    overdue = {c.placement.key for c in client.ledger(late).copies if c.sha256 and c.kind != "data-key"}
    expected = {
        ("altered", altered[1]),
        ("missing", missing[1]),
        ("missing", key[1]),
        *(("overdue", k) for k in overdue),
    }
    eventually(lambda: len(faults(plane, grace=timedelta(seconds=1))) >= len(expected), 40)
    assert reported(plane, "--repair") == {(*fault, False) for fault in expected}
    assert client.submit(typed(), "still-open").state == "accepted"


def test_the_probe_of_a_worker_that_died_is_swept_away(plane):
    put(plane, plane.site.buckets.documents, "probe-00", b"probe")
    assert ("unknown", "probe-00", True) in faults(plane, mend_after=timedelta(0))
    assert plane.objects("probe-") == []
