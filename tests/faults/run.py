"""One run: start a plane, work on it through the faults, heal it, and check."""

import random
import time
from collections import Counter
from contextlib import closing
from dataclasses import dataclass

from e2e.harness import eventually
from faults.checker import Anomaly, Checker
from faults.clients import Clients
from faults.evidence import Collector, Evidence
from faults.fleet import Fleet
from faults.history import OK
from faults.nemesis import Nemesis, schedule


@dataclass(frozen=True)
class Plan:
    seed: int
    jobs: int
    faults: int
    deck: list
    together: tuple = (1, 4)
    """How few and how many faults overlap."""
    lease: float = 15
    think: float = 0.25
    """A client's mean pause between calls."""
    copies: int = 2
    apart: bool = True
    """A process for each of the parts that follow the log."""
    patience: float = 180
    command: list | None = None


@dataclass
class Result:
    evidence: Evidence
    rounds: list
    anomalies: list

    @property
    def states(self):
        return Counter(str(seen.status.state) for seen in self.evidence.jobs.values())

    def resumptions(self):
        """For each task that a killed worker held: the seconds until it was taken over, and if so alone.

        Alone, the time counts from the kill. Otherwise, from when the faults that hindered had healed.
        """
        for faults in self.rounds:
            for kill in (fault for fault in faults if (fault.kind, fault.target) == ("kill", "worker")):
                hindrances = [other for other in faults if other is not kill and other.hinders_work]
                for taken in self._taken_over(kill.pid):
                    since = max([kill.began, *(other.healed for other in hindrances if other.began < taken)])
                    if taken >= kill.began:
                        yield max(0, taken - since), since == kill.began

    def _taken_over(self, pid):
        for seen in self.evidence.jobs.values():
            holders = {}
            for record in seen.applied("Leased", "AttemptFailed"):
                task = record.details["task"]
                if record.event == "Leased" and holders.get(task, "").endswith(f"/{pid}"):
                    yield record.time.timestamp()
                holders[task] = record.principal if record.event == "Leased" else ""


def run(plan, services, folder, say=print, opening=lambda clients: None):
    """`opening` makes calls of its own before the faults begin."""
    with closing(Fleet(folder, services.addresses, plan)) as fleet:
        fleet.start()
        clients, rounds = Clients(fleet, plan.seed, plan.think), schedule(plan)
        nemesis = Nemesis(services, fleet, clients)
        opening(clients)
        try:
            clients.start()
            for number, faults in enumerate(rounds, 1):
                clients.allowance = (
                    plan.jobs * number // len(rounds)
                )  # so that jobs come as the faults strike
                nemesis.play(faults)
                if not _works_again(clients, random.Random(faults[0].seed), plan.patience):
                    nemesis.complaints.append(("no-recovery", f"after round {number}"))
                say(f"Round {number} of {len(rounds)}, {len(clients.accepted)} jobs:", *faults, sep="\n  ")
            clients.allowance = plan.jobs
            eventually(lambda: len(clients.accepted) >= plan.jobs, plan.patience)
        finally:
            clients.stop()
            (folder / "calls.txt").write_text("".join(f"{call}\n" for call in clients.calls))
        evidence = Collector(services, fleet, clients, plan.patience).collect()
    anomalies = Checker(evidence).anomalies()
    anomalies += [Anomaly("crashed", crash) for crash in fleet.crashes]
    anomalies += [Anomaly("client-failed", error) for error in clients.errors]
    anomalies += [Anomaly(*complaint) for complaint in nemesis.complaints]
    return Result(evidence, rounds, anomalies)


def _works_again(clients, chance, patience):
    probe, deadline = clients.new_paper(chance, kind="typed"), time.monotonic() + patience
    while time.monotonic() < deadline:
        call = clients.submit(chance, probe)
        if call.outcome == OK and call.answer["state"] == "archived":
            return True
        if call.status in (409, 410):  # another client got at it
            probe = clients.new_paper(chance, kind="typed")
        time.sleep(0.3)
    return False
