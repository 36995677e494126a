from datetime import UTC, datetime, timedelta

import pytest
from e2e.harness import archived, eventually, fetched, typed, unique

from scanledger.ledger import disposal, journal
from scanledger.schemas.denial import Denied
from scanledger.schemas.views import Status


def fates(client, job):
    return {copy.kind: copy.disposition for copy in client.ledger(job).copies}


def test_a_source_expires_by_itself_and_each_deletion_is_an_event(plane, client):
    job = archived(client, policy="copy-only", metadata={"a": 1}).job
    eventually(lambda: fates(client, job)["source"] == fates(client, job)["metadata"] == "deleted")
    with pytest.raises(Denied, match="copy-only@1"):
        fetched(client, job, "source")
    assert fetched(client, job) and client.ledger(job).copies[0].owner == "privacy"
    assert {"DisposalBegun", "Disposed"} <= {record.event for record in client.history(job).records}
    assert plane.objects(client.ledger(job).copies[0].placement.key) == []


def test_a_job_whose_records_have_all_expired_is_erased_but_not_while_in_review(plane, client):
    done = client.submit(typed(), unique("doc"), policy="brief").job
    waiting = client.wait(client.submit(typed(), unique("doc"), policy="brief", profile="claim").job)
    eventually(lambda: client.status(done).state == "erased")
    assert client.status(done).erasure.requested.reason == "retention-expired"
    assert waiting.state == "review" and set(fates(client, waiting.job).values()) == {"present"}


def test_erasure_is_blocked_by_a_minimum_that_counts_from_the_original_date(plane, client):
    made = datetime.now(UTC).replace(microsecond=0) - timedelta(days=365)
    recent = archived(client, policy="seven-years", original_date=made)
    blocked = plane.json("erase", recent.job, "--reason", "gdpr", status=1)["erasure"]
    assert (blocked["state"], datetime.fromisoformat(blocked["not_before"])) == (
        "blocked",
        made + timedelta(days=2557),
    )
    old = archived(client, policy="seven-years", original_date=made - timedelta(days=2557))
    plane.run("erase", old.job, "--reason", "gdpr")


def test_a_blocked_request_goes_ahead_when_the_minimum_ends(client):
    job = client.submit(typed(), unique("doc"), policy="a-moment").job
    assert client.call("POST", f"/v1/jobs/{job}/erasure", Status).erasure.state == "blocked"
    eventually(lambda: client.status(job).state == "erased")
    times = {record.event: record.time for record in client.history(job).records}
    assert times["ErasureBegun"] - times["Judged"] >= timedelta(days=0.00005)


def test_moving_to_another_policy_shows_first_what_it_would_delete(plane, client):
    job = archived(client).job
    shown = plane.json("policy", "move", job, "copy-only")
    assert (shown["applied"], [copy["kind"] for copy in shown["deletes_now"]]) == (False, ["source"])
    assert client.status(job).policy == "keep@1"
    plane.run("policy", "move", job, "copy-only", "--yes", "--reason", "minimise")
    eventually(lambda: fates(client, job)["source"] == "deleted")
    assert ("PolicyChanged", "minimise") in {
        (record.event, record.reason) for record in client.history(job).records
    }


def test_an_operator_can_drop_previews_which_come_back_on_request(plane, tenant, client):
    job, held = archived(client).job, archived(client).job
    thumbnail = fetched(client, job, "thumbnail")
    fetched(client, held, "thumbnail")
    plane.run("hold", "place", held, "--reason", "court")
    assert [copy["kind"] for copy in plane.json("previews", "drop", "--tenant", tenant)] == ["thumbnail"]
    assert (
        fates(client, job)["thumbnail"],
        fates(client, job)["source"],
        fates(client, held)["thumbnail"],
    ) == ("deleted", "present", "present")
    assert fetched(client, job, "thumbnail") == thumbnail


def test_a_timer_deletes_nothing_while_its_clock_disagrees_with_the_brokers(plane, client, monkeypatch):
    status = archived(client, policy="seven-years")
    client.call("POST", f"/v1/jobs/{status.job}/erasure", Status)
    for module in (disposal, journal):
        monkeypatch.setattr(module, "now", lambda: datetime.now(UTC) + timedelta(days=3000))
    plane.inside(lambda inside: disposal.Disposer(inside, "test", 1).dispose(status.job))
    assert client.status(status.job).state == "archived"


def test_a_changed_policy_is_a_new_version_and_a_repeat_still_finds_its_job(deploy):
    plane = deploy().up("api", "core")
    client, source = plane.client("default"), typed()
    first = client.submit(source, "old")
    plane.configure("[policies.keep]\nsource = { minimum_days = 1 }\n[policies.other]\n")
    plane.environment["SCANLEDGER__DEFAULT_POLICY"] = "other"
    plane.stop("api")
    plane.up("api")
    assert client.submit(source, "old").job == first.job
    assert [client.submit(typed(), unique("new"), policy=name).policy for name in ("keep", None)] == [
        "keep@2",
        "other@1",
    ]
    assert client.status(first.job).policy == "keep@1"


def test_stored_documents_are_scored_only_where_their_policy_permits(plane, client):
    closed, permitted = archived(client).job, archived(client, policy="open").job
    assert "does not permit evaluation" in plane.run("score", "--jobs", closed, status=1).stderr
    versions = client.status(permitted).version
    compared = plane.json("score", "--jobs", permitted, "--against", "claim", status=1)
    assert compared["worse"] == [permitted[:12]]
    assert {record.event for record in client.history(permitted).records[versions:]} == {"Retrieved"}
