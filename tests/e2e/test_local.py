"""The local stack as one user meets it, from the first `ingest` on. The tests share it, in this order."""

import json
import os
import re
import shutil
import signal
import stat
import subprocess
from contextlib import suppress
from functools import partial

import psutil
import pypdfium2 as pdfium
import pytest
from e2e.harness import Running, archived, eventually, fetched, scan, typed
from stack.tools import alive, query

from scanledger import stack
from scanledger.schemas import codec
from scanledger.schemas.messages import Promotion

WORDS, NAME, METADATA = ("Zanzibarite", "Quillfeather"), "kettleworth-divorce", "Thistledown"


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    running = Running(tmp_path_factory.mktemp("local") / "a home")
    running.temp = tmp_path_factory.mktemp("temp")
    running.environment |= {"TMPDIR": str(running.temp), "SCANLEDGER__WORK__LEASE_SECONDS": "4"}
    yield running
    stack.stop(running.folder)


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scans")
    (folder / f"{NAME}.jpg").write_bytes(scan(" ".join(WORDS)))
    (folder / "metadata.json").write_text(json.dumps({"claimant": METADATA}))
    return folder


def family(local):
    found = [psutil.Process(pid) for pid in stack.pids(local.folder).values()]
    return {process for parent in found for process in (parent, *parent.children(recursive=True))}


def promoted(local):
    return [
        codec.decode(m.value(), Promotion).job for m in local.records(local.site.topics.promoted("default"))
    ]


def test_ingest_starts_the_stack_and_a_second_run_makes_no_new_job(local, scans, tmp_path):
    command = ("ingest", scans / f"{NAME}.jpg", "--metadata", scans / "metadata.json", "--out", tmp_path)
    line = local.json(*command)
    assert WORDS[0] in pdfium.PdfDocument(line["pdf"])[0].get_textpage().get_text_range()
    assert local.json(*command) == line and len(local.json("jobs")) == 1


def test_it_listens_on_loopback_only_and_its_files_are_private(local):
    listening = [
        c.laddr.ip for process in family(local) for c in process.net_connections() if c.status == "LISTEN"
    ]
    assert len(listening) >= 4 and set(listening) <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    own = [local.folder, *local.folder.glob("*"), *local.folder.glob("*/*")]
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in own} == {0}


def test_kill_9_of_the_whole_stack_loses_nothing_promotes_nothing_twice_and_leaves_no_word_behind(local):
    client = local.client("default")
    sources = [scan(" ".join(WORDS), pages=10), *(typed(" ".join(WORDS)) for _ in range(6))]
    jobs = [
        client.submit(source, f"doc-{n}", metadata={"claimant": METADATA}).job
        for n, source in enumerate(sources)
    ]
    eventually(lambda: any(record.event == "RangeFinished" for record in client.history(jobs[0]).records))
    everything = family(local)
    for process in everything:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    eventually(lambda: not alive(everything))

    secrets = [
        word.encode(encoding) for word in (*WORDS, NAME, METADATA) for encoding in ("utf-8", "utf-16-be")
    ]
    secrets += [word.lower().encode() for word in (*WORDS, METADATA)] + [b"%PDF-", b"JFIF\0"]
    files = [path for top in (local.folder, local.temp) for path in top.rglob("*") if path.is_file()]
    assert {"kafka", "postgres", "s3"} <= {part for path in files for part in path.parts}
    for path in files:
        content = path.read_bytes()
        assert not [secret for secret in secrets if secret in content], path
        assert path.name == "operator.token" or local.home.token_file.read_bytes().strip() not in content, (
            path
        )

    local.run("up", "--detach")
    assert [client.wait(job, 120).state for job in jobs] == ["archived"] * 7
    assert [fetched(client, job, "source") for job in jobs] == sources
    eventually(lambda: set(jobs) <= set(promoted(local)))
    assert len(promoted(local)) == 8


def test_an_outage_of_each_service_pauses_work_and_fails_no_job(local):
    client = local.client("default")
    for service in ("s3", "postgres", "kafka"):
        jobs = [client.submit(typed(), f"{service}-{n}").job for n in range(6)]
        os.kill(stack.pids(local.folder)[service], signal.SIGKILL)
        archived(client)
        assert {client.wait(job, 120).state for job in jobs} == {"archived"}
        records = [record for job in jobs for record in client.history(job).records]
        assert {r.details["fault"] for r in records if r.event == "AttemptFailed"} <= {"outage"}


def test_down_leaves_no_process_and_the_answers_outlive_postgresqls_data(local):
    client = local.operator()
    jobs = [status["job"] for status in local.json("jobs")]
    eventually(
        lambda: all(
            c.disposition != "present"
            for j in jobs
            for c in client.ledger(j).copies
            if c.record_class == "temporary"
        )
    )
    eventually(
        lambda: not any(c.disposition == "deleting" for job in jobs for c in client.ledger(job).copies)
    )
    before, everything = (
        [(client.status(job), client.history(job), client.ledger(job)) for job in jobs],
        family(local),
    )
    local.run("down")
    assert not alive(everything)
    assert "is down" in local.run("status", jobs[0], status=2).stderr
    shutil.rmtree(local.folder / "data/postgres")
    local.foreground = subprocess.Popen(
        [*local.command, "up", "--json"],
        env=local.environment,
        stdout=subprocess.PIPE,
        preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    )
    assert json.loads(local.foreground.stdout.readline())["api"] == local.url
    assert [(client.status(job), client.history(job), client.ledger(job)) for job in jobs] == before
    assert sorted(promoted(local)) == sorted(jobs)


def test_ctrl_c_ends_a_foreground_stack(local):
    everything = family(local)
    with local.foreground as command:
        command.send_signal(signal.SIGINT)
    assert everything and (command.returncode, alive(everything)) == (0, [])


def test_a_lost_log_is_a_refusal_to_start_that_stops_this_home_alone(local, services):
    neighbour = query(services.postgres, "SELECT pg_postmaster_start_time()")
    shutil.rmtree(local.folder / "data/kafka")
    refusal = local.run("up", "--detach", status=2).stderr
    assert re.search(r"(?s)status 2.*No empty log.*logs/prepare\.log", refusal)
    started = json.loads((local.folder / "run/report.json").read_text())["pids"]
    assert len(started) == 4
    eventually(lambda: not any(map(psutil.pid_exists, started.values())))
    assert query(services.postgres, "SELECT pg_postmaster_start_time()") == neighbour
