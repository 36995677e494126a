import io
from contextlib import closing

import pytest
from e2e.harness import Deployment, archived, eventually, fetched, scan, typed

from scanledger.ledger.store import Store
from scanledger.schemas.denial import Denied
from scanledger.schemas.identity import revision_prefix
from scanledger.schemas.views import Status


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


def faults(plane, *options, **how):
    return {
        (f["fault"], f["key"], f["repaired"])
        for f in plane.json("ledger", "check", *options, status=None, **how)["faults"]
    }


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
    assert faults(plane, "--repair") == {(*fault, True) for fault in planted}
    assert {kind: fetched(client, status.job, kind) for kind in originals} == originals
    assert faults(plane) == set()


def test_an_upload_that_crashed_is_swept_when_old_and_a_strangers_object_is_left(plane, tenant):
    upload = f"{revision_prefix(tenant, 'crashed', 1)}0123456789abcdef/"

    async def store_and_never_append(inside):
        key, _ = inside.keys.new_data_key((await inside.reads.control()).tenants[tenant], "crashed", upload)
        inside.box(key).put(upload, "source", [b"%PDF"])

    plane.inside(store_and_never_append)
    put(plane, plane.site.buckets.documents, "notes.txt", b"mine")
    unfinished = plane.s3()._create_multipart_upload(plane.site.buckets.documents, "half", {})
    assert ("unknown", "half", False) in faults(plane)
    plane.s3()._abort_multipart_upload(plane.site.buckets.documents, "half", unfinished)
    unknown = {f"{upload}key.json", f"{upload}source.enc"}
    assert faults(plane, "--repair") == {("unknown", key, False) for key in {*unknown, "notes.txt"}}
    repaired = faults(plane, "--repair", env={"SCANLEDGER__CUSTODY__ORPHAN_SECONDS": "1"})
    assert repaired == {("unknown", key, True) for key in unknown} | {("unknown", "notes.txt", False)}
    assert plane.objects(upload) == []
    Store(plane.site.s3).destroy(plane.site.buckets.documents, "notes.txt")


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
    eventually(lambda: faults(plane, "--repair") == {(*fault, False) for fault in expected}, 40)
    assert client.submit(typed(), "still-open").state == "accepted"
