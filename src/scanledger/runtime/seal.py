"""Runs the sealer."""

import asyncio
import logging
import threading

from scanledger.home import Home
from scanledger.ledger.audit.notes import Unproven
from scanledger.ledger.audit.sealer import seal
from scanledger.ledger.audit.seals import last_seal
from scanledger.ledger.audit.signing import KeyFiles
from scanledger.ledger.plane import Plane, Site
from scanledger.projections.session import as_leader
from scanledger.services import SetupError

log = logging.getLogger(__name__)

_AFTER_REFUSAL = 10


async def set_up(home: Home, plane: Plane) -> None:
    """A log that has been sealed gets no new key: nobody would trust it."""
    keys = KeyFiles(plane.site.master_key)
    if not keys.private.exists() and not (await asyncio.to_thread(last_seal, plane.site))[0]:
        keys.create(plane.site.region)


async def run(home: Home, plane: Plane, stop: threading.Event) -> None:
    await asyncio.to_thread(_keep_sealing, plane.site, stop)


def _keep_sealing(site: Site, stop: threading.Event) -> None:
    # A refusal must not end the process, whose other parts give the verdicts.
    while not stop.is_set():
        try:
            as_leader(site.database, "seal", lambda session: seal(session, site, stop), stop)
        except (Unproven, SetupError) as refusal:
            log.critical("Nothing is sealed: %s", refusal)
            stop.wait(_AFTER_REFUSAL)
