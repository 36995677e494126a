"""The faults, and the seeded schedule that lets several of them overlap."""

import random
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

import psycopg
from confluent_kafka import KafkaException
from e2e.harness import eventually
from faults.fleet import LEADERS, has_own_spools
from faults.history import OK
from psycopg import sql

from scanledger.schemas.denial import Denied
from scanledger.services import Outage

_SERVICES = ("kafka", "postgres", "s3")
_NEEDED = (*_SERVICES, "worker", "project", "dispatch", "everything")
_LEADER_PATIENCE = 15  # after which PostgreSQL takes a frozen leader's lock away


@dataclass
class Fault:
    kind: str
    target: str
    delay: float
    seconds: float
    seed: int
    victim: str = ""
    pid: int = 0
    began: float = 0
    healed: float = 0

    @property
    def hinders_work(self):
        """A process that is hit for one of its roles may have others too."""
        return self.kind != "add" and (self.target in _NEEDED or self.victim.startswith("core"))

    def __str__(self):
        clock = time.strftime("%H:%M:%S", time.gmtime(self.began))
        return f"{clock} +{self.healed - self.began:.1f}s {self.kind} {self.target} {self.victim}".strip()


def usual_deck():
    parts = ("worker", "api", "project", "dispatch", "publish", "seal")
    return [
        *((kind, part) for kind in ("kill", "pause") for part in parts),
        *(("restart", service) for service in _SERVICES),
        *([("fill", "worker"), ("fill", "api")] if has_own_spools() else []),
        ("add", "worker"),
        ("remove", "worker"),
        ("roll", "everything"),
    ]


def whole_deck(brokers):
    more = [("kill", "worker")] * 3 + [("kill", "index"), ("pause", "index"), ("drop", "postgres")]
    more += [("stall", service) for service in _SERVICES]
    return usual_deck() + more + [("kill-leader", "kafka")] * (8 if brokers > 1 else 0)


def schedule(plan):
    """Rounds of faults. Every card of the deck is played before any is played again."""
    chance, cards, rounds = random.Random(plan.seed), [], []
    while len(cards) < plan.faults:
        cards += chance.sample(plan.deck, len(plan.deck))
    cards = cards[: plan.faults]
    while cards:
        together = chance.randint(*plan.together)
        rounds.append([_fault(chance, plan, *card) for card in cards[:together]])
        cards = cards[together:]
    return rounds


def _fault(chance, plan, kind, target):
    seconds = chance.uniform(0.1, 0.7) * plan.lease
    if kind == "pause":
        # Where one process has all these roles, one long pause deposes it from each.
        deposes = target in LEADERS if plan.apart else target == "publish"
        seconds = (_LEADER_PATIENCE if deposes else plan.lease) * chance.uniform(1.15, 1.4)
    elif (kind, target) == ("kill", "worker"):
        seconds = plan.lease * chance.uniform(1.3, 1.5)  # so that it is a survivor that takes over
    elif kind in ("stall", "kill-leader"):
        seconds *= 2.5
    return Fault(kind, target, chance.uniform(0, 2), seconds, chance.getrandbits(32))


class Nemesis:
    def __init__(self, services, fleet, clients):
        self._services, self._fleet, self._clients = services, fleet, clients
        self.complaints = []

    def play(self, faults):
        """Returns when all have been healed."""
        with ThreadPoolExecutor(len(faults)) as pool:
            list(pool.map(self._play, faults))

    def _play(self, fault):
        time.sleep(fault.delay)
        getattr(self, f"_{fault.kind.replace('-', '_')}")(fault, random.Random(fault.seed))
        fault.healed = time.time()

    def _kill(self, fault, chance):
        with self._victim(fault, chance) as part:
            self._take_down(fault, [part])

    def _pause(self, fault, chance):
        with self._victim(fault, chance) as part, part.frozen():
            time.sleep(fault.seconds)

    def _restart(self, fault, _):
        with self._claimed(fault, nodes := self._nodes(fault.target)):
            self._take_down(fault, nodes)

    def _stall(self, fault, chance):
        with self._claimed(fault, nodes := self._nodes(fault.target)), chance.choice(nodes).frozen():
            time.sleep(fault.seconds)

    def _kill_leader(self, fault, chance):
        """Of a partition of the log, or of the topics that hold groups' offsets and transactions."""
        with self._claimed(fault, self._nodes("kafka")):
            eventually(self._replicated, 300)
            topics = (self._fleet.plane.site.topics.events, "__consumer_offsets", "__transaction_state")
            topic = chance.choices(topics, (4, 1, 1))[0]
            leader = self._services.brokers[chance.choice(self._services.partitions()[topic]).leader]
            fault.victim, fault.began = f"{leader.name}, of {topic}", time.time()
            self._take_down(fault, [leader])

    def _replicated(self):
        with suppress(KafkaException):
            return self._services.replicated()
        return False

    def _fill(self, fault, chance):
        with self._victim(fault, chance) as part, self._fleet.full_spool(part):
            if url := self._fleet.urls.get(part.name):  # a small upload never leaves memory
                call = self._clients.submit(chance, self._clients.new_paper(chance, kind="large"), url)
                if call.outcome == OK:
                    self.complaints.append(("spool-not-used", str(call)))
            time.sleep(fault.seconds)

    def _add(self, fault, _):
        with self._claimed(fault, [self._fleet.add_worker()]) as (part,):
            part.until_ready()

    def _remove(self, fault, chance):
        if len(self._fleet.playing("worker")) < 3:
            self._fleet.add_worker().until_ready()
        with self._victim(fault, chance) as part:
            self._stop(part)

    def _roll(self, fault, _):
        """One copy of every part, and when that is back, the other."""
        fault.began, copies = time.time(), defaultdict(list)
        for part in list(self._fleet.parts.values()):
            copies[tuple(self._fleet.roles[part.name])] += [part] if part.pid else []
        with ThreadPoolExecutor(len(self._fleet.parts)) as pool:
            for turn in (0, 1):
                list(pool.map(self._replace, [part for same in copies.values() for part in same[turn::2]]))

    def _replace(self, part):
        with part.claimed:
            if part.pid:
                self._stop(part)
                part.start().until_ready()

    def _stop(self, part):
        if not part.stop():
            self.complaints.append(("would-not-stop", f"{part.name}, 30 s after SIGTERM"))

    def _drop(self, fault, _):
        with self._claimed(fault, [self._services.postgres]):
            drop_read_models(self._fleet.plane.site)

    def _nodes(self, service):
        return (
            list(self._services.brokers.values())
            if service == "kafka"
            else [getattr(self._services, service)]
        )

    def _take_down(self, fault, parts):
        for part in parts:
            part.kill()
        time.sleep(fault.seconds)
        for part in parts:
            part.start()
        for part in parts:
            part.until_ready()

    @contextmanager
    def _claimed(self, fault, parts):
        with ExitStack() as claims:
            for part in parts:
                claims.enter_context(part.claimed)
            fault.victim, fault.pid = " ".join(part.name for part in parts), parts[0].pid
            fault.began = time.time()
            yield parts

    @contextmanager
    def _victim(self, fault, chance):
        """The copy whose loss is felt: the one that leads, or that is in the middle of a task."""
        role = fault.target
        while True:
            felt = self._busy_worker(chance) if role == "worker" else self._fleet.leader(role)
            part = felt or chance.choice(eventually(lambda: self._fleet.playing(role)))
            with self._claimed(fault, [part]):
                if part.pid:  # another fault may have removed it meanwhile
                    part.until_ready()
                    yield part
                    return

    def _busy_worker(self, chance):
        paper, deadline = self._clients.new_paper(chance, kind="scan", pages=6), time.monotonic() + 10
        if self._clients.submit(chance, paper).outcome != OK:
            return None
        with self._fleet.plane.operator() as operator, suppress(Outage, Denied):
            while time.monotonic() < deadline:
                for record in operator.history(paper.job).records:
                    if record.event == "Leased" and record.details["task"].startswith("render"):
                        pid = int(record.principal.rpartition("/")[2])
                        return next((part for part in self._fleet.playing("worker") if part.pid == pid), None)
                time.sleep(0.05)
        return None


def drop_read_models(site):
    with psycopg.connect(site.postgres.url, autocommit=True) as db:
        schemas = map(sql.Identifier, (site.database.schema, site.database.search_schema))
        drop = sql.SQL("DROP SCHEMA IF EXISTS {}, {} CASCADE").format(*schemas)

        def dropped():
            with suppress(psycopg.errors.DeadlockDetected):
                return db.execute(drop)

        eventually(dropped)
