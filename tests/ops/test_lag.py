from datetime import UTC, datetime, timedelta

from scanledger.projections.stats import Waits, lag_series


def at(seconds):
    return datetime(2030, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)


ENDS = [at(10), at(20), at(30), at(40)]


def test_a_long_wait_shows_in_every_bucket_that_it_spans():
    assert lag_series(ENDS, {2: Waits(22, at(5))}, None) == [5, 15, 22, 0]


def test_a_stage_that_serves_nothing_shows_a_ramp():
    assert lag_series(ENDS, {0: Waits(1, at(2))}, at(18)) == [1, 2, 12, 22]
