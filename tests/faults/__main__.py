"""The long run: `make faults`, or `make faults ARGS="--brokers 3"`."""

import argparse
import logging
import secrets
import shutil
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from functools import partial
from pathlib import Path

from faults.nemesis import whole_deck
from faults.run import Plan, run
from faults.services import Services

_RESUMES_WITHIN = 30
say = partial(print, flush=True)


def main():
    parser = argparse.ArgumentParser(
        prog="faults", description="Works on a plane through faults, and checks it."
    )
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    parser.add_argument("--jobs", type=int, default=1000)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--brokers", type=int, choices=(1, 3), default=1)
    parser.add_argument("--only", metavar="KIND", nargs="+", help="such as kill, or kill:worker")
    asked = parser.parse_args()
    logging.getLogger("kafka").disabled = True  # the clients would report each broker that is killed
    deck = [
        card
        for card in whole_deck(asked.brokers)
        if not asked.only or {card[0], ":".join(card)} & {*asked.only}
    ]
    folder, began = Path(tempfile.mkdtemp(prefix="scanledger-faults-")), time.monotonic()
    say(f"Seed {asked.seed}. If anything is wrong, the logs and calls stay in {folder}")
    with closing(Services(folder / "services", asked.brokers)) as services:
        services.start()
        result = run(Plan(asked.seed, asked.jobs, asked.faults, deck), services, folder / "plane", say)
    say(f"\nTook {time.monotonic() - began:.0f} s.")
    if not report(result):
        sys.exit(1)
    shutil.rmtree(folder)


def report(result):
    """Whether all is well."""
    jobs, resumptions = result.evidence.jobs.values(), list(result.resumptions())
    tallies = {
        "Faults": Counter(f"{fault.kind} {fault.target}" for faults in result.rounds for fault in faults),
        "Calls": Counter(call.outcome for call in result.evidence.calls),
        "Jobs": result.states,
        "Held": Counter(
            "blocking an erasure" if s.status.erasure else "other" for s in jobs if s.status.held
        ),
        "Ignored records": Counter(
            r.verdict for s in jobs for r in s.history.records if r.verdict != "applied"
        ),
        "Anomalies": Counter(anomaly.code for anomaly in result.anomalies),
    }
    for title, tally in tallies.items():
        say(
            f"{title}: {tally.total()}",
            *(f"{name} {count}" for name, count in sorted(tally.items())),
            sep="; ",
        )
    for alone, how in (
        (True, "after the kill"),
        (False, "after the other faults that held work up had healed"),
    ):
        if seconds := [taken for taken, by_itself in resumptions if by_itself is alone]:
            say(
                f"{len(seconds)} tasks of killed workers were taken over, at most {max(seconds):.1f} s {how}."
            )
    for anomaly in result.anomalies[:100]:
        say(*anomaly, sep=": ")
    kills = [
        fault
        for faults in result.rounds
        for fault in faults
        if (fault.kind, fault.target) == ("kill", "worker")
    ]
    if kills and not resumptions:
        say("No killed worker held a task, so the run does not show that work resumes.")
        return False
    return not result.anomalies and all(seconds <= _RESUMES_WITHIN for seconds, _ in resumptions)


main()
