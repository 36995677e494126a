"""The `scanledger` command with bugs in it. Each strikes only the document that is named after it."""

import logging
import sys
from datetime import UTC, datetime

from msgspec.structs import replace

from scanledger.cli import main
from scanledger.ledger import sight
from scanledger.ledger.journal import Decision, Journal
from scanledger.ledger.store import Store
from scanledger.ledger.vault import Box
from scanledger.processors import dispatcher, publisher, stages
from scanledger.processors.leases import Worker
from scanledger.processors.sandbox import StepFailed
from scanledger.producers.admission import Admission
from scanledger.schemas import events
from scanledger.schemas.fold import custody, documents, retention
from scanledger.schemas.fold.records import stream_of
from scanledger.schemas.identity import document_hash
from scanledger.services import Outage


def instead_of(owner, name):
    def plant(bug):
        real = getattr(owner, name)
        setattr(owner, name, lambda *arguments, **named: bug(real, *arguments, **named))

    return plant


def stored_for(document, key):
    return key.startswith(document_hash("default", document))


@instead_of(Box, "chunks")
def serve_other_bytes(real, box, artifact):
    wrong = "api" in sys.argv and stored_for("altered", artifact.key)
    return (chunk[::-1] if wrong else chunk for chunk in real(box, artifact))


@instead_of(Journal, "decide")
async def answer_without_appending(real, journal, event, **options):
    if (event.document, type(event.fact)) in (("lost", events.Accepted), ("unlogged-read", events.Retrieved)):
        after, verdict = documents.fold(await journal._reads.document(stream_of(event)), event)
        return Decision(verdict, after)
    return await real(journal, event, **options)


@instead_of(publisher._Publisher, "_records")
def promote_twice(real, self, notices):
    for topic, record in real(self, notices):
        yield from [(topic, record)] * (2 if record.document == "doubled" else 1)


@instead_of(stages, "perform")
async def skip_the_gate_or_meet_an_outage(real, bench, task):
    if bench.job.document == "charged-for-an-outage" and (task.name, task.attempt) == ("validate", 1):
        raise Outage("The S3 store is unreachable.")
    fact = await real(bench, task)
    if bench.job.document == "ungated" and isinstance(fact, events.Judged):
        return replace(fact, gate=replace(fact.gate, failed=()))
    return fact


@instead_of(Worker, "_classified")
async def count_outages_against_the_job(real, worker, error):
    failure = await real(worker, error)
    return StepFailed(events.Fault.TRANSIENT, failure.reason, failure.detail)


@instead_of(dispatcher, "due_work")
def overlook_a_job(real, session, *arguments):
    query = "SELECT job FROM jobs WHERE stream = %s"
    overlooked = lambda: session.connection.execute(query, [document_hash("default", "stuck")]).fetchall()  # noqa: E731
    return [work for work in real(session, *arguments) if (work.job,) not in overlooked()]


@instead_of(documents, "_with")
def read_the_clock_in_the_fold(real, document, event, job):
    clocked = replace(event, time=datetime.now(UTC))
    return real(document, clocked if event.document == "replay-differs" else event, job)


@instead_of(Admission, "admit")
async def log_metadata_and_leave_a_file(real, admission, offer, spool, metadata, *rest):
    if offer.document == "leak":
        logging.getLogger("scanledger").warning("Admitting %s", metadata)
    if offer.document == "litter-in-the-spool":
        (admission._plane.site.spool / offer.document).touch()
    return await real(admission, offer, spool, metadata, *rest)


def ignore_holds(real, document, job, *rest):
    return real(
        replace(document, holds={}) if job.document == "erased-under-a-hold" else document, job, *rest
    )


instead_of(custody, "begin_erasure")(ignore_holds)
instead_of(retention, "next_erasure_step")(ignore_holds)


@instead_of(Store, "destroy")
def delete_nothing(real, store, bucket, *prefixes, **options):
    if not stored_for("copy-left", prefixes[0]):
        real(store, bucket, *prefixes, **options)


@instead_of(sight, "sees_job")
def forget_the_tenant(real, caller, job):
    return job.document == "unauthorised-read" or real(caller, job)


main()
