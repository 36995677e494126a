"""What a release stored, loaded into empty services, opens whole. See tests/stored/README.md."""

from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256

import httpx
import pytest
from e2e.harness import eventually, fetched
from msgspec.structs import replace
from stored.sample import SAMPLES, as_far_as

from scanledger.producers.client import Client, read_settings
from scanledger.schemas import codec
from scanledger.schemas.messages import Outcome, Promotion
from scanledger.schemas.views import Status


def says_the_same(get, answers):
    for path, stored in answers["said"].items():
        assert as_far_as(stored, get(path).json()) == stored, path


def holds_the_same(get, answers):
    assert {path: sha256(get(path).content).hexdigest() for path in answers["digests"]} == answers["digests"]
    eventually(lambda: not get("/v1/search?tenant=acme&q=none").json()["catching_up"])
    for path, stored in answers["searches"].items():
        assert as_far_as(stored, get(path).json()) == stored, path


def goes_on(client, jobs):
    """Finishes what was under way, and makes something new of old OCR output. Gives what was promoted."""
    pieces = [{"job": jobs["scanned"], "pages": [2, 2]}]
    bundle = client.call("POST", "/v1/bundles", Status, body={"pieces": pieces, "profile": "default"}).job
    promoted = [jobs["processing"], jobs["validating"], bundle]
    assert [client.wait(job, 120).state for job in promoted] == ["archived"] * 3
    assert b"Albatross" in fetched(client, bundle, "text")
    return promoted


def tells_only_what_is_new(plane, sample, promoted):
    def told(topic, kind):
        records = [message.value() for message in plane.records(plane.site.topics.named(topic))]
        for record in sample.records(topic):
            records.remove(record)
        return [codec.decode(record, kind).job for record in records]

    eventually(lambda: set(told("promoted.acme", Promotion)) >= set(promoted))
    assert sorted(told("promoted.acme", Promotion)) == sorted(promoted)
    assert set(told("outcomes.acme", Outcome)) == set(promoted)
    assert told("promoted.default", Promotion) == []


@pytest.mark.parametrize("sample", SAMPLES, ids=str)
def test_what_a_release_stored_opens_whole(deploy, sample):
    plane, answers = deploy(region=sample.region), sample.answers()
    sample.copy_into(plane)
    plane.up("api", "core")
    token = (sample.path / "home" / "operator.token").read_text().strip()
    headers = {"Authorization": f"Bearer {token}"}
    with httpx.Client(base_url=plane.url, headers=headers, timeout=90, trust_env=False) as http:
        says_the_same(http.get, answers)
        holds_the_same(http.get, answers)
    plane.start("worker", "worker", "validate", "render", "promote", "dispose")
    with Client.from_settings(replace(read_settings(sample.path / "client.json"), url=plane.url)) as client:
        tells_only_what_is_new(plane, sample, goes_on(client, answers["jobs"]))
    with ThreadPoolExecutor() as pool:
        checked = pool.submit(plane.json, "ledger", "check")
        verified = plane.json("audit", "verify", "--since", sample.path / "export" / "checkpoint.txt")
    assert checked.result()["faults"] == []
    assert verified["origin"] == sample.json("export/manifest")["checkpoint"].split()[0]
