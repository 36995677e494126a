"""A second API process on the shared plane. It alone trusts an OIDC issuer, and its size limit is small."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest
from e2e.harness import Deployment, eventually, typed, unique
from e2e.test_access_oidc import mock_issuer

from scanledger.schemas.identity import revision_prefix


@pytest.fixture(scope="module")
def issuer():
    with mock_issuer() as server:
        yield server


@pytest.fixture(scope="module")
def second(plane, services, issuer, tmp_path_factory):
    settings = f"""
        [custody]
        master_key = "{plane.site.master_key}"
        [limits]
        megabytes = 2
        [oidc]
        issuer = "{issuer.url}"
        audience = "scanledger"
    """
    with closing(Deployment(tmp_path_factory.mktemp("api"), services, settings, region=plane.region)) as own:
        own.start("api")
        eventually(own.ready)
        yield own


@pytest.fixture
def both(plane, second, tenant):
    """A client of each process, with one token."""
    with plane.http(tenant) as one, plane.http(tenant) as other:
        other.base_url, other.headers = second.url, one.headers
        yield one, other


def test_a_race_between_two_api_processes_has_one_winner_and_leaves_no_loser(plane, tenant, both):
    for _ in range(5):
        document, sources = unique("race"), [typed(), typed()]
        paths = [f"/v1/documents/{document}/revisions/1"] * 2
        with ThreadPoolExecutor(2) as pool:
            answers = list(
                pool.map(lambda http, path, body: http.put(path, content=body), both, paths, sources)
            )
        assert sorted(answer.status_code for answer in answers) == [202, 409]
        assert len({key.split("/")[2] for key in plane.objects(revision_prefix(tenant, document, 1))}) == 1


def test_each_request_about_a_document_may_reach_another_process(both):
    (one, other), path, files = both, "/v1/documents/d/revisions/1", {"file": typed(), "metadata": '{"a": 1}'}
    job = one.put(path, files=files).headers["Location"]
    assert other.put(path, files=files).status_code == 200
    assert other.get(job, params={"wait": 60}).json()["state"] == "archived"
    assert other.get(f"{job}/artifacts/thumbnail").content == one.get(f"{job}/artifacts/thumbnail").content
    feed = one.get("/v1/promotions", params={"wait": 60}).json()
    assert len(feed["entries"]) == 1
    assert other.get("/v1/promotions", params={"after": feed["next"]}).json()["entries"] == []
    one.put("/v1/documents/d/holds/case")
    assert other.post(f"{job}/erasure").json()["erasure"]["state"] == "blocked"
    one.delete("/v1/documents/d/holds/case")
    eventually(lambda: other.get(job, params={"wait": 60}).json()["state"] == "erased")
    assert one.get(f"{job}/artifacts/pdf").status_code == 410


def test_a_token_that_one_process_revokes_stops_on_the_other(both):
    one, other = both
    principal = other.get("/v1/me").json()["principal"]
    assert one.delete(f"/v1/principals/{principal}").status_code == 204
    eventually(lambda: other.get("/v1/me").status_code == 401)


def test_a_tenant_that_two_processes_add_at_once_keeps_the_regions_that_one_named(plane, both):
    path, bodies = f"/v1/tenants/{unique('t')}", [{}, {"regions": ["elsewhere"]}]
    operator = {"Authorization": f"Bearer {plane.home.token_file.read_text().strip()}"}
    with ThreadPoolExecutor(2) as pool:
        _, named = pool.map(lambda http, body: http.put(path, json=body, headers=operator), both, bodies)
    assert named.json()["regions"] == ["elsewhere"]


def test_a_stream_past_the_size_cap_is_refused(both):
    response = both[1].put("/v1/documents/d/revisions/1", content=iter([b"%PDF-1.7\n", *[bytes(10**6)] * 2]))
    assert (response.status_code, response.json()["reason"]) == (413, "too-large")
    assert response.json()["validator"]


def test_a_jwt_acts_for_its_tenant_under_its_opaque_subject(plane, tenant, second, issuer):
    http = httpx.Client(base_url=second.url, timeout=90, verify=False, trust_env=False)

    def call(method, path, content=None, **claims):
        headers = {"Authorization": f"Bearer {issuer.token(**{'tenant': tenant} | claims)}"}
        return http.request(method, path, content=content, headers=headers)

    job = call("PUT", "/v1/documents/d/revisions/1", typed()).json()["job"]
    assert '"principal":"oidc/u-1"' in call("GET", f"/v1/jobs/{job}/history").text
    assert not any(b"example.invalid" in record.value() for record in plane.records(plane.site.topics.events))
    assert call("POST", f"/v1/jobs/{job}/erasure").status_code == 403
    assert call("GET", f"/v1/jobs/{job}", tenant=plane.add_tenant()).status_code == 404
    assert call("GET", f"/v1/jobs/{job}", profiles=["drill"]).status_code == 404
    assert call("GET", "/v1/jobs", tenant="nobody").status_code == 403
    assert call("GET", "/v1/health", scope="admin").status_code == 403
    assert call("GET", "/v1/health", scope="admin", tenant=None).status_code == 401
