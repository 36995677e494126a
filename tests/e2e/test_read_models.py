import psycopg
import pytest
from e2e.harness import archived, unique
from psycopg.conninfo import make_conninfo

from scanledger.projections.database import QUERIES, Database
from scanledger.projections.reads import JobFilter
from scanledger.projections.session import session
from scanledger.services import Outage


def test_a_list_of_jobs_holds_one_copy_of_a_document_however_many_revisions_it_shows(plane, client, tenant):
    jobs = [archived(client, document="revised", revision=number).job for number in (1, 2)]
    newer, older = plane.inside(lambda inside: inside.reads.jobs(JobFilter(tenant)))
    assert [older.job.id, newer.job.id] == jobs
    assert newer.document is older.document


def test_a_look_up_is_planned_for_a_large_table_even_while_it_is_small(plane):
    with session(plane.site.database) as current:
        current.connection.execute("ANALYZE states")
        plan = current.connection.execute(b"EXPLAIN " + QUERIES["state"], {"stream": "any"}).fetchall()
    assert "states_pkey" in str(plan)


def test_a_server_that_takes_no_writes_is_an_outage_since_it_would_announce_no_changes(plane):
    name = unique("standby")
    with psycopg.connect(plane.site.database.url, autocommit=True) as server:
        server.execute(f'CREATE DATABASE "{name}"')
        database = Database(make_conninfo(plane.site.database.url, dbname=name), plane.region)
        with session(database) as writable:
            writable.listen()
        server.execute(f'ALTER DATABASE "{name}" SET default_transaction_read_only = on')
    with pytest.raises(Outage), session(database):
        pass
