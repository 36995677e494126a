"""The `index` part of a worker."""

import asyncio
import threading
from concurrent.futures import wait

from scanledger.home import Home
from scanledger.ledger.plane import Plane
from scanledger.processors.indexer import Indexer
from scanledger.projections.search import Index
from scanledger.projections.session import Session, as_leader

_LINGER = 0.1
_HEARTBEAT = 2


async def set_up(home: Home, plane: Plane) -> None:
    await Index.open(plane.reads, plane.site.database)


async def run(home: Home, plane: Plane, stop: threading.Event) -> None:
    loop, indexer = asyncio.get_running_loop(), Indexer(plane)

    def follow(session: Session) -> None:
        session.listen()
        while not stop.is_set():
            step = asyncio.run_coroutine_threadsafe(indexer.step(), loop)
            while wait([step], _HEARTBEAT).not_done and not stop.is_set():
                session.run("heartbeat")
            if step.cancel() or step.cancelled():
                return
            session.run("heartbeat")
            if not step.result():
                stop.wait(_LINGER)  # most changes are not promotions, so let them gather
                session.wait_for_change(_HEARTBEAT)

    await asyncio.to_thread(as_leader, plane.site.database, "index", follow, stop)
