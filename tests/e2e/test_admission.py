import base64
import hashlib
import json
import os
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest
from e2e.harness import archived, eventually, fetched, typed, unique

from scanledger.schemas.identity import Identity, revision_prefix

PATH = "/v1/documents/claim-1/revisions/1"


@pytest.fixture
def http(plane, tenant):
    with plane.http(tenant) as connected:
        yield connected


def test_a_new_revision_is_202_and_its_job_is_the_idempotency_key(plane, tenant, http):
    source = typed()
    response = http.put(PATH, content=source)
    identity = Identity(
        tenant, "claim-1", 1, plane.region, "default", "keep", hashlib.sha256(source).hexdigest()
    )
    assert (response.status_code, response.json()["job"]) == (202, identity.job)
    assert http.get(response.headers["Location"]).json()["source_sha256"] == identity.source_sha256


def test_twenty_repeats_at_once_make_one_job_and_one_stored_source(plane, tenant, http):
    source = typed()
    with ThreadPoolExecutor(20) as pool:
        responses = list(pool.map(lambda _: http.put(PATH, content=source), range(20)))
    assert sorted(response.status_code for response in responses) == [200] * 19 + [202]
    assert len({response.json()["job"] for response in responses}) == 1
    assert (
        sum(key.endswith("source.enc") for key in plane.objects(revision_prefix(tenant, "claim-1", 1))) == 1
    )


def test_a_race_between_two_api_processes_has_one_winner_and_leaves_no_loser(plane, tenant, deploy):
    second = deploy(region=plane.region, settings=f'[custody]\nmaster_key = "{plane.site.master_key}"')
    second.start("api")
    eventually(second.ready)
    headers = {"Authorization": f"Bearer {plane.token(tenant)}"}
    for _ in range(5):
        document, sources = unique("race"), [typed(), typed()]
        urls = [f"{one.url}/v1/documents/{document}/revisions/1" for one in (plane, second)]
        with ThreadPoolExecutor(2) as pool:
            answers = list(
                pool.map(
                    lambda url, body: httpx.put(url, content=body, headers=headers, timeout=60), urls, sources
                )
            )
        assert sorted(answer.status_code for answer in answers) == [202, 409]
        assert len({key.split("/")[2] for key in plane.objects(revision_prefix(tenant, document, 1))}) == 1


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"files": {"file": typed(), "metadata": '{"a": 1}'}}, "source_sha256"),
        ({"params": {"profile": "plain"}}, "ocr_profile"),
        ({"params": {"policy": "open"}}, "retention_policy"),
        ({"metadata": '{"a": 2}'}, "metadata"),
        ({"metadata": "{}"}, "metadata"),
    ],
)
def test_the_same_revision_with_anything_else_different_is_a_conflict_that_names_it(http, change, field):
    source = typed()
    assert http.put(PATH, files={"file": source, "metadata": '{"a": 1}'}).status_code == 202
    files = change.get("files", {"file": source, "metadata": change.get("metadata", '{"a": 1}')})
    response = http.put(PATH, files=files, params=change.get("params"))
    assert (response.status_code, response.json()["field"]) == (409, field)
    assert response.headers["Content-Type"] == "application/problem+json"


def test_a_repeat_may_leave_out_what_the_first_named_and_spell_its_metadata_otherwise(http):
    source = typed()
    http.put(PATH, files={"file": source, "metadata": '{"a": 1, "b": "é"}'}, params={"profile": "plain"})
    again = json.dumps({"b": "é", "a": 1}, indent=2).encode("utf-16")
    assert http.put(PATH, files={"file": source, "metadata": again}).status_code == 200


@pytest.mark.parametrize("algorithm", ["sha-256", "sha-512"])
def test_a_content_digest_is_checked(plane, tenant, http, algorithm):
    source = typed()
    digest = base64.b64encode(hashlib.new(algorithm.replace("-", ""), source).digest()).decode()
    headers = {"Content-Digest": f"{algorithm}=:{digest}:"}
    assert http.put(PATH, content=source + b"\n", headers=headers).json()["reason"] == "digest-mismatch"
    assert plane.objects(revision_prefix(tenant, "claim-1", 1)) == []
    assert http.put(PATH, content=source, headers=headers).status_code == 202


@pytest.mark.parametrize(
    ("request_", "status", "reason"),
    [
        ({"content": b""}, 422, "empty"),
        ({"content": b"Dear sir", "headers": {"Content-Type": "application/pdf"}}, 415, "not-a-document"),
        ({"files": {"file": typed(), "metadata": "{oops"}}, 422, "invalid-metadata"),
        ({"files": {"scan": typed()}}, 422, "invalid-request"),
        ({"content": typed(), "params": {"profile": "nope"}}, 422, "unknown-profile"),
        ({"content": typed(), "params": {"policy": "nope"}}, 422, "unknown-policy"),
        ({"content": typed(), "params": {"polcy": "open"}}, 422, "invalid-request"),
        ({"content": typed(), "params": {"tenant": "default"}}, 404, "not-found"),
    ],
)
def test_bad_input_is_refused_with_its_reason_and_stores_nothing(
    plane, tenant, http, request_, status, reason
):
    response = http.put(PATH, **request_)
    assert (response.status_code, response.json()["reason"]) == (status, reason)
    assert plane.objects(revision_prefix(tenant, "claim-1", 1)) == []


def test_the_type_comes_from_the_bytes(http):
    response = http.put(PATH, content=typed(), headers={"Content-Type": "image/png"})
    assert response.json()["media_type"] == "application/pdf"


def megabytes(count):
    block = os.urandom(1_000_000)
    yield b"%PDF-1.7\n"
    yield from (block for _ in range(count))


def test_a_stream_past_the_size_cap_is_refused(http):
    response = http.put(PATH, content=megabytes(301))
    assert (response.status_code, response.json()["reason"]) == (413, "too-large")
    assert response.json()["validator"]


def test_memory_does_not_grow_with_the_size_of_an_upload_or_download(plane, client, http):
    archived(client)
    api = psutil.Process(plane.processes["api"].pid)
    before = peak = api.memory_info().rss
    with ThreadPoolExecutor(1) as pool:
        moved = pool.submit(
            lambda: len(fetched(client, http.put(PATH, content=megabytes(150)).json()["job"], "source"))
        )
        while not moved.done():
            peak = max(peak, api.memory_info().rss)
    assert moved.result() == 150_000_009
    assert peak - before < 30_000_000


def test_a_json_body_is_bounded_before_anyone_is_authenticated(plane):
    response = httpx.post(f"{plane.url}/v1/erasures", json={"jobs": ["0" * 64] * 20_000})
    assert response.status_code == 413
