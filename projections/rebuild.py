"""Builds the read models beside the live ones, then swaps. Nobody ever reads half of them."""

import gc
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress

import psycopg
from psycopg import sql
from psycopg.conninfo import conninfo_to_dict

from scanledger.log.reader import Reader
from scanledger.projections.database import EVERYTHING, Database, database_outages
from scanledger.projections.projector import Overtaken, Position, Projector
from scanledger.projections.session import Session, session
from scanledger.schemas.topics import Topics
from scanledger.services import Kafka, Outage

Progress = Callable[[int, int], None]
_PATIENCE = 30
_LINGER = 0.008


def rebuild(
    database: Database,
    kafka: Kafka,
    partitions: int,
    progress: Progress = lambda *_: None,
    *,
    if_missing: bool = False,
) -> list[Position]:
    """`progress` gets the records read and the records there are."""
    live, beside, old = database.schema, f"{database.schema}_new", f"{database.schema}_old"
    _create_database(database)
    with session(database, beside) as current, closing(Reader(kafka)) as reader, _rare_collections():
        current.run("give_up_when_frozen")
        while not current.lead("rebuild"):
            time.sleep(0.2)
        exists = current.value("schema_exists", schema=live)
        if exists and if_missing:
            return []
        _ddl(current, "DROP SCHEMA IF EXISTS {0}, {1} CASCADE; CREATE SCHEMA {0}", beside, old)
        current.run("tables")
        current.run("add_positions", partitions=partitions)
        projector = Projector(current, reader, Topics(database.region), announce=False)
        catch_up(projector, reader, progress)
        current.run("indexes")
        catch_up(projector, reader, progress)
        current.run("commit_durably")
        with current.connection.transaction():
            if exists:
                # Holds the live projector back, so that no answer goes back in time at the swap.
                with suppress(psycopg.errors.UndefinedTable), current.connection.transaction():
                    _ddl(current, "LOCK {}.positions IN EXCLUSIVE MODE", live)
                catch_up(projector, reader, progress)
                _ddl(current, "ALTER SCHEMA {} RENAME TO {}", live, old)
            _ddl(current, "ALTER SCHEMA {} RENAME TO {}", beside, live)
            current.run("notify", channel=live, payload=EVERYTHING)
        _ddl(current, "DROP SCHEMA IF EXISTS {} CASCADE", old)
        return list(projector.positions.values())


def follow(current: Session, kafka: Kafka, partitions: int, stop: threading.Event) -> None:
    """The live projector. It rebuilds the read models by itself when they are gone."""
    database = current.database
    current.run("commit_durably")
    if not current.value("schema_exists", schema=database.schema):
        rebuild(database, kafka, partitions, if_missing=True)
    with closing(Reader(kafka, follows=True)) as reader, suppress(Overtaken):
        projector = Projector(current, reader, Topics(database.region))
        while not stop.is_set():
            if projector.step(1) > 1:  # they come fast, and a batch costs far more than a record in it
                stop.wait(_LINGER)


def catch_up(projector: Projector, reader: Reader, progress: Progress) -> None:
    ends = {partition: reader.bounds(projector.place(partition))[1] for partition in projector.positions}
    last_record = time.monotonic()
    while any(not at.halted and at.next_offset < ends[at.partition] for at in projector.positions.values()):
        if projector.step(0.5):
            last_record = time.monotonic()
        elif time.monotonic() - last_record > _PATIENCE:
            raise Outage("Kafka stopped sending the log.")
        progress(sum(at.next_offset for at in projector.positions.values()), sum(ends.values()))


@contextmanager
def _rare_collections() -> Iterator[None]:
    """The fold makes many objects and no cycles, so the collector would cost a fifth of the time."""
    usual = gc.get_threshold()
    gc.set_threshold(500_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def _ddl(current: Session, statement: str, *names: str) -> None:
    current.connection.execute(sql.SQL(statement).format(*map(sql.Identifier, names)))


def _create_database(database: Database) -> None:
    try:
        psycopg.connect(database.url, **database.options()).close()
    except psycopg.OperationalError:
        name = str(conninfo_to_dict(database.url).get("dbname"))
        with (
            database_outages(),
            psycopg.connect(database.url, dbname="postgres", **database.options()) as server,
            suppress(psycopg.errors.DuplicateDatabase, psycopg.errors.UniqueViolation),
        ):
            server.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(name)))
