"""Appending a claim to the log, and learning what the fold made of it."""

import asyncio
import logging
import uuid
from collections.abc import Awaitable
from contextlib import nullcontext, suppress
from datetime import UTC, datetime
from typing import NamedTuple

from scanledger.ledger.keys import upload_of
from scanledger.log.config import TIMEOUT
from scanledger.log.producer import Appender
from scanledger.projections.batch import decode_document
from scanledger.projections.reads import Reads
from scanledger.schemas import codec
from scanledger.schemas.control import ControlEvent, ControlFact
from scanledger.schemas.denial import Denied
from scanledger.schemas.events import RULES, Abandoned, ErasureRequested, Event, Fact, HoldPlaced, Retrieved
from scanledger.schemas.fold.records import stream_of
from scanledger.schemas.fold.state import Document, Job
from scanledger.schemas.fold.verdicts import Verdict
from scanledger.schemas.identity import partition_of
from scanledger.schemas.topics import Topics
from scanledger.services import Outage

log = logging.getLogger(__name__)

_CLOCK_TOLERANCE = 60
_CLOCK_TRUSTED_FOR = 5
_CLOSED = "The plane was restored, and stays closed until `scanledger audit reconcile --confirm`."


def now() -> datetime:
    return datetime.now(UTC)


class Subject(NamedTuple):
    """What an event is about: a job, or with none named, a whole document."""

    tenant: str
    document: str
    job: str | None = None

    @classmethod
    def of(cls, job: Job) -> "Subject":
        return cls(job.tenant, job.document, job.id)


def claim(subject: Subject, fact: Fact, principal: str, reason: str) -> Event:
    return Event(uuid.uuid4().hex, now(), principal, reason, RULES, *subject, fact)


class Decision(NamedTuple):
    verdict: Verdict
    document: Document
    """As it stood when the verdict was read, which may be later than the event."""

    @property
    def applied(self) -> bool:
        return self.verdict is Verdict.APPLIED


def key_of(event: Event | ControlEvent) -> str:
    return event.job if isinstance(event, Event) and event.job else stream_of(event)


class Halted(Outage):
    """The partition has stopped at a record that cannot be read, so waiting will not help soon."""

    def __init__(self, partition: int) -> None:
        super().__init__(f"Partition {partition} of the log is halted. See `scanledger doctor`.")


class Journal:
    def __init__(self, appender: Appender, reads: Reads, topics: Topics, partitions: int) -> None:
        self._appender, self._reads, self._topics, self._partitions = appender, reads, topics, partitions
        self._clock_offset: tuple[float, float] | None = None
        self._halted: set[int] = set()

    async def decide(self, event: Event, *, insist: bool = False) -> Decision:
        """An `Outage` means unknown: the event may yet take effect, so the caller must delete nothing."""
        stream, fact = stream_of(event), event.fact
        if not isinstance(fact, HoldPlaced | ErasureRequested):
            await self.require_open(waits=not isinstance(fact, Retrieved))
        if isinstance(fact, Abandoned) and upload_of(fact.prefix) in (await self._reads.control()).spared:
            return Decision(Verdict.REFERENCED, await self._reads.document(stream))
        await self.require_judging(stream)
        place = (self._topics.events, partition_of(stream, self._partitions))
        verdict, state = await self._verdict(event, *place, insist=insist)
        return Decision(verdict, decode_document(state))

    async def require_open(self, *, waits: bool = True) -> None:
        """A restored log may lack holds and erasures. Work waits as in an outage, and a read is refused."""
        if (await self._reads.control()).closed:
            raise Outage(_CLOSED) if waits else Denied(409, "not-reconciled", _CLOSED)

    async def require_judging(self, stream: str) -> None:
        """Once a partition is known to be halted, nothing more is stored for it or piled up on it."""
        if (partition := partition_of(stream, self._partitions)) in self._halted:
            await self._note_halts()
        if partition in self._halted:
            raise Halted(partition)

    async def insist(self, event: Event) -> Decision:
        """Waits for as long as an outage lasts, sending the same event again only if Kafka may lack it."""
        while True:
            try:
                return await self.decide(event, insist=True)
            except Halted:
                raise
            except Outage as outage:
                log.warning("%s of job %s waits: %s", type(event.fact).__name__, event.job, outage)
                await asyncio.sleep(1)

    async def govern(self, fact: ControlFact, principal: str, reason: str) -> Verdict:
        event = ControlEvent(uuid.uuid4().hex, now(), principal, reason, RULES, fact)
        verdict, _ = await self._verdict(event, self._topics.control, 0)
        await self._reads.control(fresh=True)
        return verdict

    async def clocks_agree(self) -> bool:
        """Whether this machine's clock can be trusted to say that something is due for deletion."""
        steady = asyncio.get_running_loop().time
        if self._clock_offset is None or steady() - self._clock_offset[0] > _CLOCK_TRUSTED_FOR:
            _, milliseconds = (await self._appender.append(self._topics.clock, "", b"", 0)).timestamp()
            self._clock_offset = steady(), milliseconds / 1000 - steady()
        return abs(steady() + self._clock_offset[1] - now().timestamp()) < _CLOCK_TOLERANCE

    async def _verdict(
        self, event: Event | ControlEvent, topic: str, partition: int, *, insist: bool = False
    ) -> tuple[Verdict, bytes]:
        stream = stream_of(event)

        async def judged() -> tuple[Verdict, bytes] | None:
            with suppress(Outage) if insist else nullcontext():
                return await self._reads.first_verdict(stream, event.id)
            return None

        appended: Awaitable[object] | None
        appended = self._appender.append(topic, key_of(event), codec.encode(event), partition)
        while (found := await self._reads.until(stream, judged, TIMEOUT, appended)) is None:
            appended = None
            with suppress(Outage):
                await self._note_halts()
            if partition in self._halted and isinstance(event, Event):
                raise Halted(partition)
            if not insist:
                raise Outage("The log has the event, but the projector has not judged it yet.")
        return found

    async def _note_halts(self) -> None:
        self._halted = {at.partition for at in await self._reads.positions() if at.halted}
