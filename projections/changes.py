"""Wakes whoever waits on a stream when the projector announces a change to it."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psycopg

from scanledger.projections.database import EVERYTHING, NOTIFIED_LENGTH, Database


@contextmanager
def _readiness(descriptor: int) -> Iterator[asyncio.Event]:
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(descriptor, readable.set)
    try:
        yield readable
    finally:
        loop.remove_reader(descriptor)


class Changes:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiters: defaultdict[str, set[asyncio.Event]] = defaultdict(set)
        self.connected = False

    @contextmanager
    def watch(self, stream: str) -> Iterator[asyncio.Event]:
        key, changed = stream[:NOTIFIED_LENGTH], asyncio.Event()
        self._waiters[key].add(changed)
        try:
            yield changed
        finally:
            self._waiters[key].discard(changed)
            if not self._waiters[key]:
                del self._waiters[key]

    async def listen(self) -> None:
        while True:
            with suppress(psycopg.Error):
                await self._listen_once()
            self.connected = False
            await asyncio.sleep(0.5)

    async def _listen_once(self) -> None:
        async with await psycopg.AsyncConnection.connect(
            self._database.url, **self._database.options()
        ) as connection:
            await connection.execute(self._database.listen)
            self.connected = True
            self._wake(EVERYTHING)
            # Not `notifies()`, which wakes ten times a second.
            with _readiness(connection.fileno()) as readable:
                while await readable.wait():
                    readable.clear()
                    connection.pgconn.consume_input()
                    while notification := connection.pgconn.notifies():
                        self._wake(notification.extra.decode())

    def _wake(self, payload: str) -> None:
        for key in self._waiters if payload == EVERYTHING else payload.split():
            for changed in self._waiters.get(key, ()):
                changed.set()
