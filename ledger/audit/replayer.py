"""Folds one partition again in bounded memory, and checks each sealed verdict and number."""

import os
from collections import OrderedDict
from typing import IO

import msgspec

from scanledger.ledger.audit.checkpoints import name_of
from scanledger.schemas.audit import Breach, Entry, Manifest, Tampering
from scanledger.schemas.codec import Undecodable
from scanledger.schemas.events import Event
from scanledger.schemas.fold.documents import fold
from scanledger.schemas.fold.plane import Control, fold_control
from scanledger.schemas.fold.records import read_record
from scanledger.schemas.fold.state import Document

_IN_MEMORY = 500
_SIZE_BITS = 32
_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Document).decode
_NEW = Document()


class Documents:
    """The most recent as objects, and the rest in a scratch file."""

    def __init__(self, scratch: IO[bytes]) -> None:
        self._scratch, self._end = scratch.fileno(), 0
        self._recent: OrderedDict[str, Document] = OrderedDict()
        self._places: dict[str, int] = {}

    def take(self, stream: str) -> Document:
        if document := self._recent.pop(stream, None):
            return document
        if place := self._places.pop(stream, None):
            offset, size = divmod(place, 1 << _SIZE_BITS)
            return _decode(os.pread(self._scratch, size, offset))
        return _NEW

    def put(self, stream: str, document: Document) -> None:
        self._recent[stream] = document
        if len(self._recent) > _IN_MEMORY:
            stream, document = self._recent.popitem(last=False)
            state = _encode(document)
            if os.pwrite(self._scratch, state, self._end) != len(state):
                raise OSError("The folder for temporary files is full.")
            self._places[stream] = self._end << _SIZE_BITS | len(state)
            self._end += len(state)


class Replayer:
    def __init__(
        self, partition: int, partitions: int, manifest: Manifest, jobs: frozenset[str], scratch: IO[bytes]
    ) -> None:
        self._partition, self._partitions, self._manifest, self._jobs = partition, partitions, manifest, jobs
        self._documents, self._control = Documents(scratch), Control()
        self.digests: dict[str, dict[str, str | None]] = {}
        """Of the source and the PDF, for each of `jobs`."""

    def judge(self, entry: Entry) -> Breach | None:
        try:
            stream, event = read_record(entry.record, self._partition, self._partitions)
        except Undecodable as error:
            return self.breach("unreadable", f"The record is {error}.", entry)
        if self._manifest.tenant and not self._within_limit(event):
            return self.breach("inserted", "It is outside what the export is limited to.", entry)
        if isinstance(event, Event):
            document, verdict = fold(self._documents.take(stream), event)
            self._documents.put(stream, document)
            number = document.records
            if event.job in self._jobs and (job := document.jobs.get(event.job)):
                self.digests[job.id] = {"source": job.source_sha256, "pdf": job.output_sha256}
        else:
            self._control, verdict = fold_control(self._control, event)
            number = self._control.records
        if entry.number != number:
            gap = f"It is record {entry.number} of its document, where {number} is due."
            return self.breach("removed" if self._manifest.tenant else "misjudged", gap, entry)
        if entry.verdict != verdict:
            return self.breach(
                "misjudged", f"It was sealed as {entry.verdict}; the rules say {verdict}.", entry
            )
        return None

    def breach(self, kind: Tampering, detail: str, entry: Entry) -> Breach:
        return Breach(kind, detail, name_of(self._partition), entry.ordinal)

    def _within_limit(self, event: object) -> bool:
        limit = self._manifest
        return (
            isinstance(event, Event)
            and event.tenant == limit.tenant
            and limit.document in (None, event.document)
        )
