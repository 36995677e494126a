"""Removing objects that the ledger does not know, where it is sure that this plane wrote them."""

import asyncio
from dataclasses import dataclass, field

from scanledger.ledger.disposal import abandon, destroy_all
from scanledger.ledger.journal import Subject
from scanledger.ledger.keys import DATA_KEY, Lost, upload_of
from scanledger.ledger.plane import Plane
from scanledger.ledger.store import PROBE
from scanledger.schemas.fold.state import GONE, Document


@dataclass
class Sweeper:
    plane: Plane
    principal: str
    _removed: set[str] = field(default_factory=set)

    async def remove(self, key: str) -> bool:
        """Whether the object is gone."""
        if upload := upload_of(key):
            return upload in self._removed or await self._remove_from(upload, key)
        if key.startswith(PROBE):  # of a worker that died while it tried the store
            bucket = self.plane.site.buckets.documents
            await asyncio.to_thread(self.plane.store.destroy, bucket, key, exactly=True)
            return True
        return False

    async def _remove_from(self, upload: str, key: str) -> bool:
        document = await self.plane.reads.document(key.partition("/")[0])
        if orphan := await self._orphan(document, upload, key):
            subject, prefix = orphan
            if not await abandon(self.plane, subject, prefix, self.principal, "orphaned"):
                return False
        elif upload in document.abandoned:  # a deletion that was cut off after its key had gone
            prefix = upload
            await asyncio.to_thread(destroy_all, self.plane, prefix)
        else:
            return False
        self._removed.add(prefix)
        return True

    async def _orphan(self, document: Document, upload: str, key: str) -> tuple[Subject, str] | None:
        """Whose it is, and what to delete. None for an object that cannot be shown to be this plane's."""
        for job in document.jobs.values():
            if key.startswith(job.prefix):
                in_use = job.admission.upload == upload and job.state not in GONE
                return Subject.of(job), key if in_use else upload
        keys, tenants = self.plane.keys, (await self.plane.reads.control()).tenants
        try:
            owner = await asyncio.to_thread(keys.wrapped_data_key, upload + DATA_KEY)
            # A new log on old buckets has other tenant keys, and must not take every document for an orphan.
            await asyncio.to_thread(keys.data_key, tenants[owner.tenant], upload + DATA_KEY)
        except (Lost, KeyError):
            return None
        return Subject(owner.tenant, owner.document), upload
