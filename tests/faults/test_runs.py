"""The short run, and the proof that the checker can fail. `make faults` is the long run."""

import random
import sys
from contextlib import closing
from pathlib import Path

import pytest
from e2e.harness import Deployment, eventually, typed
from faults import papers
from faults.history import OK, UNKNOWN
from faults.nemesis import schedule, usual_deck, whole_deck
from faults.run import Plan, run
from faults.services import Services

BUGS = (
    "altered",
    "lost",
    "doubled",
    "ungated",
    "charged-for-an-outage",
    "stuck",
    "replay-differs",
    "leak",
    "erased-under-a-hold",
    "copy-left",
    "litter-in-the-spool",
    "unauthorised-read",
    "unlogged-read",
)


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    with closing(Services(tmp_path_factory.mktemp("services"), brokers=1)) as started:
        started.start()
        yield started


def test_the_checker_names_each_planted_bug_and_blames_no_sound_job(services, tmp_path):
    chance, sent = random.Random(0), {}

    def until(clients, name, *states):
        eventually(lambda: clients.status(chance, sent[name]).answer["state"] in states)

    def meet_each_bug(clients):
        for name in (*BUGS, "sound"):
            sent[name] = papers.make(
                chance, clients.region, name, 1, "bare" if name == "ungated" else "typed"
            )
            assert clients.submit(chance, sent[name]).outcome == OK
        for name in sent.keys() - {"lost", "stuck"}:
            until(clients, name, "archived")
            clients.read(chance, sent[name], "source")
            clients.pry(chance, sent[name], "stranger")
        clients.hold(chance, sent["erased-under-a-hold"])
        for name in ("erased-under-a-hold", "copy-left"):
            clients.erase(chance, sent[name])
            until(clients, name, "erased")
            clients.look_again(chance, sent[name])

    command = [sys.executable, "-P", str(Path(__file__).with_name("planted.py"))]
    plan = Plan(0, jobs=0, faults=0, deck=[], copies=1, apart=False, patience=1, command=command)
    anomalies = run(plan, services, tmp_path, opening=meet_each_bug).anomalies

    def blamed(name):
        return {code for code, about in anomalies if sent[name].job in about or f" {name}/1" in about}

    assert [bug for bug in BUGS if bug not in blamed(bug)] == ["leak", "litter-in-the-spool"]
    assert {("leak", "api-1.log"), ("litter-in-the-spool", "litter-in-the-spool")} <= set(anomalies)
    assert ("copy-left", f"{sent['copy-left'].job}: its source") in anomalies
    assert {"audit-verify", "ledger-check", "never-at-rest"} <= {code for code, _ in anomalies}
    assert blamed("sound") <= {"search-differs"}  # with no patience, the index may be behind


def test_two_of_every_part_keep_every_guarantee_through_each_kind_of_fault(services, tmp_path):
    deck = usual_deck()
    plan = Plan(1, jobs=40, faults=len(deck), deck=deck, together=(5, 5), lease=4, think=0.5, apart=False)
    result = run(plan, services, tmp_path)
    assert result.anomalies == []
    assert result.states.total() >= 40 and result.states["archived"]
    assert any(call.outcome == UNKNOWN for call in result.evidence.calls), "no fault was felt"


def test_a_crash_of_postgresql_takes_back_no_answer(services, tmp_path):
    with closing(Deployment(tmp_path, services.addresses)) as plane:
        client, paper = plane.up("api", "core").client("default"), typed()
        (writer,) = [p for p in services.postgres.family() if "walwriter" in " ".join(p.cmdline())]
        writer.suspend()  # it would write what a commit left unwritten within a fifth of a second
        job = client.submit(paper, "claim").job
        plane.kill("core")  # it would mend the loss from the log
        services.postgres.kill()
        services.postgres.start().until_ready()
        assert client.status(job).state == "accepted"


def test_a_seed_gives_the_same_schedule_which_plays_the_whole_deck():
    deck = whole_deck(brokers=3)
    first, again, other = (schedule(Plan(seed, 0, len(deck), deck)) for seed in (1, 1, 2))
    assert first == again != other
    assert sorted((fault.kind, fault.target) for faults in first for fault in faults) == sorted(deck)
