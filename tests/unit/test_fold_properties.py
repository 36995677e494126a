"""What holds of the fold in any race."""

import copy
from collections import Counter

import msgspec
import pytest
from unit.races import run

from scanledger.projections.batch import Batch, Record
from scanledger.projections.status import status_of
from scanledger.schemas import codec, events
from scanledger.schemas.artifacts import PREVIEWS
from scanledger.schemas.fold import retention
from scanledger.schemas.fold.documents import fold
from scanledger.schemas.fold.notices import notice_of
from scanledger.schemas.fold.state import GONE, LIVE, Document

SEEDS = range(150)


@pytest.fixture(scope="module")
def runs():
    return {seed: list(run(seed)) for seed in SEEDS}


def job_steps(runs):
    for seed, steps in runs.items():
        for before, event, _, after in steps:
            for old in before.jobs.values():
                if old is not (new := after.jobs[old.id]):
                    yield seed, before, event, old, new


def test_the_runs_reach_every_state_and_most_verdicts(runs):
    assert len({new.state for *_, new in job_steps(runs)}) == 8
    verdicts = {verdict for steps in runs.values() for _, _, verdict, _ in steps}
    assert verdicts >= {
        "resent",
        "duplicate",
        "conflict",
        "stale-lease",
        "wrong-digest",
        "held",
        "erased",
        "unwaivable",
        "referenced",
    }


def test_what_was_accepted_never_changes(runs):
    for seed, _, _, old, new in job_steps(runs):
        assert (new.admission, new.version) == (old.admission, old.version + 1), seed
    for seed, steps in runs.items():
        assert max(Counter(job.revision for job in steps[-1][3].jobs.values()).values()) == 1, seed


def test_an_ignored_event_changes_nothing(runs):
    for seed, steps in runs.items():
        for before, _, verdict, after in steps:
            assert (
                verdict == "applied"
                or msgspec.structs.replace(after, seen=before.seen, records=before.records) == before
            ), seed


def test_a_job_is_promoted_once_and_announced_erased_only_after_that(runs):
    for seed, steps in runs.items():
        told = {}
        for before, event, _, after in steps:
            if (notice := notice_of(before, after, event)) and notice.promotion:
                told.setdefault(notice.promotion.job, []).append(notice.promotion.kind)
        for job in steps[-1][3].jobs.values():
            expected = ["promoted"] * job.promoted + ["erased"] * (job.promoted and job.state == "erased")
            assert told.get(job.id, []) == expected, seed


def test_nothing_is_promoted_or_read_without_the_gate_or_a_waiver(runs):
    for seed, _, event, old, new in job_steps(runs):
        if new.promoted and not old.promoted:
            failed = {finding.code for finding in new.gate.failed}
            assert "missing-pages" not in failed and failed == set(new.waiver.checks if new.waiver else ()), (
                seed
            )
        if isinstance(event.fact, events.Retrieved):
            assert old.state == "archived", seed


def test_nothing_starts_to_go_under_a_hold_before_its_minimum_or_while_it_is_needed(runs):
    for seed, before, event, old, new in job_steps(runs):
        for lost in (c for c in old.present() if new.copies[c.artifact.key].disposition != "present"):
            assert not before.holds, seed
            assert retention.keep_until(old, lost) <= event.time, seed
            needed = old.state in LIVE | {"review"} and lost.artifact.kind not in PREVIEWS
            assert not needed or (new.state == "erasing" and old.erasure), seed


def test_the_fold_lets_go_whatever_is_due(runs):
    """Or the disposer would ask for ever, and the check would report what nothing may delete."""
    for seed in SEEDS[:40]:
        for _, event, _, document in runs[seed][::5]:
            for job in (job for job in document.jobs.values() if job.state not in GONE):
                keys = tuple(copy.artifact.key for copy in retention.due_by(document, job, event.time))
                asked = (
                    msgspec.structs.replace(event, id="new", job=job.id, fact=fact)
                    for fact in (events.DisposalBegun(keys), events.ErasureBegun())
                )
                assert "applied" in {fold(document, claim)[1] for claim in asked}, seed
                assert not keys or retention.disposal_due(document, job) <= event.time or job.stall, seed


def test_erasure_is_final_and_leaves_no_copy(runs):
    for seed, _, _, old, new in job_steps(runs):
        assert old.state not in GONE or new.state in {old.state, "erased"}, seed
        assert new.state != "erased" or {copy.disposition for copy in new.copies.values()} == {"deleted"}, (
            seed
        )


def test_a_live_job_always_has_work_and_a_finished_one_has_none(runs):
    for seed, _, _, _, new in job_steps(runs):
        assert bool(new.tasks) == (new.state in LIVE), seed


def test_a_replay_from_the_stored_bytes_reaches_the_same_state_and_changes_no_earlier_one(runs):
    for seed in SEEDS[:25]:
        document = Document()
        for before, event, verdict, after in runs[seed]:
            stored = msgspec.msgpack.decode(msgspec.msgpack.encode(document), type=Document)
            kept = copy.copy(stored.jobs), [dict(job.copies) for job in stored.jobs.values()]
            document, again = fold(stored, codec.decode(codec.encode(event), events.Event))
            assert (stored, document, again) == (before, after, verdict), seed
            assert kept == (stored.jobs, [job.copies for job in stored.jobs.values()]), seed


def test_the_projection_takes_any_log_and_its_rows_do_not_depend_on_how_it_is_batched(runs):
    for seed in SEEDS[:40]:
        records = [Record(0, n, "stream", event, b"") for n, (_, event, _, _) in enumerate(runs[seed])]
        whole, states, history = Batch({}, records), {}, []
        for record in records:
            batch = Batch(states, [record])
            states, history = batch.after, history + batch.rows["history"]
            assert all(status_of(states["stream"], job) for job in states["stream"].jobs.values())
        assert (whole.after, whole.rows["history"]) == (states, history), seed
