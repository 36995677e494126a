"""Writes a whole export into an empty cluster, as a new origin that starts out closed."""

import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path

from confluent_kafka import KafkaError, Producer

from scanledger.ledger.audit.checkpoints import Checkpoint
from scanledger.ledger.audit.folder import Folder
from scanledger.ledger.audit.sealer import new_origin
from scanledger.ledger.audit.seals import place_of
from scanledger.ledger.journal import key_of, now
from scanledger.ledger.plane import Site
from scanledger.log.admin import Admin, Spec, plane_topics, restore_marker, tenant_topics
from scanledger.log.config import producer_config
from scanledger.log.reader import kafka_outages
from scanledger.projections.rebuild import rebuild
from scanledger.projections.search import drop_index
from scanledger.schemas import codec
from scanledger.schemas.control import ControlEvent, Restored, TenantAdded
from scanledger.schemas.events import RULES
from scanledger.schemas.fold.records import CONTROL_PARTITION, read_record
from scanledger.services import Outage, SetupError

_FLUSH_EVERY = 20_000


def restore(site: Site, path: Path, principal: str) -> str:
    """The export must have been verified. Returns the new origin."""
    folder, admin, topics = Folder(path), Admin(site.kafka), site.topics
    manifest = folder.manifest()
    if manifest.tenant:
        raise SetupError("Only a whole export can be restored, and this one is limited.")
    checkpoint, marker = Checkpoint.parse(manifest.checkpoint), restore_marker(topics.events)
    _make_room(site, admin, checkpoint, marker)
    control = list(_records(folder, CONTROL_PARTITION))
    facts = [codec.decode(record, ControlEvent).fact for record in control]
    specs = plane_topics(topics, site.partitions, 1)
    specs += [
        s for t in {f.tenant for f in facts if isinstance(f, TenantAdded)} for s in tenant_topics(topics, t)
    ]
    admin.create(specs)
    for partition in range(site.partitions):
        _append(site, partition, _records(folder, partition))
    restored = Restored(new_origin(site.region), manifest.checkpoint)
    closing = codec.encode(ControlEvent(uuid.uuid4().hex, now(), principal, "restored", RULES, restored))
    _append(site, CONTROL_PARTITION, [*control, closing])
    _project(site, checkpoint)
    admin.delete([marker])
    return restored.origin


def _make_room(site: Site, admin: Admin, checkpoint: Checkpoint, marker: str) -> None:
    """Nothing starts while the marker is there, so whatever lies beside it is of a restore that broke off."""
    region = checkpoint.origin.split("/")[1]
    if (region, checkpoint.partitions) != (site.region, site.partitions):
        raise SetupError(
            f'The export needs the settings region = "{region}" and partitions = {checkpoint.partitions}.'
        )
    found = {name for name in admin.partitions() if name.startswith(site.topics.named(""))}
    if found and marker not in found:
        raise SetupError(
            f"The cluster has topics named {site.topics.named('*')}. A restore needs one that has none."
        )
    admin.create([Spec(marker, 1, {})])
    admin.delete(found - {marker})


def _project(site: Site, checkpoint: Checkpoint) -> None:
    sizes = {partition: head.size for partition, head in checkpoint.heads.items()}
    sizes[CONTROL_PARTITION] += 1
    if {at.partition: at.records for at in rebuild(site.database, site.kafka, site.partitions)} != sizes:
        raise SetupError("Something else wrote to the log meanwhile. Stop it, and run the restore again.")
    # The old index has jobs that this log lacks, and its place would pass over new ones.
    drop_index(site.database)


def _records(folder: Folder, partition: int) -> Iterator[bytes]:
    return (entry.record for entry in folder.entries(partition))


def _append(site: Site, partition: int, records: Iterable[bytes]) -> None:
    producer = Producer(producer_config(site.kafka) | {"linger.ms": 200, "delivery.timeout.ms": 120_000})
    (topic, number), failures = place_of(site, partition), list[KafkaError]()

    def delivered(error: KafkaError | None, _: object) -> None:
        failures.extend([error] if error else [])

    with kafka_outages():
        for count, record in enumerate(records, 1):
            key = key_of(read_record(record, partition, site.partitions)[1])
            producer.produce(topic, record, key, number, on_delivery=delivered)
            if count % _FLUSH_EVERY == 0:
                producer.flush()
        producer.flush()
    if failures:
        raise Outage(f"Kafka did not take the log ({failures[0].name()}). Run the restore again.")
