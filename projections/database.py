"""How to reach a plane's read models, and the named queries on them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from typing import Any

import psycopg
from psycopg import sql

from scanledger.schemas.base import Value
from scanledger.services import Outage

LAYOUT = 1
"""Raise it when a table or the fold's state changes: the new release then builds its own read models."""

EVERYTHING = "*"
"""In a notification: too many streams changed to name them."""
NOTIFIED_LENGTH = 16

# A server that is gone without a word, or has become a standby, must be left within seconds:
# a listener that hears nothing would go on trusting a token that has been revoked.
_CONNECTION = {
    "connect_timeout": 5,
    "target_session_attrs": "read-write",
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 5,
    "tcp_user_timeout": 15_000,
}

QUERIES: dict[str, bytes] = {
    name: text.encode()
    for file in (files(__package__) / "sql").iterdir()
    for name, text in re.findall(r"^-- name: (\w+)\n(.*?)(?=^-- name:|\Z)", file.read_text(), re.M | re.S)
}


class Database(Value, frozen=True):
    url: str
    region: str

    @property
    def schema(self) -> str:
        """Also the channel on which changes are announced."""
        return f"scanledger_{self.region.replace('-', '_')}_{LAYOUT}"

    @property
    def search_schema(self) -> str:
        """Apart from the rest, so that a replay leaves the index whole."""
        return f"{self.schema}_search"

    @property
    def listen(self) -> sql.Composed:
        return sql.SQL("LISTEN {}").format(sql.Identifier(self.schema))

    def options(self, schema: str | None = None) -> dict[str, Any]:
        path = f"{schema or self.schema},{self.search_schema}"
        # Whatever a crash loses is made again, so only the live projector waits for the disk.
        settings = f"-c search_path={path} -c synchronous_commit=off -c jit=off -c timezone=UTC"
        # A plan that was made for an empty table is kept until the next analysis, however fast it grows.
        settings += " -c enable_seqscan=off"
        return {"autocommit": True, "options": settings, **_CONNECTION}


@contextmanager
def database_outages() -> Iterator[None]:
    try:
        yield
    except psycopg.errors.UndefinedTable:
        raise Outage("The read models are being rebuilt from the log.") from None
    except (psycopg.OperationalError, psycopg.errors.IdleInTransactionSessionTimeout) as error:
        raise Outage(f"PostgreSQL is unreachable ({type(error).__name__}).") from None
