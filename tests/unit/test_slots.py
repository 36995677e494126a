from datetime import timedelta

import pytest
from unit.history import START

from scanledger.ledger.backoff import backoff
from scanledger.processors.slots import Slots
from scanledger.producers.capacity import Bounds, seconds_a_page, wait_needed
from scanledger.projections.backlog import Open, Work

PATIENCE = timedelta(seconds=15)


def at(seconds):
    return START + timedelta(seconds=seconds)


def work(job, tasks=1, tenant="acme", bulk=False, since=0, **state):
    listed = [
        Open(f"render-{n}", **{"attempt": 0, "leased": False, "due": at(since)} | state) for n in range(tasks)
    ]
    return Work(job, "render", bulk, tenant, at(since), tasks, listed)


def sent(slots, backlog, seconds=10):
    return [task.job for _, task in slots.fill(backlog, at(seconds))]


def test_one_long_job_fills_every_slot_and_no_more():
    assert sent(Slots(4, PATIENCE), [work("bundle", 75)]) == ["bundle"] * 4


def test_jobs_take_turns():
    assert sent(Slots(3, PATIENCE), [work("bundle", 75), work("receipt", since=5)]) == [
        "bundle",
        "receipt",
        "bundle",
    ]


def test_tenants_take_turns_however_much_each_has_queued():
    backlog = [work(f"r{n}") for n in range(50)] + [work("theirs", tenant="other", since=9)]
    assert sent(Slots(2, PATIENCE), backlog) == ["r0", "theirs"]


def test_bulk_work_takes_only_what_is_spare_and_leaves_a_slot():
    assert sent(Slots(4, PATIENCE), [work("backfill", 9, bulk=True)]) == ["backfill"] * 3
    assert sent(Slots(2, PATIENCE), [work("backfill", 9, bulk=True), work("new", 2, since=9)]) == [
        "new",
        "new",
    ]


def test_a_task_that_nobody_claims_is_sent_again():
    slots, backlog = Slots(2, PATIENCE), [work("job")]
    assert [sent(slots, backlog, seconds) for seconds in (0, 14, 15)] == [["job"], [], ["job"]]


def test_a_leased_task_keeps_its_slot_until_the_lease_runs_out():
    slots = Slots(1, PATIENCE)
    sent(slots, [work("job")], 0)
    backlog = [work("job", attempt=1, leased=True, due=at(60)), work("next", since=30)]
    assert sent(slots, backlog, 59) == []
    assert [task.attempt for _, task in slots.fill(backlog, at(60))] == [2]


def test_a_task_in_back_off_frees_its_slot():
    slots = Slots(1, PATIENCE)
    sent(slots, [work("job")], 0)
    assert sent(slots, [work("job", attempt=1, due=at(60)), work("next")], 1) == ["next"]


def test_back_off_doubles_up_to_a_cap_with_jitter():
    for failures, longest in ((1, 1), (4, 8), (10**6, 300)):
        waits = {backoff(failures, 1, 300).total_seconds() for _ in range(20)}
        assert len(waits) > 1 and longest / 2 <= min(waits) and max(waits) <= longest


def test_the_cost_of_a_page_counts_parallel_work_once_and_idle_time_never():
    assert seconds_a_page([(at(0), at(4), 4), (at(1), at(4), 4), (at(900), at(902), 4)]) == 0.5


@pytest.mark.parametrize(
    ("pages", "wait"),
    [
        ({"me": 100}, 0),
        ({"me": 260}, 30),
        ({"me": 130, "other": 500}, 30),
        ({"other": 10_000}, 0),
        ({"me": 10, "other": 10_000}, 10),
    ],
)
def test_the_wait_is_until_the_tenants_share_of_the_queue_is_within_bounds(pages, wait):
    assert wait_needed(pages, "me", 0.5, Bounds(100, 1000, 1, 1)) == wait
