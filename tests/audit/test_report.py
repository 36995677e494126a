from datetime import timedelta

from msgspec.structs import replace

from benchmarks.audit_log import Log, Story
from scanledger.ledger.audit.spreadsheet import csv_of
from scanledger.projections.audit_report import rows_of, status_at
from scanledger.projections.reads import Recorded
from scanledger.schemas import events
from scanledger.schemas.artifacts import Kind

DAY = timedelta(days=1)
LOG = Log("local")
STORY = Story(LOG, "claim")
PROCESSING = list(STORY.processing())


def on(day, fact):
    return replace(STORY.event(fact), time=LOG.time + day * DAY)


def at(history, day):
    return status_at(STORY.job, [Recorded(0, None, None, None, e) for e in history], LOG.time + day * DAY)


def test_a_job_has_no_state_before_it_was_accepted():
    assert at(PROCESSING, -1) is None


def test_a_hold_shows_only_while_it_lasted():
    history = [*PROCESSING, on(2, events.HoldPlaced("court")), on(4, events.HoldReleased("court"))]
    assert [at(history, day).held for day in range(1, 6)] == [False, True, True, False, False]


def test_an_ignored_record_from_a_fast_clock_hides_nothing():
    history = [*PROCESSING, on(99, events.HoldReleased("none")), on(2, events.HoldPlaced("court"))]
    assert at(history, 3).held


def test_adjacent_periods_count_each_read_once():
    reads = [
        on(day, events.Retrieved(kind, 0, ("retrieve",)))
        for day in (1, 2)
        for kind in (Kind.PDF, Kind.SOURCE)
    ]
    periods = [
        rows_of([*PROCESSING, *reads], (), LOG.time + n * DAY, LOG.time + (n + 1) * DAY) for n in (1, 2, 3)
    ]
    assert [[(r.reads, r.refused_reads, r.records) for r in rows] for rows in periods] == [
        [(1, 1, 2)]
    ] * 2 + [[]]


def test_a_report_keeps_to_the_profiles_of_its_grant():
    assert rows_of(PROCESSING, ("default",), LOG.time, LOG.time + DAY)
    assert not rows_of(PROCESSING, ("other",), LOG.time, LOG.time + DAY)


def test_text_stays_text_in_a_spreadsheet():
    row = ["=1+1", "-x", "@a", "00123", "1e5", "2026-01", "claim-1", "a,b", 7, None]
    assert csv_of([row]) == b"'=1+1,'-x,'@a,'00123,'1e5,'2026-01,claim-1,\"a,b\",7,\r\n"
