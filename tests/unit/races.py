"""Seeded logs whose writers act on stale states, and whose events arrive twice, late and in any order."""

import random

from unit.history import LEASE, OUTPUT, History, accepted, result

from scanledger.schemas import events
from scanledger.schemas.artifacts import PREVIEWS, Artifact, Kind
from scanledger.schemas.fold.state import Document, identity_of
from scanledger.schemas.policy import Policy, Retention, Schedule

POLICIES = (
    Policy(),
    Policy(source=Schedule(maximum_days=0.001), promoted=Schedule(maximum_days=0.003)),
    Policy(source=Schedule(minimum_days=0.002)),
)


def a_workers_claim(rng, history, job):
    name, task = rng.choice(list(job.tasks.items()))
    if not task.leased or rng.random() < 0.1:
        return events.Leased(name, task.attempt + 1, history.now + LEASE)
    if rng.random() < 0.05:
        return events.LeaseRenewed(name, task.attempt, history.now + LEASE)
    if rng.random() < 0.02:
        return events.Refused(name, task.attempt, job.source_sha256, (), "v1", "")
    if rng.random() < 0.15:
        return events.AttemptFailed(name, task.attempt, rng.choice(list(events.Fault)), "", history.now)
    failed = rng.choice([(), (), ("text-missing",), ("missing-pages",)])
    return result(
        job, name, task.attempt, rng.randint(1, 2), failed, source="e" * 64 if rng.random() < 0.05 else None
    )


def some_event(rng, history, seen):
    job, chance = rng.choice(list(seen.jobs.values())), rng.random()
    if chance < 0.04:
        fact = accepted(
            rng.randint(1, 2), rng.choice("ad") * 64, f"u{rng.randint(1, 4)}", rng.choice(POLICIES)
        )
        return history.event(fact, identity_of("acme", "claim", fact).job)
    if chance < 0.1:
        hold = rng.choice([events.HoldPlaced, events.HoldReleased, events.HoldReleased])(rng.choice("xy"))
        return history.event(rng.choice([hold, hold, events.Abandoned(rng.choice(list(job.copies)))]), None)
    if chance < 0.105:
        return history.event(events.ErasureRequested(), rng.choice([job.id, None]))
    if job.tasks and chance < 0.8:
        return history.event(a_workers_claim(rng, history, job), job.id)
    keys = (rng.choice(list(job.copies)),)
    others = [
        events.Released(OUTPUT, ("text-missing", "missing-pages")),
        events.Retried(1),
        events.ErasureBegun(),
        events.Erased(history.now),
        events.DisposalBegun(keys, early=rng.random() < 0.3),
        events.Disposed(keys),
        events.Retrieved(Kind.PDF, 0, ("retrieve",)),
        events.Derived((Artifact(rng.choice(sorted(PREVIEWS)), f"preview-{rng.random()}", "", 1, 1),)),
        events.PolicyChanged(Retention("other", 1, rng.choice(POLICIES))),
        events.BundleLinked("bundle", rng.choice(list(events.Link))),
        events.DisposalFailed("refused", history.now),
    ]
    return history.event(events.Rejected() if chance > 0.99 else rng.choice(others), job.id)


def run(seed):
    """Each step of a chaotic log: the state before, the event, its verdict, and the state after."""
    rng = random.Random(seed)
    history = History(policy=rng.choice(POLICIES))
    states, in_flight = [history.document], []
    yield Document(), history.log[0], "applied", history.document
    for _ in range(250):
        history.wait(seconds=rng.random() * 4)
        event = some_event(rng, history, states[-1 if rng.random() < 0.8 else rng.randrange(len(states))])
        in_flight += [event] * rng.choice([1, 1, 2])
        while in_flight and rng.random() < 0.7:
            event = in_flight.pop(-1 if rng.random() < 0.7 else rng.randrange(len(in_flight)))
            verdict = history.append(event)
            yield states[-1], event, verdict, history.document
            states.append(history.document)
