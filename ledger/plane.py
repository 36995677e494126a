"""One region's log, read models and vault, opened together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from pathlib import Path

from scanledger.ledger.journal import Journal
from scanledger.ledger.keys import Keys
from scanledger.ledger.store import Store
from scanledger.ledger.vault import Box
from scanledger.log.producer import Appender
from scanledger.projections.database import Database
from scanledger.projections.reads import Reads, open_reads
from scanledger.schemas.artifacts import Buckets
from scanledger.schemas.base import Value
from scanledger.schemas.fold.state import Job
from scanledger.schemas.topics import Topics
from scanledger.services import S3, Kafka, Postgres, SchemaRegistry


class Site(Value, frozen=True):
    """Where a plane is. A process is given one, so it holds no other region's credentials."""

    region: str
    partitions: int
    kafka: Kafka
    postgres: Postgres
    s3: S3
    master_key: Path
    spool: Path
    """For unlinked scratch files."""
    schema_registry: SchemaRegistry | None = None

    @property
    def topics(self) -> Topics:
        return Topics(self.region)

    @property
    def database(self) -> Database:
        return Database(self.postgres.url, self.region)

    @property
    def buckets(self) -> Buckets:
        return Buckets.named(self.s3.bucket_prefix, self.region)


@dataclass(frozen=True)
class Plane:
    site: Site
    reads: Reads
    journal: Journal
    store: Store
    keys: Keys

    def box(self, data_key: bytes) -> Box:
        return Box(self.store, self.site.buckets.documents, data_key, self.site.spool)

    async def open_box(self, job: Job) -> Box:
        tenant = (await self.reads.control()).tenants[job.tenant]
        return self.box(await asyncio.to_thread(self.keys.data_key, tenant, job.admission.data_key.key))


@asynccontextmanager
async def open_plane(site: Site) -> AsyncIterator[Plane]:
    store = Store(site.s3)
    with closing(Appender(site.kafka)) as appender:
        async with open_reads(site.database) as reads:
            journal = Journal(appender, reads, site.topics, site.partitions)
            yield Plane(site, reads, journal, store, Keys(store, site.buckets.keys, site.master_key))
