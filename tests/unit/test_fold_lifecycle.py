import pytest
from unit.history import LEASE, OUTPUT, History, result

from scanledger.schemas import events
from scanledger.schemas.artifacts import Kind
from scanledger.schemas.events import Fault


def test_a_job_passes_through_each_state_to_archived():
    history = History()
    states = [history.job.state] + [history.do(task).job.state for task in ("validate", "render", "promote")]
    assert states == ["accepted", "processing", "validating", "archived"]
    assert history.job.version == 7


def test_ranges_are_joined_only_when_all_are_done():
    history = History().do("validate", parts=3).do("render-3", "render-1")
    assert list(history.job.tasks) == ["render-2"]
    assert list(history.do("render-2").job.tasks) == ["render"]
    assert [part.number for part in history.job.artifacts(Kind.RENDERED)] == [1, 2, 3]


def test_the_first_acceptance_of_a_revision_wins():
    history = History()
    assert history.accept(upload="u2") == "duplicate"
    assert history.accept(upload="u3", source="d" * 64) == "conflict"
    assert history.accept(revision=2, source="d" * 64) == "applied"
    assert history.job.admission.upload.endswith("u1/")


def test_an_acceptance_under_another_job_id_is_malformed():
    history = History()
    assert history.append(history.event(history.job.admission, "f" * 64)) == "malformed"


def test_a_resent_event_does_not_act_twice():
    history = History()
    history.say(events.HoldPlaced("audit"))
    history.say(events.HoldReleased("audit"))
    release = history.log[-1]
    history.say(events.HoldPlaced("audit"))
    assert history.append(release) == "resent"
    assert "audit" in history.document.holds


def test_a_live_lease_cannot_be_taken_but_an_expired_one_can():
    history = History()
    history.lease("validate")
    assert history.wait(seconds=14).say(events.Leased("validate", 2, history.now + LEASE)) == "stale-lease"
    history.say(events.LeaseRenewed("validate", 1, history.now + LEASE))
    assert history.wait(seconds=14).say(events.Leased("validate", 2, history.now + LEASE)) == "stale-lease"
    assert history.wait(seconds=1).say(events.Leased("validate", 2, history.now + LEASE)) == "applied"


def test_a_result_counts_only_under_the_current_lease_and_for_the_right_source():
    history = History()
    history.lease("validate")
    history.wait(minutes=1).lease("validate")
    assert history.say(result(history.job, "validate", 1)) == "stale-lease"
    assert history.say(result(history.job, "validate", 2, source="e" * 64)) == "wrong-digest"
    assert history.say(result(history.job, "validate", 2)) == "applied"


def test_an_attempt_that_never_reported_is_in_the_ledger():
    history = History()
    history.lease("validate")
    history.wait(minutes=1).lease("validate")
    assert history.keys(Kind.LEFTOVER) == (history.job.attempt_prefix("validate", 1),)


def test_bad_input_is_rejected_and_never_retried():
    history = History()
    refusal = events.Refused(
        "validate", history.lease("validate"), history.job.source_sha256, (), "v1", "cut off"
    )
    history.say(refusal, "truncated")
    assert (history.job.state, history.job.problem.reason, history.job.tasks) == ("rejected", "truncated", {})
    assert history.say(events.Retried(1)) == "wrong-state"


@pytest.mark.parametrize(("fault", "cap"), [(Fault.TRANSIENT, 3), (Fault.CRASH, 2), (Fault.NEEDS_REVIEW, 1)])
def test_each_kind_of_failure_has_its_cap_and_then_goes_to_review(fault, cap):
    history = History()
    for _ in range(cap):
        assert history.job.state == "accepted"
        history.fail("validate", fault)
    assert (history.job.state, history.job.problem.detail) == ("review", "it broke")
    assert (history.job.review_by - history.now).days == 3


def test_an_outage_spends_no_budget():
    history = History()
    for _ in range(50):
        history.fail("validate", Fault.OUTAGE)
    assert history.archive().job.state == "archived"


def test_a_job_that_keeps_losing_its_worker_goes_to_review():
    history = History()
    for _ in range(5):
        history.wait(minutes=1).lease("validate")
    assert (history.job.state, history.job.problem.reason) == ("review", "lease-lost")


def test_a_failed_gate_promotes_nothing_until_every_check_is_waived_for_that_output():
    history = History().archive(failed=["text-missing", "field-missing"])
    assert (history.job.state, history.job.promoted) == ("review", False)
    assert history.say(events.Released(OUTPUT, ("text-missing",))) == "not-waived"
    assert history.say(events.Released("f" * 64, ("text-missing", "field-missing"))) == "wrong-digest"
    assert history.say(events.Released(OUTPUT, ("text-missing", "field-missing"))) == "applied"
    assert (history.job.state, history.job.waiver.checks) == ("archived", ("field-missing", "text-missing"))


def test_missing_pages_cannot_be_waived():
    assert (
        History().archive(failed=["missing-pages"]).say(events.Released(OUTPUT, ("missing-pages",)))
        == "unwaivable"
    )


def test_a_retry_starts_afresh_and_never_reuses_a_lease():
    history = History().archive(failed=["text-missing"])
    history.say(events.Retried(profile_version=2))
    assert (history.job.artifact(Kind.PDF), history.job.profile_label) == (None, "default@2")
    assert history.say(events.Leased("validate", 1, history.now + LEASE)) == "stale-lease"
    assert history.archive().job.artifact(Kind.PDF).key.endswith("render.2/pdf.enc")


@pytest.mark.parametrize(
    ("failed", "kind", "allowed"),
    [
        ([], Kind.PDF, {"retrieve", "audit"}),
        ([], Kind.SOURCE, {"retrieve-source"}),
        (["text-missing"], Kind.PDF, {"review", "audit"}),
        (["text-missing"], Kind.SOURCE, {"retrieve-source", "review"}),
        ([], Kind.RENDERED, set()),
    ],
)
def test_who_can_read_what_follows_the_job(failed, kind, allowed):
    history = History().archive(failed=failed)
    scopes = ("submit", "observe", "retrieve", "retrieve-source", "review", "hold", "erase", "audit", "admin")
    assert {
        scope for scope in scopes if history.say(events.Retrieved(kind, 0, (scope,))) == "applied"
    } == allowed
