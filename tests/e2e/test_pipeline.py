import hashlib
import io
import json

import pikepdf
import psycopg
import pypdfium2 as pdfium
import pytest
from e2e.harness import archived, eventually, fetched, scan, typed, unique
from PIL import Image

from scanledger.schemas import codec
from scanledger.schemas.denial import Denied
from scanledger.schemas.messages import Outcome, Promotion
from scanledger.schemas.views import DocumentView, Health, JobPage


def pages_of(pdf):
    return [page.get_textpage().get_text_range() for page in pdfium.PdfDocument(pdf)]


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "PDF"])
def test_a_scan_goes_in_and_a_searchable_pdf_comes_out(client, kind):
    source = scan("Claim CLM-48213 for turbines", kind=kind)
    status = archived(client, source)
    pdf = fetched(client, status.job)
    assert "CLM-48213" in pages_of(pdf)[0]
    assert hashlib.sha256(pdf).hexdigest() == status.output_sha256
    assert fetched(client, status.job, "source") == source
    assert b"turbines" in fetched(client, status.job, "text")
    evidence = json.loads(fetched(client, status.job, "evidence"))
    assert (evidence["source_sha256"], evidence["output_sha256"]) == (
        status.source_sha256,
        status.output_sha256,
    )


def test_the_pdf_holds_the_sources_own_jpeg(client):
    source = scan()
    with pikepdf.open(io.BytesIO(fetched(client, archived(client, source).job))) as pdf:
        assert [image.read_raw_bytes() for image in pdf.pages[0].get_images().values()] == [source]


def test_a_long_document_is_rendered_and_checked_in_ranges_and_its_temporary_files_then_go(plane, client):
    status = archived(client, scan(pages=22))
    assert [f"Sheet {n} of" in text for n, text in enumerate(pages_of(fetched(client, status.job)), 1)] == [
        True
    ] * 22
    tasks = {record.details.get("task") for record in client.history(status.job).records}
    assert {"render-1", "render-6", "render", "promote-2", "promote"} <= tasks

    def temporary():
        return {
            copy.disposition for copy in client.ledger(status.job).copies if copy.record_class == "temporary"
        }

    eventually(lambda: temporary() == {"deleted"})
    listed = [
        c.placement.key for c in client.ledger(status.job).copies if c.disposition == "present" and c.sha256
    ]
    assert sorted(plane.objects(listed[0].split("/")[0])) == sorted(listed)


def test_the_history_links_digests_versions_attempts_and_principals(client):
    status = archived(client, scan())
    records = [r for r in client.history(status.job).records if r.event != "LeaseRenewed"]
    assert [r.event for r in records] == [
        "Accepted",
        "Leased",
        "Validated",
        "Leased",
        "Rendered",
        "Leased",
        "Judged",
    ]
    accepted, _, validated, _, rendered, _, judged = (record.details for record in records)
    assert accepted["source"]["sha256"] == judged["source_sha256"] == status.source_sha256
    assert (accepted["profile_version"], accepted["retention"]["version"], judged["attempt"]) == (1, 1, 1)
    assert judged["output_sha256"] == status.output_sha256
    assert validated["validator"] and "PP-OCRv6" in rendered["rendering"]["engine"]
    assert records[0].principal.startswith("p-") and records[-1].principal.startswith("promote/")


def test_a_plain_consumer_reads_each_promotion_and_outcome(plane, tenant, client):
    good = archived(client)
    bad = client.wait(client.submit(scan()[:3000], "cut-off").job)
    assert (bad.state, bad.reason) == ("rejected", "truncated") and bad.validator and "again" in bad.message

    def outcomes():
        found = [codec.decode(m.value(), Outcome) for m in plane.records(plane.site.topics.outcomes(tenant))]
        return {(outcome.job, outcome.state) for outcome in found}

    expected = {(good.job, "accepted"), (good.job, "archived"), (bad.job, "accepted"), (bad.job, "rejected")}
    eventually(lambda: outcomes() == expected)
    (promotion,) = (
        codec.decode(m.value(), Promotion) for m in plane.records(plane.site.topics.promoted(tenant))
    )
    assert (promotion.job, promotion.output_sha256, promotion.pages) == (good.job, good.output_sha256, 1)


def test_every_read_and_refused_read_is_on_the_log_and_deliveries_are_in_the_ledger(plane, tenant, client):
    job = archived(client).job
    reader = plane.client(tenant, "retrieve")
    fetched(reader, job)
    with pytest.raises(Denied, match="retrieve-source"):
        fetched(reader, job, "source")
    reads = [record for record in client.history(job).records if record.event == "Retrieved"]
    assert [(read.details["kind"], read.verdict) for read in reads] == [
        ("pdf", "applied"),
        ("source", "forbidden"),
    ]
    (delivery,) = (copy for copy in client.ledger(job).copies if copy.recipient)
    assert (delivery.disposition, delivery.recipient) == ("outside-our-control", reads[0].principal)


def test_the_ledger_lists_each_copy_with_its_place_digest_size_and_policy(plane, client):
    status = archived(client, metadata={"claimant": "A. N. Other"})
    copies = {copy.kind: copy for copy in client.ledger(status.job).copies}
    assert {
        "source",
        "metadata",
        "pdf",
        "ocr",
        "text",
        "evidence",
        "data-key",
        "search-terms:text",
    } <= copies.keys()
    for kind in ("metadata", "ocr", "text", "evidence", "data-key"):
        place = copies[kind].placement
        assert (
            hashlib.sha256(plane.s3().get_object(place.bucket, place.key).read()).hexdigest()
            == copies[kind].sha256
        )
    assert (copies["source"].sha256, copies["source"].size) == (status.source_sha256, status.size)
    assert {(copy.policy, copy.expires, copy.placement.region) for copy in copies.values()} == {
        ("keep@1", None, plane.region)
    }


def test_metadata_is_held_to_the_profiles_schema_and_only_public_fields_reach_the_log(client):
    bad = client.wait(client.submit(typed(), unique("report"), profile="report", metadata={"by": "x"}).job)
    assert (bad.state, bad.reason) == ("rejected", "invalid-metadata")
    good = archived(client, profile="report", metadata={"period": "2030-01", "by": "Quillfeather"})
    assert good.public_fields == {"period": "2030-01"}
    assert "Quillfeather" not in repr(client.history(good.job))


def test_a_profile_can_have_previews_made_ahead(client):
    job = archived(client, typed("one", "two"), profile="previews").job
    made = {("thumbnail", 1), ("thumbnail", 2), ("page-image", 1), ("page-image", 2)}
    eventually(lambda: made <= {(copy.kind, copy.number) for copy in client.ledger(job).copies})


@pytest.mark.parametrize("kind", ["thumbnail", "page-image", "source-image"])
def test_a_preview_is_made_on_first_request_and_entered_in_the_ledger(client, kind):
    job = archived(client, scan()).job
    first = fetched(client, job, kind, page=1)
    width, height = Image.open(io.BytesIO(first)).size
    assert width == pytest.approx(2 * height, rel=0.02)
    assert fetched(client, job, kind, page=1) == first
    assert sum(copy.kind == kind for copy in client.ledger(job).copies) == 1
    with pytest.raises(Denied, match="no such"):
        fetched(client, job, kind, page=2)


def test_jobs_are_listed_by_filter_and_page_and_a_document_by_revision(client):
    jobs = [archived(client, document="claim", revision=n).job for n in (1, 2, 3)]
    first = client.call("GET", "/v1/jobs", JobPage, {"limit": 2, "state": "archived"})
    rest = client.call("GET", "/v1/jobs", JobPage, {"limit": 2, "after": first.next})
    assert [status.job for status in first.jobs + rest.jobs] == jobs[::-1] and rest.next is None
    assert client.call("GET", "/v1/jobs", JobPage, {"state": "review"}).jobs == ()
    revisions = client.call("GET", "/v1/documents/claim", DocumentView).revisions
    assert [status.superseded_by for status in revisions] == [3, 3, None]


def test_reprocessing_makes_a_new_revision_from_the_stored_source(client):
    first = archived(client, metadata={"period": "2030-01"})
    second = client.wait(client.reprocess(first.job, profile="report").job)
    assert (second.revision, second.source_sha256, second.reprocessed_from) == (
        2,
        first.source_sha256,
        first.job,
    )
    assert second.public_fields == {"period": "2030-01"}


def test_the_cli_shows_status_history_and_ledger_and_fetches(plane, client, tmp_path):
    status = archived(client)
    shown = plane.json("status", status.job)
    assert [shown[key] for key in ("job", "state", "reason", "held")] == [status.job, "archived", None, False]
    assert status.output_sha256 in plane.run("status", status.job).stdout
    plane.run("fetch", status.job, "--artifact", "text", "--out", tmp_path / "text")
    assert "one crate" in (tmp_path / "text").read_text()
    assert "Retrieved" in plane.run("history", status.job).stdout
    assert "with operator" in plane.run("ledger", status.job).stdout
    assert "no such job" in plane.run("status", "0" * 64, status=1).stderr


def test_an_undecodable_record_on_a_work_topic_is_noted_and_stops_nothing(plane, client):
    topic = plane.site.topics.named("render")
    for partition in range(plane.home.settings.work.slots):
        plane.produce(topic, b"\xc3\x01 not a task", partition=partition)
    plane.produce(topic, None, partition=0)
    archived(client)
    eventually(lambda: plane.operator().call("GET", "/v1/health", Health).skipped.get(f"{topic}/0") == 2)


def test_with_postgresql_dropped_and_replayed_every_answer_is_as_before(deploy):
    plane = deploy("[profiles.claim]\nrequired_fields = [{ name = 'claim', pattern = 'CLM' }]\n").up()
    client = plane.client("default")
    sources = {"default": [typed(), typed(), typed()[:300]], "claim": [typed()]}
    jobs = [
        client.submit(s, unique("doc"), profile=profile).job
        for profile, some in sources.items()
        for s in some
    ]
    assert [client.wait(job).state for job in jobs] == ["archived", "archived", "rejected", "review"]
    fetched(client, jobs[0])
    plane.run("hold", "place", jobs[0], "--reason", "audit")
    plane.run("erase", *jobs[:2], "--reason", "gdpr", status=1)
    stored = plane.objects()

    def answers():
        return [(client.status(job), client.history(job), client.ledger(job)) for job in jobs]

    before, database = answers(), plane.site.database
    for rebuild in (lambda: plane.run("replay"), lambda: None):  # by hand, then by the projector alone
        with psycopg.connect(database.url, autocommit=True) as connection:
            connection.execute(f"DROP SCHEMA {database.schema} CASCADE")
        rebuild()
        assert (answers(), plane.objects()) == (before, stored)
    archived(client)
