import base64
import hashlib
import json
import os
import resource
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

import httpx
import psutil
import pytest
from e2e.harness import archived, fetched, typed

from scanledger.producers.spool import Spool
from scanledger.schemas.identity import Identity, revision_prefix
from scanledger.schemas.limits import Limits
from scanledger.services import Outage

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
        ({"content": typed(), "params": {"original_date": "20200131"}}, 422, "invalid-request"),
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


def test_memory_does_not_grow_with_the_size_of_an_upload_or_download(plane, client, http):
    archived(client)
    api = psutil.Process(plane.processes["api"].pid)
    before = peak = api.memory_info().rss
    with ThreadPoolExecutor(1) as pool:
        moved = pool.submit(
            lambda: len(fetched(client, http.put(PATH, content=megabytes(150)).json()["job"], "source"))
        )
        while not wait([moved], 0.005).done:
            peak = max(peak, api.memory_info().rss)
    assert moved.result() == 150_000_009
    assert peak - before < 30_000_000


def test_a_json_body_is_bounded_before_anyone_is_authenticated(plane):
    response = httpx.post(f"{plane.url}/v1/erasures", json={"jobs": ["0" * 64] * 20_000})
    assert response.status_code == 413


def test_a_dry_run_in_the_wrong_place_is_refused_and_never_carried_out(client, http):
    job = client.submit(typed(), "doc").job
    response = http.post("/v1/erasures?dry_run=true", json={"jobs": [job]})
    assert (response.status_code, response.json()["field"]) == (422, "dry_run")
    assert http.post(f"/v1/jobs/{job}/erasure", json={"dry_run": True}).status_code == 422
    principal = f"/v1/principals/{http.get('/v1/me').json()['principal']}"
    assert http.request("DELETE", principal, json={"dry_run": True}).status_code == 422
    assert http.get(f"/v1/jobs/{job}").json()["erasure"] is None


def test_what_a_list_names_twice_is_done_once_and_answered_twice(client, http):
    job = client.submit(typed(), "doc").job
    for action in ("place", "release"):
        answers = http.post(f"/v1/holds/case/{action}", json={"jobs": [job] * 1000}).json()["answers"]
        assert [answer["problem"] for answer in answers] == [None] * 1000
    events = [record.event for record in client.history(job).records if record.event.startswith("Hold")]
    assert events == ["HoldPlaced", "HoldReleased"]


@pytest.mark.parametrize(
    ("path", "body", "media_type", "cause"),
    [
        ("/v1/erasures", '{"jobs": [}', "json", "body: It is not JSON"),
        ("/v1/erasures", '{"jobs": []}', "x-www-form-urlencoded", "Content-Type: application/json"),
        ("/v1/erasures", '{"\\ud800": 1}', "json", "valid string"),
        ("/v1/documents/claims%2F7/erasure", "", "json", "slash"),
        ("/v1/erasures/", "{}", "json", "no such route"),
    ],
)
def test_a_slip_in_a_request_is_named(http, path, body, media_type, cause):
    response = http.post(path, content=body, headers={"Content-Type": f"application/{media_type}"})
    assert response.is_client_error and cause in response.json()["detail"]


def test_a_spool_that_fills_its_disk_is_an_outage_also_as_it_is_closed(tmp_path):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000_000, usual[1]))
    try:
        with pytest.raises(Outage, match="spool"), closing(Spool(tmp_path, Limits())) as spool:
            spool.fill([bytes(1000)] * 21_000)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
