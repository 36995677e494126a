import json

import pytest
from e2e.harness import archived, eventually, fetched, typed, unique

from scanledger.schemas import codec
from scanledger.schemas.denial import Denied
from scanledger.schemas.messages import Outcome, Promotion
from scanledger.schemas.views import Status


def in_review(client, **terms):
    status = client.wait(
        client.submit(typed("No claim number here"), unique("claim"), profile="claim", **terms).job
    )
    assert status.state == "review"
    return status


def test_an_output_that_fails_the_gate_is_for_reviewers_only_and_shows_on_outcomes(plane, tenant, client):
    status = in_review(client)
    assert (status.reason, (status.review_by - status.updated).days) == ("field-missing", 3)
    with pytest.raises(Denied, match="audit or review"):
        fetched(plane.client(tenant, "retrieve"), status.job)
    assert fetched(plane.client(tenant, "review"), status.job).startswith(b"%PDF")

    def told():
        outcomes = (
            codec.decode(m.value(), Outcome) for m in plane.records(plane.site.topics.outcomes(tenant))
        )
        return [(outcome.reason, outcome.review_by) for outcome in outcomes if outcome.state == "review"]

    assert eventually(told) == [("field-missing", status.review_by)]
    assert plane.records(plane.site.topics.promoted(tenant)) == []


def test_a_release_is_a_waiver_in_the_evidence_and_on_the_promoted_record(plane, tenant, client):
    job = in_review(client).job
    assert plane.json("review", "release", job, "--reason", "seen-on-page")["state"] == "archived"
    waiver = json.loads(fetched(client, job, "evidence"))["waiver"]
    assert (waiver["checks"], waiver["principal"], waiver["reason"]) == (
        ["field-missing"],
        "operator",
        "seen-on-page",
    )
    (record,) = eventually(lambda: plane.records(plane.site.topics.promoted(tenant)))
    assert codec.decode(record.value(), Promotion).waiver.checks == ("field-missing",)
    assert "not in review" in plane.run("review", "release", job, "--reason", "again", status=1).stderr


def test_a_retry_runs_the_job_again_and_a_rejection_ends_it(plane, client):
    job = in_review(client).job
    plane.run("review", "retry", job, "--reason", "second-look")
    assert client.wait(job).state == "review"
    assert sum(record.event == "Judged" for record in client.history(job).records) == 2
    rejected = plane.json("review", "reject", job, "--reason", "wrong-form")
    assert (rejected["state"], rejected["reason"]) == ("rejected", "wrong-form")


def test_a_release_in_bulk_waives_only_the_named_check(plane, tenant, client):
    client.submit(typed("CLM-12345"), "fine", profile="claim")
    jobs = [in_review(client).job, in_review(client, metadata={"expected_pages": 2}).job]
    release = ("review", "release", "--tenant", tenant, "--reason", "batch", "--because")
    plane.run(*release, "field-missing", "--dry-run")
    assert "not named" in plane.run(*release, "unexpected-page-count", status=1).stderr
    assert [client.status(job).state for job in jobs] == ["review", "review"]
    plane.run(*release, "field-missing")
    assert [client.status(job).state for job in jobs] == ["archived", "review"]


def test_a_paused_tenant_is_refused_and_its_jobs_stand_still(plane, tenant, client):
    job = in_review(client).job
    plane.operator().call("PUT", f"/v1/tenants/{tenant}/pause", dict)
    assert plane.http(tenant).put("/v1/documents/d/revisions/1", content=typed()).json()["reason"] == "paused"
    due = client.call("POST", f"/v1/jobs/{job}/retry", Status, {"reason": "second-look"})
    archived(plane.client(plane.add_tenant()))
    assert not due.settled and client.status(job).version == due.version
    plane.operator().call("DELETE", f"/v1/tenants/{tenant}/pause", dict)
    assert client.wait(job, 120).state == "review"
