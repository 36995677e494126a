from datetime import UTC, datetime, timedelta
from importlib import import_module

import pytest

from benchmarks.__main__ import NAMES
from benchmarks.capacity import ONE_AT_A_TIME, cores_for, first_to_saturate
from benchmarks.figures import duration, percentile
from benchmarks.timeline import spans
from scanledger.schemas import events

START = datetime(2030, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize("name", NAMES)
def test_every_benchmark_imports_and_can_be_started(name):
    assert callable(getattr(import_module(f"benchmarks.{name}"), "main" if name == "renditions" else "run"))


@pytest.mark.parametrize(("count", "expected"), [(1, [1, 1, 1]), (10, [5, 10, 10]), (200, [100, 190, 198])])
def test_a_percentile_is_the_least_value_with_that_share_at_or_below_it(count, expected):
    assert [percentile(range(count, 0, -1), percent) for percent in (50, 95, 99)] == expected


def test_a_time_is_shown_to_three_digits():
    assert [duration(s) for s in (0, 0.00082, 0.0143, 5.2, 1234.6)] == [
        "0 ms",
        "0.820 ms",
        "14.3 ms",
        "5.20 s",
        "1,235 s",
    ]


def test_a_core_gives_a_days_seconds():
    assert cores_for(0.5, 8_640_000) == 50


def test_only_a_part_that_cannot_be_multiplied_sets_the_ceiling():
    seconds_a_page = dict.fromkeys(ONE_AT_A_TIME, 0.001) | {"publish": 0.01, "render": 0.5}
    assert first_to_saturate(seconds_a_page) == ("publish", 8_640_000)


def test_a_task_waits_from_the_end_of_the_step_before_until_its_last_lease():
    def leased(task):
        return events.Leased(task, 1, START)

    def finished(task):
        return events.RangeFinished(task, 1, "", ())

    facts = [
        events.Accepted(*[None] * 10),
        *(leased("validate"), finished("validate")),
        *(leased("render-1"), leased("render-2"), finished("render-2")),
        *(leased("render-1"), finished("render-1")),
        *(leased("render"), finished("render")),
        *(leased("promote"), finished("promote")),
    ]
    history = (
        events.Event("id", START + timedelta(seconds=second), "worker", "done", 1, "t", "d", "job", fact)
        for second, fact in enumerate(facts)
    )
    assert [(step, *(t - START.timestamp() for t in times)) for step, _, *times in spans(history)] == [
        ("validate", 0, 1, 2),
        ("render", 2, 4, 5),
        ("render", 2, 6, 7),
        ("assemble", 7, 8, 9),
        ("gate", 9, 10, 11),
    ]
