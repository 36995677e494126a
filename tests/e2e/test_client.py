import io
import json
import pickle
import subprocess
import sys
from datetime import date
from itertools import islice

import httpx
import pytest
from e2e.clients import KAFKA_TERMS, Relay, issued, serving
from e2e.harness import archived, fetched, typed

from scanledger.producers.client import Client
from scanledger.producers.kafka_client import KafkaClient
from scanledger.schemas import codec
from scanledger.schemas.denial import Denied
from scanledger.schemas.feed import Feed
from scanledger.schemas.messages import Promotion
from scanledger.services import Outage, SetupError


def test_the_clients_import_neither_the_ocr_stack_nor_the_server():
    program = "import sys, scanledger.producers.kafka_client; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-P", "-c", program], text=True).split()
    heavy = {
        "numpy",
        "cv2",
        "PIL",
        "openvino",
        "pikepdf",
        "pypdfium2",
        "ocrmypdf",
        "faust",
        "psycopg",
        "fastapi",
    }
    assert "confluent_kafka" in modules and heavy.isdisjoint(modules)
    own = {name.split(".")[1] for name in modules if name.startswith("scanledger.")}
    assert own == {"producers", "schemas", "services", "client_settings", "log"}


def test_a_token_goes_over_plain_http_only_to_loopback_unless_told():
    # Making a client opens no connection.
    for url in ("http://archive.invalid", "http://127.0.0.1.invalid", "http://localhost.invalid:80"):
        with pytest.raises(SetupError, match="Plain HTTP"):
            Client(url, "secret")
        Client(url, "secret", allow_http=True).close()
    for url in ("http://localhost:1", "http://127.0.0.1:1", "http://[::1]:1"):
        Client(url, "secret").close()
    for url in ("archive.invalid", "ftp://archive.invalid", "https://me:secret@archive.invalid"):
        with pytest.raises(SetupError, match="Write the URL"):
            Client(url, "secret")


def test_a_lost_answer_is_asked_for_again_and_doubles_nothing(plane, tenant):
    lost = set()

    def lose_the_first_answer(method, path, forward):
        response = forward()
        if method == "GET" or path in lost:
            return response
        return lost.add(path)

    with serving(Relay(plane.url, lose_the_first_answer)) as url, Client(url, plane.token(tenant)) as client:
        again = client.reprocess(client.submit(typed(), "doc").job, profile="plain")
        revisions = client.call("GET", "/v1/documents/doc", dict)["revisions"]
    assert len(lost) == 2
    assert [one["revision"] for one in revisions] == [1, 2] and revisions[1]["job"] == again.job


def test_a_busy_plane_is_waited_for_past_all_patience_but_an_outage_is_not():
    answers = [httpx.Response(429, headers={"Retry-After": "1"}), httpx.Response(200, json="done")]
    waits = []
    with serving(lambda *_: answers.pop(0) if answers else httpx.Response(503)) as url:
        client = Client(url, "secret", patience=0, on_busy=lambda _, seconds: waits.append(seconds))
        assert client.call("GET", "/", str) == "done" and waits == [1]
        with pytest.raises(Outage, match="503"):
            client.call("GET", "/", str)


def test_a_refusal_survives_the_way_out_of_a_process_pool():
    denied = Denied(409, "conflict", "It differs.", field="metadata")
    assert pickle.loads(pickle.dumps(denied)).problem == denied.problem


def test_a_download_that_lacks_its_digest_leaves_no_file(tmp_path):
    wrong = httpx.Response(200, content=b"%PDF-", headers={"Content-Digest": "sha-256=:AAAA:"})
    with serving(lambda *_: wrong) as url, pytest.raises(Outage):
        Client(url, "secret", patience=0).download("0" * 64, tmp_path / "out.pdf")
    assert not list(tmp_path.iterdir())


def test_the_feed_resumes_behind_what_was_finished_and_shows_what_the_grant_allows(
    plane, tenant, client, tmp_path
):
    stranger = plane.client(plane.add_tenant())
    sent = [
        client.submit(typed(), f"doc-{n}", profile=p) for n, p in enumerate(["default", "plain", "default"])
    ]
    archived(stranger)
    jobs = [client.wait(status.job).job for status in sent]

    with pytest.raises(RuntimeError):
        for number, promotion in enumerate(client.subscribe(tmp_path / "mark", idle=0)):
            if number == 1:
                raise RuntimeError("the handler failed")
            finished = promotion
    rest = list(client.subscribe(tmp_path / "mark", idle=0))
    assert rest[0] == promotion
    assert sorted(one.job for one in [finished, *rest]) == sorted(jobs)
    assert list(client.subscribe(tmp_path / "mark", idle=0)) == []

    limited = plane.client(tenant, "observe", profiles=["plain"])
    assert [one.job for one in limited.subscribe(tmp_path / "limited", idle=0)] == [jobs[1]]
    with pytest.raises(Denied, match="scope"):
        next(plane.client(tenant, "submit").subscribe(tmp_path / "none"))
    with pytest.raises(Denied, match="no such tenant"):
        stranger.call("GET", "/v1/promotions", Feed, {"tenant": tenant})
    with pytest.raises(Denied, match="not from this feed"):
        client.call("GET", "/v1/promotions", Feed, {"after": "1.2"})

    paged, page = [], Feed((), None, True)
    while page.more:
        page = client.call("GET", "/v1/promotions", Feed, {"after": page.next, "limit": 1})
        paged += [entry.promotion for entry in page.entries]
    assert paged == [finished, *rest]

    later = client.submit(typed(), "later")
    assert next(client.subscribe(tmp_path / "mark")).job == later.job


def test_a_document_goes_in_and_comes_out_over_kafka(plane, tenant, tmp_path):
    settings, source = issued(plane, tenant, tmp_path), typed()
    (tmp_path / "scan.pdf").write_bytes(source)
    terms = KAFKA_TERMS | {"metadata": {"claim": "Zoë"}, "original_date": date(2020, 2, 1)}
    with KafkaClient(settings) as kafka, Client.from_settings(settings) as http:
        tickets = [
            kafka.send(tmp_path / "scan.pdf", "doc", **terms),
            kafka.send(typed(), "other", **KAFKA_TERMS),
        ]
        junk = kafka.send(b"not a scan", "junk", **KAFKA_TERMS)
        assert [kafka.wait(ticket, 120).state for ticket in tickets] == ["archived", "archived"]
        with pytest.raises(Denied) as refusal:
            kafka.wait(junk, 120)
        assert refusal.value.problem.reason == "not-a-document"

        repeat = kafka.submit(source, "doc", **terms, timeout=120)
        assert repeat.job == tickets[0].job == http.submit(source, "doc", **terms).job
        assert kafka.wait(repeat, 120).state == "archived"
        with pytest.raises(Denied, match="metadata differs"):
            kafka.submit(source, "doc", **KAFKA_TERMS, timeout=120)
        kafka.api.fetch(repeat.job, pdf := io.BytesIO())
        assert pdf.getvalue().startswith(b"%PDF")
        assert json.loads(fetched(plane.client(tenant), repeat.job, "metadata")) == terms["metadata"]

        # The second is handed over, but the caller never comes back from it.
        first, second = islice(kafka.subscribe("billing"), 2)
        assert list(kafka.subscribe("billing", idle=2)) == [second]
    on_the_topic = [
        codec.decode(m.value(), Promotion) for m in plane.records(plane.site.topics.promoted(tenant))
    ]
    assert len(on_the_topic) == 2 and first in on_the_topic and second in on_the_topic


def test_kafka_credentials_that_are_turned_down_are_no_outage(plane, tenant, tmp_path):
    path = issued(plane, tenant, tmp_path)
    settings = json.loads(path.read_text())
    settings["kafka"]["password"] = "mistyped"
    path.write_text(json.dumps(settings))
    with KafkaClient(path) as kafka, pytest.raises(Denied, match="issued again"):
        kafka.send(typed(), "doc", **KAFKA_TERMS)
