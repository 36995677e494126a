"""From a stored record to its event, and to the stream whose state judges it."""

from scanledger.schemas import codec
from scanledger.schemas.control import ControlEvent
from scanledger.schemas.events import RULES, Event
from scanledger.schemas.identity import document_hash, partition_of

CONTROL = "control"
CONTROL_PARTITION = -1


def stream_of(event: Event | ControlEvent) -> str:
    return document_hash(event.tenant, event.document) if isinstance(event, Event) else CONTROL


def read_record(record: bytes, partition: int, partitions: int) -> tuple[str, Event | ControlEvent]:
    """Raises `Undecodable` for a record that cannot be judged. Skipping it could skip a hold."""
    event: Event | ControlEvent
    event = (
        codec.decode(record, ControlEvent) if partition == CONTROL_PARTITION else codec.decode(record, Event)
    )
    if event.rules > RULES:
        raise codec.Undecodable(f"written under rules {event.rules}; upgrade Scanledger")
    stream = stream_of(event)
    if stream != CONTROL and partition_of(stream, partitions) != partition:
        raise codec.Undecodable("written to another document's partition")
    return stream, event
