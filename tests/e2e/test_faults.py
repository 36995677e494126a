"""Workers die, freeze and fail. Every job still ends as it should, once."""

import os
import signal
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil
import pytest
from e2e.harness import archived, eventually, scan, typed, unique
from unit.history import History

from scanledger.log.admin import FOR_EVER, Admin, Spec
from scanledger.schemas import codec, events
from scanledger.schemas.identity import document_hash, partition_of
from scanledger.schemas.messages import Promotion
from scanledger.schemas.views import Health

QUICK = "[work]\nlease_seconds = 3\nbackoff_seconds = 0.05\nattempts = 3\n"


def rendering(client, job):
    records = client.history(job).records
    return any(record.event == "Leased" and record.details["task"].startswith("render") for record in records)


def promoted(plane):
    return [
        codec.decode(m.value(), Promotion).job for m in plane.records(plane.site.topics.promoted("default"))
    ]


def test_kill_9_of_a_worker_in_mid_render_loses_nothing_and_promotes_once(deploy):
    plane = deploy(QUICK).up()
    client = plane.client("default")
    job = client.submit(scan(pages=12), "bundle").job
    eventually(lambda: rendering(client, job))
    plane.kill("worker")
    assert client.status(job).state == "processing"
    plane.start("worker")
    assert client.wait(job, 120).state == "archived"
    assert any(record.details.get("attempt") == 2 for record in client.history(job).records)
    assert eventually(lambda: promoted(plane)) == [job]
    eventually(
        lambda: all(
            c.disposition == "deleted" for c in client.ledger(job).copies if c.record_class == "temporary"
        )
    )
    assert plane.json("ledger", "check")["faults"] == []


def test_a_worker_that_wakes_after_its_lease_changes_nothing(deploy):
    plane = deploy(QUICK).up()
    client = plane.client("default")
    job = client.submit(scan(pages=4), "claim").job
    eventually(lambda: rendering(client, job))
    frozen = plane.processes["worker"].pid
    os.kill(frozen, signal.SIGSTOP)
    plane.start("second", "worker", "validate", "render", "promote", "dispose")
    first = client.wait(job, 120)
    os.kill(frozen, signal.SIGCONT)
    eventually(lambda: any(record.verdict == "stale-lease" for record in client.history(job).records))
    assert (first.state, client.status(job).output_sha256) == ("archived", first.output_sha256)
    eventually(lambda: plane.json("ledger", "check", status=None)["faults"] == [])
    assert promoted(plane) == [job]


BROKEN_RENDER = """
from scanledger.cli import main
from scanledger.processors import steps
steps.RENDER = steps.RENDER._replace(function=steps.PREVIEW.function)
main()
"""


def test_a_transient_fault_is_retried_with_back_off_and_then_goes_to_review(deploy):
    plane = deploy(QUICK).up("api", "core")
    plane.start("worker", command=[sys.executable, "-P", "-c", BROKEN_RENDER])
    client = plane.client("default")
    status = client.wait(client.submit(typed(), "claim").job, 120)
    assert (status.state, status.reason) == ("review", "processing-error")
    assert "ValidationError" in status.message and status.elapsed_seconds > 0
    failures = [record for record in client.history(status.job).records if record.event == "AttemptFailed"]
    assert [failure.details["attempt"] for failure in failures] == [1, 2, 3]
    plane.stop("worker")
    plane.start("worker")
    plane.run("review", "retry", status.job, "--reason", "mended")
    assert client.wait(status.job, 120).state == "archived"


def test_a_child_that_dies_costs_one_attempt(plane, client):
    job = client.submit(scan(pages=12), unique("claim")).job
    worker = psutil.Process(plane.processes["worker"].pid)

    def kill_one_at_work():
        for child in worker.children():
            if "documents.render:render" in " ".join(child.cmdline()):
                child.suspend()  # or it might finish between the look and the kill
                if has_scratch_files(child):
                    child.kill()
                    return True
                child.resume()
        return False

    eventually(kill_one_at_work)
    assert client.wait(job, 120).state == "archived"
    assert "worker-crashed" in {record.reason for record in client.history(job).records}


def has_scratch_files(process):
    return any("(deleted)" in os.path.realpath(file) for file in Path(f"/proc/{process.pid}/fd").iterdir())


def test_an_event_that_the_rules_cannot_fold_halts_its_partition_and_not_the_projector(deploy):
    plane, history = deploy().up("api", "core"), History()
    history.now = datetime.max.replace(tzinfo=UTC) - timedelta(
        hours=1
    )  # its review would end after the year 9999
    history.log.clear()
    history.say(events.Leased("validate", 1, history.now))
    fatal = history.event(
        events.AttemptFailed("validate", 1, events.Fault.NEEDS_REVIEW, "", history.now), history.id
    )
    partition = partition_of(document_hash("acme", "claim"), 3)
    for event in (History().log[0], *history.log, fatal):
        plane.produce(plane.site.topics.events, codec.encode(event), partition=partition)
    halted = eventually(lambda: plane.operator().call("GET", "/v1/health", Health).halted)
    assert list(halted) == [partition] and "offset 2 cannot be folded" in halted[partition]
    assert plane.add_tenant()


def test_an_unreadable_record_on_events_halts_its_partition_and_no_other(deploy):
    plane = deploy("[work]\nlease_seconds = 3\n").up("api", "core")
    client, names = (
        plane.client("default"),
        {partition_of(document_hash("default", f"d{n}"), 3): f"d{n}" for n in range(30)},
    )
    for revision in range(1, 9):  # more than there are slots
        client.submit(typed(), names[0], revision)
    plane.produce(plane.site.topics.events, b"not an event", partition=0)
    halted = eventually(lambda: plane.operator().call("GET", "/v1/health", Health).halted)
    assert list(halted) == [0] and "offset 8" in halted[0]
    plane.start("worker")
    archived(client, document=names[1])
    assert "Partition 0 is halted" in plane.run("replay", status=1).stderr
    assert '"level":"critical"' in plane.log("core")


@pytest.mark.parametrize(
    ("config", "partitions", "complaint"),
    [({"retention.ms": "1000"}, 3, "for ever"), (None, 5, "5 partitions")],
)
def test_it_refuses_to_start_on_a_log_that_could_lose_records(deploy, config, partitions, complaint):
    plane = deploy()
    Admin(plane.site.kafka).create([Spec(plane.site.topics.events, partitions, FOR_EVER | (config or {}))])
    assert complaint in plane.run("setup", status=2).stderr
