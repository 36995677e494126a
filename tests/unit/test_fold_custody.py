from datetime import timedelta

from msgspec.structs import replace
from unit.history import START, History, accepted, result

from scanledger.projections.status import status_of
from scanledger.schemas import events
from scanledger.schemas.artifacts import Artifact, Kind
from scanledger.schemas.events import Link
from scanledger.schemas.fold import retention
from scanledger.schemas.policy import Policy, Retention, Schedule
from scanledger.schemas.results import Pages

BRIEF = Policy(
    source=Schedule(maximum_days=10), promoted=Schedule(maximum_days=20), failed=Schedule(maximum_days=5)
)


def due(history):
    return retention.disposal_due(history.document, history.job)


def erased(history):
    for fact in (events.ErasureRequested(), events.ErasureBegun(), events.Erased(history.now)):
        assert history.say(fact) == "applied"
    return history


def test_by_default_nothing_is_ever_due():
    history = History().archive().wait(days=99_999)
    assert due(history) is None
    assert history.say(events.ErasureBegun()) == "not-due"
    assert history.say(events.DisposalBegun(history.keys(Kind.SOURCE))) == "not-due"


def test_temporary_files_stay_while_the_job_is_live_or_in_review_and_go_when_it_ends():
    history = History(policy=BRIEF).archive(parts=2, failed=["text-missing"]).wait(days=400)
    assert due(history) is None
    assert history.say(events.DisposalBegun(history.keys(Kind.RENDERED))) == "not-due"
    history.say(events.Rejected())
    assert due(history) == history.now
    assert history.say(events.DisposalBegun(history.keys(Kind.RENDERED))) == "applied"


def test_each_class_expires_on_its_own_schedule_and_the_last_takes_the_key():
    history = History(policy=BRIEF).archive()
    source = history.keys(Kind.SOURCE)
    assert history.wait(days=9).say(events.DisposalBegun(source)) == "not-due"
    assert history.wait(days=1).say(events.DisposalBegun(source)) == "applied"
    history.say(events.Disposed(source))
    assert history.say(events.Retrieved(Kind.SOURCE, 0, ("retrieve-source",))) == "expired"
    assert history.say(events.ErasureBegun()) == "not-due"
    assert due(history) == START + timedelta(days=20)
    assert history.wait(days=10).say(events.ErasureBegun()) == "applied"


def test_a_rejected_job_follows_the_schedule_for_failed_jobs():
    history = History(policy=BRIEF).archive(failed=["text-missing"])
    history.say(events.Rejected())
    assert due(history) == START + timedelta(days=5)


def test_a_picture_of_the_source_goes_with_the_source():
    history = History(policy=BRIEF).archive()
    history.say(events.Derived((Artifact(Kind.SOURCE_IMAGE, "picture", "", 1, 1),)))
    assert retention.expiry(history.job, history.job.copies["picture"]) == START + timedelta(days=10)


def test_only_previews_can_be_dropped_early():
    history = History().archive()
    history.say(events.Derived((Artifact(Kind.THUMBNAIL, "thumb", "", 1, 1),)))
    assert (
        history.say(events.DisposalBegun(history.keys(Kind.SOURCE, Kind.THUMBNAIL), early=True))
        == "forbidden"
    )
    assert history.say(events.DisposalBegun(("thumb",), early=True)) == "applied"


def test_overlapping_holds_block_erasure_and_expiry_until_the_last_is_released():
    history = History(policy=BRIEF).archive()
    for fact in (
        events.HoldPlaced("court"),
        events.HoldPlaced("tax"),
        events.ErasureRequested(),
        events.HoldReleased("tax"),
    ):
        assert history.say(fact) == "applied"
    assert due(history.wait(days=99)) is None
    assert (
        history.say(events.ErasureBegun())
        == history.say(events.DisposalBegun(history.keys(Kind.SOURCE)))
        == "held"
    )
    history.say(events.HoldReleased("court"))
    assert due(history) <= history.now
    assert history.say(events.ErasureBegun()) == "applied"


def test_releasing_a_hold_shows_that_erasure_follows_if_the_minimum_ended_meanwhile():
    history = History(policy=Policy(source=Schedule(minimum_days=30))).archive()
    history.say(events.HoldPlaced("court"))
    history.say(events.ErasureRequested())
    history.wait(days=99).say(events.HoldReleased("court"))
    assert status_of(history.document, history.job).erasure.state == "pending"


def test_conflicts_over_http_leave_nothing_in_the_state_but_their_count():
    history = History()
    before = history.document
    assert history.say(events.Answered(1, "It differs.", None)) == "applied"
    assert history.document == replace(before, records=before.records + 1)


def test_a_hold_covers_later_revisions():
    history = History()
    history.say(events.HoldPlaced("court"))
    history.accept(revision=2)
    history.id = history.document.revision(2).id
    history.say(events.ErasureRequested())
    assert history.say(events.ErasureBegun()) == "held"


def test_a_hold_after_erasure_began_is_told_so():
    history = erased(History())
    assert history.say(events.HoldPlaced("court")) == "erased"
    history.accept(revision=2)
    assert history.say(events.HoldPlaced("court")) == "applied"
    assert history.document.holds["court"].too_late == (history.id,)


def test_erasure_waits_for_the_minimum_retention():
    history = History(policy=Policy(source=Schedule(minimum_days=30)))
    history.say(events.ErasureRequested())
    assert due(history.wait(days=99)) is None  # its clock starts when the job ends
    history.archive()
    assert history.wait(days=29).say(events.ErasureBegun()) == "not-due"
    assert history.wait(days=1).say(events.ErasureBegun()) == "applied"


def test_moving_to_another_policy_changes_what_is_due_but_not_the_job_id():
    history = History().archive()
    history.say(events.PolicyChanged(Retention("brief", 3, BRIEF)))
    assert (due(history), history.job.policy_label) == (START + timedelta(days=10), "brief@3")


def test_nothing_brings_an_erased_job_back():
    history = History().do("validate")
    late = result(history.job, "render", history.lease("render"))
    erased(history)
    assert history.say(late) == history.accept(upload="u2") == history.accept(source="d" * 64) == "erased"
    assert history.accept(revision=2, reprocessed_from=history.id) == "erased"
    assert {copy.disposition for copy in history.job.copies.values()} == {"deleted"}


def test_erasing_a_whole_document_covers_revisions_that_come_while_it_waits_and_then_closes_it():
    history = History()
    history.append(history.event(events.ErasureRequested(), None))
    history.accept(revision=2)
    for job in history.document.jobs:
        assert history.append(history.event(events.ErasureBegun(), job)) == "applied"
    assert history.accept(revision=3) == "erased"


def test_a_referenced_object_cannot_be_abandoned_and_an_abandoned_one_cannot_be_referenced():
    history = History()
    for prefix in (history.job.admission.upload, history.job.prefix, history.job.admission.source.key):
        assert history.say(events.Abandoned(prefix)) == "referenced"
    assert history.say(events.Abandoned("")) == "malformed"
    assert history.say(events.Abandoned(accepted(revision=2).upload)) == "applied"
    assert history.accept(revision=2) == "abandoned"


def test_the_data_key_cannot_be_abandoned_by_its_own_name():
    history = History()
    assert history.say(events.Abandoned(history.job.admission.data_key.key)) == "referenced"
    assert history.say(events.Abandoned(accepted(revision=2).data_key.key)) == "applied"
    assert history.accept(revision=2) == "abandoned"


def test_a_source_is_erased_only_after_its_bundles():
    history = History().archive()
    history.say(events.BundleLinked("bundle-1", Link.REGISTERED))
    history.say(events.ErasureRequested())
    assert history.say(events.BundleLinked("bundle-2", Link.REGISTERED)) == "erased"
    for link in (Link.DUE, Link.ASKED):
        assert history.say(events.BundleLinked("bundle-1", link)) == "applied"
    history.say(events.HoldPlaced("late"))
    assert history.document.holds["late"].too_late == (history.id,)
    history.say(events.HoldReleased("late"))
    assert (history.say(events.ErasureBegun()), due(history)) == ("referenced", None)
    history.say(events.BundleLinked("bundle-1", Link.ERASED))
    assert history.say(events.ErasureBegun()) == "applied"


def test_a_source_that_expires_keeps_its_bundles_until_someone_asks_for_its_erasure():
    history = History(policy=BRIEF).archive()
    history.say(events.BundleLinked("bundle-1", Link.REGISTERED))
    history.wait(days=20).say(events.ErasureBegun())
    history.say(events.Erased(history.now))
    assert (history.job.state, due(history)) == ("erased", None)
    assert history.say(events.BundleLinked("bundle-1", Link.DUE)) == "not-due"
    assert history.say(events.ErasureRequested()) == "applied"
    assert due(history) <= history.now
    assert history.say(events.BundleLinked("bundle-1", Link.DUE)) == "applied"


def test_a_bundle_stays_due_until_its_sources_know_that_it_is_gone_with_all_that_was_made_from_it():
    history = History(
        policy=BRIEF, made_from=(events.Excerpt("first", "job", "", "", Pages(1, 1)),)
    ).archive()
    history.say(events.BundleLinked("last", Link.REGISTERED))
    history.wait(days=20).say(events.ErasureBegun())
    history.say(events.Erased(history.now))
    assert (due(history), history.say(events.SourcesTold())) == (None, "wrong-state")
    history.say(events.BundleLinked("last", Link.ERASED))
    assert due(history) <= history.now
    assert (history.say(events.SourcesTold()), due(history)) == ("applied", None)


def test_a_job_in_review_keeps_a_minimum_that_has_not_begun_unless_it_counts_from_acceptance():
    for trigger, verdict in (("finished", "not-due"), ("accepted", "applied")):
        history = History(policy=Policy(source=Schedule(trigger=trigger, minimum_days=30)))
        history.archive(failed=["text-missing"]).say(events.ErasureRequested())
        assert history.wait(days=99).say(events.ErasureBegun()) == verdict


def test_under_a_hold_only_the_inbox_copy_and_what_had_begun_to_go_are_due():
    history = History(policy=BRIEF, inbox=Artifact(Kind.INBOX, "acme/in/", "", 1)).archive().wait(days=99)
    history.say(events.DisposalBegun(history.keys(Kind.TEXT)))
    history.say(events.HoldPlaced("court"))
    late = retention.due_by(history.document, history.job, history.now - timedelta(days=1))
    assert {copy.artifact.kind for copy in late} == {Kind.INBOX, Kind.TEXT}


def test_an_erasure_is_due_from_when_it_was_asked_for():
    history = History().archive().wait(days=5)
    history.say(events.ErasureRequested())
    assert retention.deadlines(history.document, history.job) == dict.fromkeys(
        history.job.copies, history.now
    )


def test_an_event_from_a_wild_clock_still_gets_a_verdict():
    history = History(policy=Policy(source=Schedule(minimum_days=365_000))).wait(days=2_900_000).archive()
    history.say(events.ErasureRequested())
    assert history.say(events.ErasureBegun()) == "not-due"


def test_a_rejection_is_no_way_round_the_minimum():
    history = History(policy=Policy(source=Schedule(minimum_days=30))).archive(failed=["text-missing"])
    history.say(events.Rejected())
    history.say(events.ErasureRequested())
    assert history.wait(days=29).say(events.ErasureBegun()) == "not-due"


def test_a_preview_keeps_its_own_minimum():
    history = History(
        policy=Policy(source=Schedule(maximum_days=1), preview=Schedule(minimum_days=30))
    ).archive()
    history.say(events.Derived((Artifact(Kind.SOURCE_IMAGE, "picture", "", 1, 1),)))
    assert history.wait(days=29).say(events.DisposalBegun(("picture",))) == "not-due"
