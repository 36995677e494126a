"""Search, from a submitted document to a hit, and to its being forgotten."""

import asyncio
import io
from contextlib import closing

import psycopg
import pytest
from e2e.harness import Deployment, archived, eventually, typed

from scanledger.corpus import drawing, marks
from scanledger.ledger.search_sources import Hasher
from scanledger.processors.indexer import Indexer, places_of
from scanledger.projections.search import Index, pack
from scanledger.schemas.denial import Denied
from scanledger.schemas.search import Hits, Source
from scanledger.schemas.views import Status


def ask(client, query, **more):
    return client.call("POST", "/v1/search", Hits, body={"q": query, **more})


def search(client, query, **more):
    """The answer, once the index has everything that is archived."""
    return eventually(lambda: not (found := ask(client, query, **more)).catching_up and found)


def jobs(client, query):
    return [hit.job for hit in search(client, query).hits]


def shown(hit):
    return [(m.source, m.page, [m.snippet[mark.start : mark.end] for mark in m.marks]) for m in hit.matches]


def sql(plane, statement, *values):
    database = plane.site.database
    with psycopg.connect(database.url, **database.options()) as connection:
        cursor = connection.execute(statement, values or None)
        return cursor.fetchall() if cursor.description else None


def sources_held(plane, job):
    terms = sql(plane, "SELECT DISTINCT unnest(terms) >> 60 FROM search_entries WHERE job = %s", job)
    places = sql(plane, "SELECT DISTINCT last_term >> 60 FROM search_places WHERE job = %s", job)
    return {list(Source)[number] for (number,) in terms + places}


def index_late(plane, job, source, text):
    """As an indexer that read the document before it was deleted, and writes only now."""

    async def write(inside):
        found = (await inside.reads.job(job)).job
        places = places_of(await Hasher.of(inside, found.tenant), source, [(1, text)])
        await Index(inside.reads).store(found, [source], pack([places]), None)

    plane.inside(write)


def erase(client, job):
    client.call("POST", f"/v1/jobs/{job}/erasure", Status)
    assert client.wait(job, 120).state == "erased"


def labelled():
    sheet = drawing.sheet(["Parcel received in good order"], size=(4, 2))
    marks.print_barcode(sheet, "RR123456789CN", (60, 220))
    return drawing.encode([drawing.scanned(sheet)], "PNG")


@pytest.fixture(scope="module")
def archive(plane):
    tenant = plane.add_tenant()
    with plane.client(tenant) as client:
        pages = (
            "Cover note for Müller",
            "A crate arrived",
            "Müller says crate 1Z 999 AA1 01 2345 6784 broke",
        )
        documents = {
            "claim": (typed(*pages), {"metadata": {"parties": [{"insurer": "Zürich Quokkasure 東京都"}]}}),
            "label": (labelled(), {}),
            "note": (typed("Another crate"), {"profile": "previews"}),
        }
        sent = {name: client.submit(file, name, **terms).job for name, (file, terms) in documents.items()}
        assert {client.wait(job, 120).state for job in sent.values()} == {"archived"}
        yield tenant, client, sent


def test_a_hit_names_the_page_that_has_all_the_words(archive):
    _, client, sent = archive
    (hit,) = search(client, "CRATE muller").hits
    assert (hit.job, hit.document, hit.revision) == (sent["claim"], "claim", 1)
    assert shown(hit) == [("text", 3, ["Müller", "crate"])]
    assert jobs(client, "crate parcel") == []


def test_text_metadata_and_barcodes_are_all_searched(archive):
    _, client, _ = archive
    found = {query: shown(*search(client, query).hits) for query in ("1z999aa1-0123456784", "京都 broke")}
    assert found["1z999aa1-0123456784"] == [("text", 3, ["1Z 999 AA1 01 2345 6784"])]
    assert sorted(found["京都 broke"]) == [("metadata", None, ["京都"]), ("text", 3, ["broke"])]
    assert shown(*search(client, "RR 123 456 789 CN").hits) == [("barcode", 1, ["RR123456789CN"])]


def test_hits_come_newest_first_a_page_at_a_time(plane, archive):
    tenant, client, sent = archive
    first = search(client, "crate", limit=1)
    second = plane.http(tenant).get("/v1/search", params={"q": "crate", "limit": 1, "after": first.next})
    assert [first.hits[0].job, second.json()["hits"][0]["job"]] == [sent["note"], sent["claim"]]
    assert second.json()["next"] is None and second.headers["Cache-Control"] == "no-store"


def test_a_search_finds_only_what_its_caller_could_retrieve(plane, archive, client):
    tenant, _, sent = archive
    reader, sender = plane.client(tenant, "retrieve"), plane.client(tenant, "retrieve-source")
    assert (jobs(reader, "broke"), jobs(reader, "zurich")) == ([sent["claim"]], [])
    assert (jobs(sender, "broke"), jobs(sender, "zurich")) == ([], [sent["claim"]])
    assert jobs(plane.client(tenant, profiles=["previews"]), "crate") == [sent["note"]]
    assert jobs(client, "crate") == []
    for caller, more, status in (
        (plane.client(tenant, "observe"), {}, 403),
        (client, {"tenant": tenant}, 404),
    ):
        with pytest.raises(Denied) as denied:
            ask(caller, "crate", **more)
        assert denied.value.problem.status == status


def test_a_snippet_is_a_logged_read_and_no_word_is_kept(plane, archive):
    _, client, sent = archive
    search(client, "quokkasure")
    before = len(client.history(sent["claim"]).records)
    assert ask(client, "quokkasure").hits
    (read,) = client.history(sent["claim"]).records[before:]
    assert (read.verdict, read.reason, read.details["kind"]) == ("applied", "search", "metadata")
    rows = sql(
        plane, "SELECT e::text::bytea FROM search_entries e UNION ALL SELECT places FROM search_places"
    )
    kept = [row for (row,) in rows] + [record.value() for record in plane.records(plane.site.topics.events)]
    kept += [plane.log(part).encode() for part in plane.processes]
    assert rows and not any(b"quokkasure" in item.lower() for item in kept)


@pytest.mark.parametrize(
    ("body", "status"),
    [(b'{"q": " -- "}', 422), (b'{"q": "a", "limt": 1}', 422), (b"crate", 422), (b" " * 1_000_001, 413)],
    ids=range(4),
)
def test_a_bad_question_is_refused(plane, archive, body, status):
    assert plane.http(archive[0]).post("/v1/search", content=body).status_code == status


def test_the_command_prints_page_and_snippet(plane, archive):
    tenant, client, sent = archive
    search(client, "crate")
    printed = plane.run("search", "another", "CRATE", "--tenant", tenant).stdout
    assert printed == f"note  revision 1  {sent['note']}\n  page 1: Another crate\n"


def test_an_erased_job_is_forgotten(plane, client):
    job = archived(client, typed("Ephemeral words"), metadata={"name": "Ada"}).job
    assert jobs(client, "ephemeral ada") == [job]
    assert sources_held(plane, job) == {"text", "metadata"}
    erase(client, job)
    assert sources_held(plane, job) == set() and jobs(client, "ephemeral") == []
    terms = [copy for copy in client.ledger(job).copies if copy.kind.startswith("search-terms")]
    assert [copy.disposition for copy in terms] == ["deleted"] * 3


def test_terms_expire_with_their_artifact_while_the_job_lives_on(plane, client):
    job = archived(client, typed("Lasting words"), metadata={"name": "Ada"}, policy="copy-only").job
    eventually(
        lambda: ("metadata", "deleted") in {(c.kind, c.disposition) for c in client.ledger(job).copies}
    )
    index_late(plane, job, Source.METADATA, "Ada")
    assert (jobs(client, "lasting"), jobs(client, "ada")) == ([job], [])
    assert sources_held(plane, job) == {"text"}


@pytest.fixture(scope="module")
def unindexed(services, tmp_path_factory):
    """A plane whose indexer the test runs."""
    with closing(Deployment(tmp_path_factory.mktemp("plane"), services)) as plane:
        plane.up("api", "worker").start("projector", "worker", "project", "dispatch")
        yield plane


def test_a_late_indexer_cannot_bring_an_erased_job_back(unindexed):
    client = unindexed.client(unindexed.add_tenant())
    erased, kept = (archived(client).job for _ in range(2))
    erase(client, erased)
    for job in (erased, kept):
        index_late(unindexed, job, Source.TEXT, "Ephemeral words")
    assert (sources_held(unindexed, erased), sources_held(unindexed, kept)) == (set(), {"text"})


def test_the_index_outlasts_a_replay_and_is_rebuilt_from_the_vault(unindexed):
    plane = unindexed
    client, s3, bucket = plane.client(plane.add_tenant()), plane.s3(), plane.site.buckets.documents
    sent = [client.submit(typed(f"Crate {name}"), name).job for name in ("lost", "whole")]
    lost, whole = (client.wait(job, 120).job for job in sent)
    assert ask(client, "crate") == Hits((), None, catching_up=True)

    (key,) = (copy.placement.key for copy in client.ledger(lost).copies if copy.kind == "text")
    sealed = s3.get_object(bucket, key).read()
    s3.remove_object(bucket, key)

    async def two_at_once(inside):
        await asyncio.gather(Indexer(inside).step(), Indexer(inside).step())

    plane.inside(two_at_once)
    assert jobs(client, "crate") == [whole]
    s3.put_object(bucket, key, io.BytesIO(sealed), len(sealed))
    sql(plane, "UPDATE search_entries SET retry = retry - interval '1 hour'")
    plane.inside(two_at_once)
    before = ask(client, "crate")
    assert [hit.job for hit in before.hits] == [whole, lost]

    plane.run("replay")
    assert ask(client, "crate") == before

    plane.kill("projector")
    database = plane.site.database
    sql(plane, f"DROP SCHEMA {database.schema}, {database.search_schema} CASCADE")
    plane.start("core")
    assert search(client, "crate") == before
