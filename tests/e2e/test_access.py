"""Who may do what through the API."""

import hashlib
import re

import httpx
import msgspec
import pytest
from e2e.harness import ALL_SCOPES, archived, typed, unique

from scanledger.schemas.denial import Denied
from scanledger.schemas.views import Principal

OBSERVERS = {"observe", "audit", "review"}
DIGEST = "0" * 64
ROUTES = {
    "PUT /v1/documents/{document}/revisions/{revision}": {"submit"},
    "GET /v1/jobs": OBSERVERS,
    "GET /v1/jobs/{job}": OBSERVERS,
    "GET /v1/jobs/{job}/history": OBSERVERS,
    "GET /v1/jobs/{job}/ledger": OBSERVERS,
    "GET /v1/documents/{document}": OBSERVERS,
    "GET /v1/jobs/{job}/erasure": {"observe", "audit", "erase"},
    "POST /v1/jobs/{job}/release": {"review"},
    "POST /v1/jobs/{job}/retry": {"review"},
    "POST /v1/jobs/{job}/reject": {"review"},
    "PUT /v1/documents/{document}/holds/{hold}": {"hold"},
    "DELETE /v1/documents/{document}/holds/{hold}": {"hold"},
    "POST /v1/holds/{hold}/place": {"hold"},
    "POST /v1/holds/{hold}/release": {"hold"},
    "POST /v1/jobs/{job}/erasure": {"erase"},
    "POST /v1/documents/{document}/erasure": {"erase"},
    "POST /v1/erasures": {"erase"},
    "PUT /v1/documents/{document}/policy/{policy}": {"admin"},
    "DELETE /v1/previews": {"admin"},
    "GET /v1/tenants": {"admin"},
    "GET /v1/principals": {"admin"},
    "POST /v1/principals/{principal}": {"admin"},
    "DELETE /v1/principals/{principal}": {"admin"},
    # These are for an operator of the whole plane.
    "PUT /v1/tenants/{tenant}/pause": set(),
    "DELETE /v1/tenants/{tenant}/pause": set(),
    "GET /v1/health": set(),
}
EXAMPLES = {"job": DIGEST, "output_sha256": DIGEST, "source_sha256": DIGEST, "kind": "pdf", "policy": "keep"}
EXAMPLES |= {"time": "2030-01-31"}


def send(http, route, required=(), body=None, **values):
    """Any parameter that has no example can be `1`."""
    value = lambda name: (EXAMPLES | values).get(name, "1")  # noqa: E731
    method, path = route.split()
    path = re.sub(r"{(\w+)}", lambda name: value(name[1]), path)
    return http.request(method, path, params={name: value(name) for name in required}, json=body)


@pytest.fixture(scope="module")
def routes(plane):
    """Every route that the API says it has, so that a new one is covered too."""
    paths = httpx.get(f"{plane.url}/openapi.json", trust_env=False).json()["paths"]
    return {f"{method.upper()} {path}": about for path in paths for method, about in paths[path].items()}


@pytest.fixture(scope="module")
def job(plane):
    with plane.client(plane.add_tenant()) as owner:
        return archived(owner, profile="plain")


def test_each_scope_allows_just_its_own_routes(plane, tenant):
    callers = {scope: plane.http(tenant, scope) for scope in ALL_SCOPES}
    allowed = {
        route: {scope for scope, http in callers.items() if send(http, route).status_code != 403}
        for route in ROUTES
    }
    assert allowed == ROUTES


@pytest.mark.parametrize(
    ("artifact", "readers"),
    [("pdf", {"retrieve", "audit"}), ("source", {"retrieve-source"})],
)
def test_only_some_scopes_read_an_archived_document(plane, job, artifact, readers):
    path = f"/v1/jobs/{job.job}/artifacts/{artifact}"
    answers = {scope: plane.http(job.tenant, scope).get(path).status_code for scope in ALL_SCOPES}
    assert answers == {scope: 200 if scope in readers else 403 for scope in ALL_SCOPES}


def test_whatever_names_a_job_or_changes_anything_needs_a_token(plane, routes):
    guarded = [r for r in routes if " /v1/" in r and (re.search("job|document", r) or "GET" not in r)]
    for headers in ({}, {"Authorization": "Bearer sl_guess"}):
        with httpx.Client(base_url=plane.url, headers=headers, trust_env=False) as http:
            assert {r for r in {*guarded, *ROUTES} if send(http, r).status_code != 401} == set()


@pytest.mark.parametrize("outsider", ["another tenant", "another profile"])
def test_a_job_out_of_sight_is_not_found_on_any_route(plane, tenant, routes, job, outsider):
    http = plane.http(tenant) if outsider == "another tenant" else plane.http(job.tenant, profiles=["claim"])
    named = {r: about for r, about in routes.items() if re.search(r"{job}|{document}(?!/revisions)", r)}
    assert len(named) >= 14
    for route, about in named.items():
        required = [p["name"] for p in about["parameters"] if p["in"] == "query" and p.get("required")]
        hidden, missing = (
            send(http, route, required, {} if "requestBody" in about else None, **names)
            for names in ({"job": job.job, "document": job.document}, {})
        )
        assert (hidden.status_code, hidden.json()) == (404, missing.json()), route
    assert http.get("/v1/jobs").json()["jobs"] == []
    for path in ("/v1/erasures", "/v1/holds/x/place"):
        assert http.post(path, json={"jobs": [job.job]}).json()["answers"][0]["problem"]["status"] == 404


def test_a_tenant_cannot_be_named_by_another(plane, tenant, job):
    http, other = plane.http(tenant), {"tenant": job.tenant}
    assert http.get("/v1/jobs", params=other).status_code == 404
    assert http.put("/v1/documents/d/revisions/1", params=other, content=typed()).status_code == 404
    assert http.post(f"/v1/principals/{unique('p')}", json={"scopes": ["admin"], **other}).status_code == 404
    assert http.delete("/v1/principals/operator").status_code == 404
    assert http.put(f"/v1/tenants/{unique('t')}", json={}).status_code == 403
    assert {one["tenant"] for one in http.get("/v1/principals").json() + http.get("/v1/tenants").json()} == {
        tenant
    }


def test_a_limited_grant_sees_and_makes_jobs_of_its_profiles_only(plane, job):
    http = plane.http(job.tenant, profiles=["plain"])
    assert [found["job"] for found in http.get("/v1/jobs").json()["jobs"]] == [job.job]
    assert http.put("/v1/documents/d/revisions/1?profile=claim", content=typed()).status_code == 403


def test_an_admin_cannot_issue_a_grant_wider_than_its_own(plane, tenant):
    http = plane.http(tenant, "admin", "observe", profiles=["plain", "claim"])

    def issue(scopes, profiles):
        body = {"scopes": scopes, "profiles": profiles}
        return http.post(f"/v1/principals/{unique('p')}", json=body).status_code

    assert issue(["observe"], []) == 403
    assert issue(["observe"], ["plain", "default"]) == 403
    assert issue(["erase"], ["plain"]) == 403
    assert issue(["observe"], ["plain"]) == 201


def test_a_limited_admin_neither_lists_nor_revokes_a_wider_grant(plane, tenant):
    http, path = plane.http(tenant, "admin", profiles=["plain"]), f"/v1/principals/{unique('p')}"
    plane.operator().call("POST", path, Principal, body={"tenant": tenant, "scopes": ["observe"]})
    assert [one["profiles"] for one in http.get("/v1/principals").json()] == [["plain"]]
    assert http.delete(path).status_code == 404


def test_a_misspelt_profile_is_refused(plane, tenant):
    with pytest.raises(Denied, match="no profile plian"):
        plane.token(tenant, profiles=["plian"])


def test_a_token_is_kept_as_its_digest_and_stops_at_once(plane, tenant):
    admin, name = plane.http(tenant), unique("p")
    token = admin.post(f"/v1/principals/{name}", json={"scopes": ["observe"]}).json()["token"]
    state = msgspec.json.encode(plane.inside(lambda inner: inner.reads.control())).decode()
    assert hashlib.sha256(token.encode()).hexdigest() in state
    assert token not in state
    assert admin.post(f"/v1/principals/{name}", json={"scopes": ["observe"]}).status_code == 409
    headers = {"Authorization": f"Bearer {token}"}
    assert admin.get("/v1/jobs", headers=headers).status_code == 200
    assert admin.delete(f"/v1/principals/{name}").status_code == 204
    assert admin.get("/v1/jobs", headers=headers).status_code == 401


def test_a_tenant_is_added_paused_and_resumed_while_the_plane_runs(plane):
    name = unique("t")
    plane.run("tenant", "add", name)
    assert plane.json("tenant", "pause", name)["paused"]
    assert re.search(rf"{name} +paused", plane.run("tenant", "list").stdout)
    assert not plane.json("tenant", "resume", name)["paused"]
    assert "no such tenant" in plane.run("tenant", "pause", "nobody", status=1).stderr


def test_only_an_operator_issues_a_token_for_all_tenants(plane, tenant, job):
    name, body = unique("p"), {"scopes": ["observe", "audit"], "all_tenants": True}
    assert plane.http(tenant).post(f"/v1/principals/{name}", json=body).status_code == 403
    with pytest.raises(Denied, match="not both"):
        plane.operator().call("POST", f"/v1/principals/{name}", dict, body=body | {"tenant": tenant})
    issued = plane.json("principal", "issue", name, "--scopes", "observe,audit", "--all-tenants")
    assert (issued["tenant"], issued["kafka"], issued["s3"]) == (None, None, None)
    headers = {"Authorization": f"Bearer {issued['token']}"}
    for path in (f"/v1/jobs/{job.job}", f"/v1/jobs?tenant={tenant}"):
        assert httpx.get(plane.url + path, headers=headers, trust_env=False).status_code == 200
