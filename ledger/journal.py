"""Appending a claim to the log, and learning what the fold made of it."""

import asyncio
import logging
import uuid
from datetime import UTC, datetime
from typing import NamedTuple

from scanledger.log.config import TIMEOUT
from scanledger.log.producer import Appender
from scanledger.projections.batch import decode_document
from scanledger.projections.reads import Reads
from scanledger.schemas import codec
from scanledger.schemas.control import ControlEvent, ControlFact
from scanledger.schemas.denial import Denied
from scanledger.schemas.events import RULES, Abandoned, ErasureRequested, Event, Fact, HoldPlaced, Retrieved
from scanledger.schemas.fold.plane import Control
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


def claim(subject: Subject, fact: Fact, principal: str, reason: str, time: datetime | None = None) -> Event:
    return Event(uuid.uuid4().hex, time or now(), principal, reason, RULES, *subject, fact)


class Decision(NamedTuple):
    verdict: Verdict
    document: Document
    """As it stood when the verdict was read, which may be later than the event."""

    @property
    def applied(self) -> bool:
        return self.verdict is Verdict.APPLIED


def key_of(event: Event | ControlEvent) -> str:
    return event.job if isinstance(event, Event) and event.job else stream_of(event)


def _is_spared(control: Control, prefix: str) -> bool:
    """Whatever is abandoned is an upload, or lies within one."""
    return "/".join([*prefix.split("/")[:3], ""]) in control.spared


class Journal:
    def __init__(self, appender: Appender, reads: Reads, topics: Topics, partitions: int) -> None:
        self._appender, self._reads, self._topics, self._partitions = appender, reads, topics, partitions
        self._clock_offset: tuple[float, float] | None = None

    async def decide(self, event: Event) -> Decision:
        """An `Outage` means unknown: the event may yet take effect, so the caller must delete nothing."""
        stream, fact = stream_of(event), event.fact
        if not isinstance(fact, HoldPlaced | ErasureRequested):
            await self.require_open(waits=not isinstance(fact, Retrieved))
        if isinstance(fact, Abandoned) and _is_spared(await self._reads.control(), fact.prefix):
            return Decision(Verdict.REFERENCED, await self._reads.document(stream))
        verdict, state = await self._verdict(
            event, self._topics.events, partition_of(stream, self._partitions)
        )
        return Decision(verdict, decode_document(state))

    async def require_open(self, *, waits: bool = True) -> None:
        """A restored log may lack holds and erasures. Work waits as in an outage, and a read is refused."""
        if (await self._reads.control()).closed:
            raise Outage(_CLOSED) if waits else Denied(409, "not-reconciled", _CLOSED)

    async def insist(self, event: Event) -> Decision:
        """Sends the same event again for as long as an outage lasts."""
        while True:
            try:
                return await self.decide(event)
            except Outage as outage:
                log.warning("%s of job %s waits: %s", type(event.fact).__name__, event.job, outage)
                await self._reads_are_back(event)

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
        self, event: Event | ControlEvent, topic: str, partition: int
    ) -> tuple[Verdict, bytes]:
        stream = stream_of(event)
        appended = self._appender.append(topic, key_of(event), codec.encode(event), partition)
        found = await self._reads.until(
            stream, lambda: self._reads.first_verdict(stream, event.id), TIMEOUT, appended
        )
        if found is None:
            raise Outage("The log has the event, but the projector has not judged it yet.")
        return found

    async def _reads_are_back(self, event: Event) -> None:
        # Or a long PostgreSQL outage would fill the log with resends.
        while True:
            await asyncio.sleep(0.5)
            try:
                await self._reads.first_verdict(stream_of(event), event.id)
                return
            except Outage:
                continue
