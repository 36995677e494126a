"""The one Faust loop that every agent runs.

Faust's defaults lose records: it acks one whose agent raised, and commits past unfinished ones. So records
stay raw, no exception reaches Faust, and acks are released by hand in each partition's order.
"""

import asyncio
import logging
import math
import warnings
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

import faust
from faust.types import TP, EventT, Message

from scanledger.ledger.journal import Halted
from scanledger.ledger.plane import Plane
from scanledger.processors.child import whereabouts
from scanledger.processors.faust_app import faust_app
from scanledger.schemas import codec
from scanledger.schemas.base import Value
from scanledger.schemas.control import RecordSkipped
from scanledger.schemas.messages import Task
from scanledger.schemas.topics import Stage
from scanledger.services import Outage, SetupError

log = logging.getLogger(__name__)

T = TypeVar("T")
R = TypeVar("R", bound=Value)

_DRAIN_SECONDS = 5
_TRIES_AFTER_A_BUG = 3


class Arrival(NamedTuple, Generic[R]):
    record: R | None
    """None if it cannot be decoded."""
    key: bytes | None
    partition: int
    offset: int
    time: float


@dataclass
class Agent(Generic[R]):
    plane: Plane
    principal: str
    topic: str
    group: str
    decode: Callable[[bytes], Awaitable[R]]
    handle: Callable[[Arrival[R]], Awaitable[None]]
    concurrency: int
    tries: float = math.inf
    """After a bug. A record may be given up only if something will send it again."""

    def __post_init__(self) -> None:
        self._room = asyncio.Semaphore(self.concurrency)
        self._started: defaultdict[TP, deque[tuple[EventT[Any], asyncio.Task[None]]]] = defaultdict(deque)
        self._draining = False
        self.app = faust_app(self.plane.site, self.group)
        self.app.agent(self.app.topic(self.topic), name=self.group)(self._consume)

    async def drain(self) -> None:
        """Gives started records a moment to finish. What is cut off stays unacked."""
        self._draining = True
        if tasks := [task for started in self._started.values() for _, task in started]:
            await asyncio.wait(tasks, timeout=_DRAIN_SECONDS)
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def leave(self) -> None:
        with warnings.catch_warnings(action="ignore"):  # about a setting that changes late
            self.app.conf.stream_wait_empty = False  # what was cut off is never acked
        await self.app.stop()

    async def _consume(self, stream: Any) -> None:
        async for event in stream.noack().events():
            message = event.message
            # In line, so that notes of bad records reach the control log in the order of their offsets.
            record = await _to_the_end(partial(self._decoded, message), self.tries)
            await self._room.acquire()
            if not self._draining:
                arrival = Arrival(record, message.key, message.partition, message.offset, message.timestamp)
                task = asyncio.create_task(self._process(arrival))
                self._started[message.tp].append((event, task))
                task.add_done_callback(partial(self._ack_finished, message.tp))

    async def _decoded(self, message: Message) -> R | None:
        try:
            return await self.decode(message.value or b"")
        except codec.Undecodable:
            place = (message.topic, message.partition, message.offset)
            log.warning("Skipped an undecodable record at %s, partition %d, offset %d", *place)
            await self.plane.journal.govern(RecordSkipped(*place), self.principal, "undecodable")
            return None

    async def _process(self, arrival: Arrival[R]) -> None:
        try:
            await _to_the_end(partial(self.handle, arrival), self.tries)
        finally:
            self._room.release()

    def _ack_finished(self, place: TP, _: object) -> None:
        started = self._started[place]
        while started and started[0][1].done() and not started[0][1].cancelled():
            started.popleft()[0].ack()


def task_agent(
    plane: Plane, stage: Stage, principal: str, handle: Callable[[Task], Awaitable[None]], concurrency: int
) -> Agent[Task]:
    async def decode(data: bytes) -> Task:
        return codec.decode(data, Task)

    async def arrived(arrival: Arrival[Task]) -> None:
        if arrival.record:
            with suppress(Halted):  # it is sent again when its partition goes on
                await handle(arrival.record)

    topic = plane.site.topics.named(stage)
    return Agent(plane, principal, topic, topic, decode, arrived, concurrency, _TRIES_AFTER_A_BUG)


async def _to_the_end(work: Callable[[], Awaitable[T]], tries: float) -> T | None:
    """Waits out any outage. Only other errors use up the tries."""
    while tries:
        try:
            return await work()
        except (Outage, SetupError) as outage:
            log.warning("An agent waits: %s", outage)
        except Exception as error:
            log.error("An agent failed: %s", whereabouts(error))
            tries -= 1
        await asyncio.sleep(1)
    return None


@asynccontextmanager
async def run_agents(agents: Sequence[Agent[Any]]) -> AsyncIterator[asyncio.Task[None]]:
    """Gives a task that fails if any agent's app stops."""
    try:
        await asyncio.gather(*(agent.app.start() for agent in agents))
        watch = asyncio.create_task(_watch([agent.app for agent in agents]))
        yield watch
        watch.cancel()
    finally:
        await asyncio.gather(*(agent.drain() for agent in agents))
        # Leaving the group is a courtesy that a dead broker cannot return, and Faust ignores cancellation.
        await asyncio.wait([asyncio.create_task(agent.leave()) for agent in agents], timeout=_DRAIN_SECONDS)


async def _watch(apps: list[faust.App]) -> None:
    while not any(app.should_stop for app in apps):  # noqa: ASYNC110
        await asyncio.sleep(1)
    raise Outage("A Faust app has stopped.")
