"""The sealer's own fold, so that it signs no verdict on PostgreSQL's word."""

from collections.abc import Sequence
from itertools import islice

from scanledger.ledger.audit.checkpoints import name_of
from scanledger.ledger.audit.notes import Unproven
from scanledger.projections.audit import records_before
from scanledger.projections.session import Session
from scanledger.schemas.audit import Entry
from scanledger.schemas.codec import Undecodable
from scanledger.schemas.control import ControlEvent
from scanledger.schemas.events import Event
from scanledger.schemas.fold.documents import fold
from scanledger.schemas.fold.plane import Control, fold_control
from scanledger.schemas.fold.records import read_record
from scanledger.schemas.fold.state import Document

_CACHED = 2000
_MEND = "Run `scanledger replay`."


class Judge:
    """Keeps the latest documents. Any other is folded again from its records, so a start costs nothing."""

    def __init__(self, session: Session, partitions: int) -> None:
        self._session, self._partitions = session, partitions
        self._documents: dict[str, Document] = {}
        self._control = Control()

    def confirm(self, partition: int, entries: Sequence[Entry]) -> None:
        """They must follow on those of the last call. After a refusal, this judge is of no more use."""
        records = [self._read(partition, entry.record) for entry in entries]
        if unknown := {stream for stream, event in records if not self._knows(stream, event)}:
            for record in records_before(self._session, unknown, entries[0].ordinal):
                self._fold(*self._read(partition, record))
        for entry, (stream, event) in zip(entries, records, strict=True):
            if self._fold(stream, event) != (entry.number, entry.verdict):
                place = f"partition {name_of(partition)}, record {entry.ordinal}"
                raise Unproven(f"PostgreSQL and the rules differ: {place}. {_MEND}")
        for stream in list(islice(self._documents, max(0, len(self._documents) - _CACHED))):
            del self._documents[stream]

    def _knows(self, stream: str, event: Event | ControlEvent) -> bool:
        return stream in self._documents if isinstance(event, Event) else self._control.records > 0

    def _read(self, partition: int, record: bytes) -> tuple[str, Event | ControlEvent]:
        try:
            return read_record(record, partition, self._partitions)
        except Undecodable as error:
            raise Unproven(f"A record of partition {name_of(partition)} is {error}. {_MEND}") from None

    def _fold(self, stream: str, event: Event | ControlEvent) -> tuple[int, str]:
        if isinstance(event, ControlEvent):
            self._control, verdict = fold_control(self._control, event)
            return self._control.records, verdict
        self._documents[stream], verdict = fold(self._documents.pop(stream, Document()), event)
        return self._documents[stream].records, verdict
