import io
import json

import numpy as np
import pytest
import zxingcpp
from e2e.harness import archived, eventually, fetched, scan, typed
from PIL import Image

from scanledger.corpus import drawing
from scanledger.ledger import lineage
from scanledger.ledger.journal import Subject
from scanledger.schemas.artifacts import Kind
from scanledger.schemas.denial import Denied
from scanledger.schemas.events import Link
from scanledger.schemas.views import Status


def merge(client, *pieces):
    return client.wait(client.call("POST", "/v1/bundles", Status, body={"pieces": list(pieces)}).job, 120)


def pages(client, job):
    return [page.split()[0] for page in fetched(client, job, "text").decode().split("\f") if page.strip()]


def test_a_merge_keeps_the_stated_order_reuses_the_ocr_and_is_the_same_job_each_time(plane, client):
    scanned, letters = (
        archived(client, scan("Albatross turbines")),
        archived(client, typed("One", "Two", "Three")),
    )
    command = ("merge", f"{letters.job}:2-3", scanned.job, f"{letters.job}:1")
    bundle = client.status(plane.json(*command)["job"])
    assert (bundle.state, pages(client, bundle.job)) == ("archived", ["Two", "Three", "Albatross", "One"])
    assert [(e.source_sha256, e.output_sha256, e.pages.first, e.pages.last) for e in bundle.made_from] == [
        (source.source_sha256, source.output_sha256, *taken)
        for source, taken in ((letters, (2, 3)), (scanned, (1, 1)), (letters, (1, 1)))
    ]
    lines = lambda job, page: json.loads(fetched(client, job, "ocr").splitlines()[page])["lines"]  # noqa: E731
    assert lines(bundle.job, 3) == lines(scanned.job, 1) != []
    assert "ocr-reused" in {note.code for note in bundle.rendering.notes}
    assert plane.json(*command)["job"] == bundle.job


def test_a_split_by_ranges_gives_a_job_for_each(plane, client):
    job = archived(client, typed("One", "Two", "Three")).job
    made = [
        json.loads(line)["job"]
        for line in plane.run("split", job, "--ranges", "1-2,3", "--json").stdout.splitlines()
    ]
    assert [pages(client, one) for one in made] == [["One", "Two"], ["Three"]]
    assert "not among" in plane.run("split", job, "--ranges", "3-4", status=1).stderr


def test_a_split_answers_in_the_order_asked_also_for_a_range_given_twice(client):
    job = archived(client, typed("One", "Two", "Three")).job
    ranges = [[3, 3], [1, 2], [3, 3], [2, 2]]
    made = client.call("POST", f"/v1/jobs/{job}/split", list[Status], body={"ranges": ranges})
    assert [pages(client, client.wait(one.job, 120).job) for one in made] == [
        ["Three"],
        ["One", "Two"],
        ["Three"],
        ["Two"],
    ]


def test_a_split_that_cannot_be_bound_leaves_at_most_its_first_piece_in_the_ledger(plane, client):
    job = archived(client, typed("One", "Two", "Three")).job
    found = plane.inside(lambda inside: inside.reads.job(job)).job
    key, s3, bucket = found.artifact(Kind.OCR).key, plane.s3(), plane.site.buckets.documents
    stored = s3.get_object(bucket, key).read()
    s3.remove_object(bucket, key)
    with pytest.raises(Denied, match="could not be bound"):
        client.call("POST", f"/v1/jobs/{job}/split", list[Status], body={"ranges": [[1, 1], [2, 2], [3, 3]]})
    s3.put_object(bucket, key, io.BytesIO(stored), len(stored))
    assert len(plane.inside(lambda inside: inside.reads.job(job)).job.bundles) == 1
    client.call("POST", f"/v1/jobs/{job}/split", list[Status], body={"ranges": [[1, 1], [2, 2], [3, 3]]})
    assert len(plane.inside(lambda inside: inside.reads.job(job)).job.bundles) == 3


def test_a_split_at_separator_barcodes_leaves_the_sheets_out_and_a_retry_finds_the_same(client):
    separator = Image.new("L", (800, 400), 255)
    bars = np.asarray(zxingcpp.create_barcode("PATCHT", zxingcpp.BarcodeFormat.Code39).to_image(scale=4))
    separator.paste(Image.fromarray(bars), (80, 80))
    separator.info["dpi"] = (200, 200)
    sheets = [drawing.scan([f"{word} consignment"], size=(4, 2)) for word in ("Heron", "Kestrel", "Narwhal")]
    job = archived(client, drawing.encode([*sheets[:2], separator, sheets[2]], "PDF")).job
    split = lambda: client.call("POST", f"/v1/jobs/{job}/split", list[Status], body={"separator": "PATCHT"})  # noqa: E731
    made = [client.wait(status.job, 120).job for status in split()]
    assert [pages(client, one) for one in made] == [["Heron", "Kestrel"], ["Narwhal"]]
    assert [status.job for status in split()] == made


def test_erasing_a_source_erases_what_was_made_from_it_or_shows_the_hold_that_blocks_that(plane, client):
    source, other = archived(client), archived(client)
    bundle = merge(client, {"job": source.job}, {"job": other.job})
    nested = merge(client, {"job": bundle.job, "pages": [1, 1]})
    assert [copy.document for copy in client.ledger(source.job).copies if copy.kind == "bundle"] == [
        bundle.document
    ]
    plane.run("hold", "place", nested.job, "--reason", "court")
    plane.run("erase", source.job, "--reason", "gdpr", status=1)
    blocked = client.status(source.job).erasure
    assert (blocked.state, blocked.blocked_by) == ("blocked", ("court",)) and nested.document in blocked.cause
    with pytest.raises(Denied, match="erased"):
        merge(client, {"job": source.job})
    assert fetched(client, source.job, "source")
    plane.run("hold", "release", nested.job, "--reason", "court")
    eventually(lambda: client.status(source.job).state == "erased")
    assert [client.status(one.job).state for one in (nested, bundle, other)] == [
        "erased",
        "erased",
        "archived",
    ]
    assert [copy.disposition for copy in client.ledger(other.job).copies if copy.kind == "bundle"] == [
        "deleted"
    ]


def test_only_promoted_pages_that_the_caller_could_retrieve_can_be_bundled(plane, tenant, client):
    doubtful = client.wait(client.submit(typed(), "doubtful", profile="claim").job).job
    with pytest.raises(Denied, match="no promoted PDF"):
        merge(client, {"job": doubtful})
    with pytest.raises(Denied, match="retrieve"):
        merge(plane.client(tenant, "submit"), {"job": archived(client).job})


def test_erasure_reaches_pages_that_live_on_behind_a_bundle_that_has_expired(plane, client):
    source = archived(client)
    middle = merge(client, {"job": source.job})
    last = merge(client, {"job": middle.job})
    plane.run("policy", "move", middle.job, "brief", "--yes")
    eventually(lambda: client.status(middle.job).state == "erased")
    assert fetched(client, last.job)
    plane.run("erase", source.job, "--reason", "gdpr")
    assert client.status(last.job).state == "erased"


def test_a_crash_just_after_the_last_bundle_of_a_chain_is_struck_off_leaves_no_source_waiting(plane, client):
    source = archived(client)
    middle = merge(client, {"job": source.job})

    def say(link):
        subject = Subject(middle.tenant, middle.document, middle.job)
        assert plane.inside(
            lambda inside: lineage.link(inside, subject, "never-accepted", link, "t", "t")
        ).applied

    say(Link.REGISTERED)
    plane.run("policy", "move", middle.job, "brief", "--yes")
    eventually(lambda: client.status(middle.job).state == "erased")
    say(Link.ERASED)  # and nothing more, as if the disposer had died here
    fates = lambda: [c.disposition for c in client.ledger(source.job).copies if c.kind == "bundle"]  # noqa: E731
    eventually(lambda: fates() == ["deleted"])
