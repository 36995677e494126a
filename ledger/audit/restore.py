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
from scanledger.log.admin import Admin, plane_topics, tenant_topics
from scanledger.log.config import producer_config
from scanledger.log.reader import kafka_outages
from scanledger.projections.rebuild import rebuild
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
    _require_room(site, admin, Checkpoint.parse(manifest.checkpoint))
    control = list(_records(folder, CONTROL_PARTITION))
    facts = [codec.decode(record, ControlEvent).fact for record in control]
    specs = plane_topics(topics, site.partitions, 1)
    specs += [
        s for t in {f.tenant for f in facts if isinstance(f, TenantAdded)} for s in tenant_topics(topics, t)
    ]
    # `setup` refuses a plane that has no control topic, so a restore that is cut short never runs.
    admin.create(spec for spec in specs if spec.name != topics.control)
    for partition in range(site.partitions):
        _append(site, partition, _records(folder, partition))
    restored = Restored(new_origin(site.region), manifest.checkpoint)
    closing = codec.encode(ControlEvent(uuid.uuid4().hex, now(), principal, "restored", RULES, restored))
    admin.create(specs)
    _append(site, CONTROL_PARTITION, [*control, closing])
    rebuild(site.database, site.kafka, site.partitions)
    return restored.origin


def _require_room(site: Site, admin: Admin, checkpoint: Checkpoint) -> None:
    region = checkpoint.origin.split("/")[1]
    if (region, checkpoint.partitions) != (site.region, site.partitions):
        raise SetupError(
            f'The export needs the settings region = "{region}" and partitions = {checkpoint.partitions}.'
        )
    if any(name.startswith(site.topics.named("")) for name in admin.partitions()):
        raise SetupError(
            f"The cluster has topics named {site.topics.named('*')}. A restore needs one that has none."
        )


def _records(folder: Folder, partition: int) -> Iterator[bytes]:
    return (entry.record for entry in folder.entries(partition))


def _append(site: Site, partition: int, records: Iterable[bytes]) -> None:
    # The long linger sends a control log of ordinary size as one batch, which lands whole or not at all.
    producer = Producer(producer_config(site.kafka) | {"linger.ms": 1000, "delivery.timeout.ms": 120_000})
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
        raise Outage(
            f"Kafka did not take the log ({failures[0].name()}). Delete the plane's topics and start over."
        )
