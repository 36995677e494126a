"""Accounts for the inbox bucket, where publishers' files lie unencrypted until they have their answer."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import chain

from scanledger.ledger.audit.memory import LAST_SEAL
from scanledger.ledger.faults import Fault
from scanledger.ledger.plane import Plane, Site
from scanledger.log.framing import Framing
from scanledger.log.lag import Lags
from scanledger.schemas.artifacts import Kind, inbox_folder
from scanledger.schemas.codec import Undecodable
from scanledger.schemas.fold.state import Disposition, Job
from scanledger.schemas.messages import Submission


def awaited_folders(site: Site, tenant: str) -> set[str]:
    """Those that a submission names which has no answer yet."""
    folders, framing, topic = set(), Framing(site.schema_registry), site.topics.submissions(tenant)
    for message in Lags(site.kafka, site.topics).records(tenant):
        with suppress(Undecodable):
            folders.add(inbox_folder(tenant, framing.decode(topic, message.value() or b"", Submission).inbox))
    return folders


class InboxListing:
    """What no submission waits for. Make it before reading the jobs, so that none is admitted unseen."""

    def __init__(self, plane: Plane, tenants: Iterable[str]) -> None:
        self._bucket = plane.site.buckets.inbox
        self._folders = defaultdict[str, dict[str, float]](dict)
        for key, _, time in chain(plane.store.listing(self._bucket), plane.store.unfinished(self._bucket)):
            if key != LAST_SEAL:
                self._folders["/".join([*key.split("/")[:2], ""])][key] = time
        for tenant in {folder.partition("/")[0] for folder in self._folders}.intersection(tenants):
            for folder in awaited_folders(plane.site, tenant):
                self._folders.pop(folder, None)

    def __len__(self) -> int:
        return sum(map(len, self._folders.values()))

    def claim(self, job: Job) -> Iterator[Fault]:
        """Takes the job's folder out. It must be empty if the ledger says that it was cleared."""
        if inbox := job.admission.inbox:
            keys = self._folders.pop(inbox.key, {})
            if job.copies[inbox.key].disposition is Disposition.DELETED:
                yield from (Fault("undeleted", self._bucket, key, job.id, Kind.INBOX) for key in keys)

    def unclaimed(self, before: datetime) -> list[Fault]:
        """A younger object may be one that its publisher is about to announce."""
        return [
            Fault("unknown", self._bucket, key, stored_at=time)
            for keys in self._folders.values()
            for key, time in keys.items()
            if time <= before.timestamp()
        ]
