"""Extends the trees with what the log has gained, and signs them.

A tree only ever grows from the frontier of the last signed root, so whatever becomes of Kafka or PostgreSQL,
every checkpoint is consistent with those before. Bytes and order come from Kafka. The verdict that was
acted on comes from PostgreSQL, and is signed only if the sealer's own fold gives the same.
"""

import secrets
import threading
import time
from collections import defaultdict
from contextlib import closing
from hashlib import sha256

import msgspec
from confluent_kafka import Message, Producer

from scanledger.ledger.audit.checkpoints import Checkpoint, Head, leaf_of, name_of
from scanledger.ledger.audit.judge import Judge
from scanledger.ledger.audit.memory import Memory
from scanledger.ledger.audit.merkle import Frontier
from scanledger.ledger.audit.notes import Unproven, lineage
from scanledger.ledger.audit.seals import Seal, Tip, last_seal, place_of, read_at
from scanledger.ledger.audit.signing import KeyFiles
from scanledger.ledger.journal import now
from scanledger.ledger.plane import Site
from scanledger.log.config import TIMEOUT, producer_config
from scanledger.log.reader import Place, Reader, kafka_outages
from scanledger.projections.audit import control_of, entries, sizes_of
from scanledger.projections.session import Session
from scanledger.schemas.fold.records import CONTROL_PARTITION
from scanledger.services import Outage

_INTERVAL = 1.0
_IDLE = 5.0
_BATCH = 5000


def new_origin(region: str) -> str:
    return f"scanledger/{region}/{secrets.token_hex(8)}"


class Sealer:
    """Raises `Unproven` rather than sign for a log that is not the one it sealed before."""

    def __init__(self, session: Session, site: Site, reader: Reader) -> None:
        self._session, self._site, self._reader = session, site, reader
        self._files, self._producer = KeyFiles(site.master_key), Producer(producer_config(site.kafka))
        self._places = {place_of(site, p): p for p in range(CONTROL_PARTITION, site.partitions)}
        self._waiting: dict[int, list[Message]] = defaultdict(list)
        self._origin, self._cites = new_origin(site.region), None
        if restored := control_of(session).restored:
            self._origin, self._cites = restored.origin, Checkpoint.parse(restored.checkpoint).citation
        self._trees = {partition: Frontier() for partition in self._places.values()}
        self._tips = dict.fromkeys(self._trees, Tip())
        self._judge, self._memory = Judge(session, site.partitions), Memory(site)
        self._handovers: tuple[str, ...] = ()
        # Recalled first: a rival's newer seal is then on the topic too.
        known = {
            where: seal
            for where, seal in self._memory.recall().items()
            if not restored or seal.claim.origin == restored.origin
        }
        published, self._offset = last_seal(site)
        known |= {site.topics.checkpoints: published} if published else {}
        if len({seal.claim.origin for seal in known.values()}) > 1:
            raise Unproven(f"These are not all of one log: {', '.join(known)}.")
        if known:
            self._resume(newest := max(known.values(), key=lambda seal: seal.claim.records))
            self._memory.keep(newest)  # its sealer may have died before it could
        self._published = published.claim.records if published else 0
        self._reading: set[Place] | None = None

    def _resume(self, seal: Seal) -> None:
        key = self._files.read()
        checkpoint = Checkpoint.open(seal.checkpoint, lineage(key.signer.public, key.handovers))
        if not checkpoint.heads.keys() == seal.tips.keys() == self._trees.keys():
            raise Unproven("The last checkpoint is of a log with other partitions.")
        self._origin, self._cites, self._handovers = checkpoint.origin, checkpoint.cites, seal.handovers
        for partition, head in checkpoint.heads.items():
            tip = self._tips[partition] = seal.tips[partition]
            tree = self._trees[partition] = Frontier(head.size, tip.frontier)
            if tree.root != head.root or len(tip.frontier) != head.size.bit_count():
                raise Unproven("The last seal's frontier is not that of its checkpoint.")
        self._check_tips()

    def _check_tips(self) -> None:
        """Each partition must still hold the last record that was sealed, where it was."""
        lasts = {place: end - 1 for place, p in self._places.items() if (end := self._tips[p].next_offset)}
        for place, offset in lasts.items():
            if offset not in range(*self._reader.bounds(place)):
                raise self._replaced(place)
        for place, record in read_at(self._reader, lasts):
            if sha256(record).digest() != self._tips[self._places[place]].last_record:
                raise self._replaced(place)

    def _replaced(self, place: Place) -> Unproven:
        return Unproven(f"Partition {name_of(self._places[place])} was cut short or replaced.")

    def step(self) -> bool:
        """Seals what the projector has judged, for an interval at most. Says whether more is waiting."""
        sizes, deadline = sizes_of(self._session), time.monotonic() + _INTERVAL
        self._hold_back(sizes)
        while (behind := self._extend(sizes)) and time.monotonic() < deadline:
            for message in self._reader.read(_BATCH, 0.2):
                place = Place(message.topic() or "", message.partition() or 0)
                self._waiting[self._places[place]].append(message)
        if sum(tree.size for tree in self._trees.values()) > self._published:
            self._publish()
        return behind

    def _hold_back(self, sizes: dict[int, int]) -> None:
        """Records that the projector has not reached, as in a halted partition, must not pile up here."""
        offsets = {
            place: (waiting[-1].offset() or 0) + 1 if waiting else self._tips[partition].next_offset
            for place, partition in self._places.items()
            if len(waiting := self._waiting[partition]) < _BATCH
            or self._trees[partition].size + len(waiting) < sizes[partition]
        }
        if offsets.keys() != self._reading:
            self._reader.start_at(offsets)
            self._reading = set(offsets)

    def _extend(self, sizes: dict[int, int]) -> bool:
        for partition, waiting in self._waiting.items():
            tree = self._trees[partition]
            judged = list(
                entries(self._session, partition, tree.size, min(sizes[partition], tree.size + len(waiting)))
            )
            for entry, message in zip(judged, waiting, strict=False):
                if (entry.ordinal, entry.record) != (tree.size, message.value()):
                    raise Unproven(
                        f"PostgreSQL and Kafka differ: partition {name_of(partition)}, record {tree.size}."
                    )
                tree.add(leaf_of(entry.number, entry.verdict, entry.record))
            if judged:
                self._judge.confirm(partition, judged)
                after = (waiting[len(judged) - 1].offset() or 0) + 1
                self._tips[partition] = Tip(tuple(tree.hashes), after, sha256(judged[-1].record).digest())
                del waiting[: len(judged)]
        return any(self._trees[partition].size < size for partition, size in sizes.items())

    def _publish(self) -> None:
        key = self._files.read()
        if key.handovers[: len(self._handovers)] != self._handovers:
            raise Unproven(f"The key in {self._files.private} has been rotated out. Copy the new one here.")
        heads = {partition: Head(tree.size, tree.root) for partition, tree in self._trees.items()}
        checkpoint = Checkpoint(self._origin, now(), self._cites, heads)
        seal = Seal(key.signer.sign(checkpoint.text), key.handovers, self._offset, self._tips)
        landed: list[int | None] = []
        with kafka_outages():
            self._producer.produce(
                self._site.topics.checkpoints,
                msgspec.json.encode(seal),
                partition=0,
                on_delivery=lambda error, message: landed.append(None if error else message.offset()),
            )
            self._producer.flush(TIMEOUT)
        if landed != [self._offset]:
            raise Outage("A seal did not land in its place, so the last one is read again.")
        self._memory.keep(seal)
        self._offset, self._published, self._handovers = self._offset + 1, checkpoint.records, key.handovers


def seal(session: Session, site: Site, stop: threading.Event) -> None:
    with closing(Reader(site.kafka, follows=True)) as reader:
        sealer = Sealer(session, site, reader)
        session.listen()
        while not stop.is_set():
            if not sealer.step():
                session.wait_for_change(_IDLE)
                stop.wait(_INTERVAL)  # a seal costs three writes to disk, so let records gather
