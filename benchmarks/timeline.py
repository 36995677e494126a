"""What the log's own events say of where a job's time went."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

from scanledger.ledger.plane import Site
from scanledger.log.reader import Place, Reader
from scanledger.schemas import codec, events
from scanledger.schemas.events import Event
from scanledger.schemas.fold.tasks import split

STEPS = ("validate", "render", "assemble", "gate", "verdict")
"""In order. A short job has no ranges: its `render` also assembles, and its `gate` also gives the verdict."""
_RANGED = {"render": ("render", "assemble"), "promote": ("gate", "verdict")}


class Span(NamedTuple):
    """One task, in seconds since the epoch."""

    step: str
    worker: str
    due: float
    leased: float
    done: float


class Trail(NamedTuple):
    """What the log holds of one job."""

    events: list[Event]
    sizes: list[int]


def trails(site: Site) -> dict[str, Trail]:
    found = defaultdict[str, Trail](lambda: Trail([], []))
    for record in _records(site):
        if (event := codec.decode(record, Event)).job:
            found[event.job].events.append(event)
            found[event.job].sizes.append(len(record))
    return found


def _records(site: Site) -> Iterator[bytes]:
    places = [Place(site.topics.events, partition) for partition in range(site.partitions)]
    with closing(Reader(site.kafka)) as reader:
        left = sum(reader.bounds(place)[1] for place in places)
        reader.start_at(dict.fromkeys(places, 0))
        while left > 0:
            messages = reader.read(5000, 30)
            assert messages, "Kafka has fewer records than it says"
            left -= len(messages)
            yield from (message.value() or b"" for message in messages)


def spans(history: Iterable[Event]) -> list[Span]:
    """Of one job. A step is due when the one before it ends, and a task counts from its last lease."""
    found, leases, due, last = list[Span](), dict[str, float](), 0.0, 0.0
    for event in history:
        fact, time = event.fact, event.time.timestamp()
        if isinstance(fact, events.Accepted):
            last = time
        elif isinstance(fact, events.Leased):
            leases[fact.task] = time
        elif isinstance(fact, events.Result):
            step = _step_of(fact.task, leases)
            due = due if found and found[-1].step == step else last
            found.append(Span(step, event.principal, due, leases[fact.task], time))
            last = max(last, time)
    return found


def _step_of(task: str, leases: dict[str, float]) -> str:
    name, number = split(task)
    ranges, joining = _RANGED.get(name, (name, name))
    return joining if not number and f"{name}-1" in leases else ranges
