"""The connection of a part that only one process runs at a time."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import wait
from typing import Any

import psycopg

from scanledger.projections.database import QUERIES, Database, database_outages
from scanledger.services import Outage

log = logging.getLogger(__name__)


class Session:
    def __init__(self, connection: psycopg.Connection[Any], database: Database) -> None:
        self.connection = connection
        self.database = database

    def run(self, query: str, **parameters: object) -> psycopg.Cursor[Any]:
        return self.connection.execute(QUERIES[query], parameters or None)

    def value(self, query: str, **parameters: object) -> Any:
        ((value,),) = self.run(query, **parameters).fetchall()
        return value

    def lead(self, role: str) -> bool:
        """Whether this session now holds the role. It holds it until it ends."""
        return bool(self.value("lead", role=f"{self.database.schema}.{role}"))

    def listen(self) -> None:
        self.connection.execute(self.database.listen)

    def wait_for_change(self, timeout: float) -> None:
        if not list(self.connection.notifies(timeout=0)):
            wait([self.connection.fileno()], timeout)  # psycopg's own wait wakes ten times a second
            list(self.connection.notifies(timeout=0))


@contextmanager
def session(database: Database, schema: str | None = None) -> Iterator[Session]:
    with database_outages(), psycopg.connect(database.url, **database.options(schema)) as connection:
        yield Session(connection, database)


def as_leader(database: Database, role: str, work: Callable[[Session], None], stop: threading.Event) -> None:
    """Runs `work` whenever no other process does. Leading only saves effort: safety never rests on it."""
    while not stop.is_set():
        try:
            with session(database) as current:
                current.run("give_up_when_frozen")
                while not current.lead(role):
                    if stop.wait(1):
                        return
                work(current)
        except Outage as outage:
            log.warning("%s waits: %s", role, outage)
            stop.wait(0.5)
