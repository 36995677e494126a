"""What the plane holds once it has healed, as its users and its stores give it."""

import random
import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple

import httpx
import psycopg
from faults.nemesis import drop_read_models
from faults.papers import SECRET, TENANT
from psycopg import sql

from scanledger.schemas import codec
from scanledger.schemas.messages import Outcome, Promotion
from scanledger.schemas.search import MOST_HITS, Hits
from scanledger.schemas.views import History, JobPage, Ledger, Status


class Seen(NamedTuple):
    status: Status
    history: History
    ledger: Ledger

    def applied(self, *events):
        return [r for r in self.history.records if r.verdict == "applied" and r.event in events]


@dataclass
class Evidence:
    calls: list
    last_reads: list = field(default_factory=list)
    """Of every job's source and PDF, after healing."""
    jobs: dict = field(default_factory=dict)
    replayed: dict = field(default_factory=dict)
    found: list = field(default_factory=list)
    """The jobs that a search for the word in every document gives, before the replay and after."""
    left: list = field(default_factory=list)
    """Copies that were there just after their erasure."""
    unmet: list = field(default_factory=list)
    """What was waited for in vain."""
    promotions: list = field(default_factory=list)
    outcomes: list = field(default_factory=list)
    objects: list = field(default_factory=list)
    leaks: list = field(default_factory=list)
    litter: list = field(default_factory=list)
    peak: int = 0
    chatter: dict = field(default_factory=dict)
    commands: dict = field(default_factory=dict)


class Collector:
    def __init__(self, services, fleet, clients, patience):
        self._services, self._fleet, self._clients, self._patience = services, fleet, clients, patience
        self._plane, self._operator = fleet.plane, fleet.plane.operator(TENANT)

    def collect(self):
        evidence, topics = Evidence(self._clients.calls, left=self._clients.left), self._plane.site.topics
        self._within_patience(self._at_rest)
        evidence.last_reads = self._read_everything()
        evidence.found.append(self._search_everything())
        # It fails while a crashed upload's objects wait for the next sweep.
        self._within_patience(lambda: self._ran(evidence, "ledger", "check"))
        if not self._within_patience(self._at_rest):
            evidence.unmet.append("never-at-rest")
        evidence.jobs, evidence.objects = self._look(), self._plane.objects()
        if not self._within_patience(lambda: self._all_told(evidence.jobs)):
            evidence.unmet.append("untold")
        evidence.promotions = self._decoded(topics.promoted(TENANT), Promotion)
        evidence.outcomes = self._decoded(topics.outcomes(TENANT), Outcome)
        evidence.leaks, evidence.litter, evidence.peak = (
            list(self._leaks()),
            self._fleet.litter(),
            self._fleet.peak,
        )
        evidence.chatter = {name: _most_lines(part.log) for name, part in self._fleet.parts.items()}
        self._ran(evidence, "audit", "verify")
        drop_read_models(self._plane.site)
        evidence.replayed = self._look()
        evidence.found.append(self._search_everything())
        return evidence

    def _within_patience(self, probe):
        deadline = time.monotonic() + self._patience
        while not (held := probe()) and time.monotonic() < deadline:
            time.sleep(0.5)
        return held

    def _ran(self, evidence, *command):
        evidence.commands[" ".join(command)] = done = self._plane.run(*command, status=None)
        return done.returncode == 0

    def statuses(self):
        page = JobPage((), "")
        while page.next is not None:
            page = self._operator.call(
                "GET", "/v1/jobs", JobPage, {"tenant": TENANT, "after": page.next or None}
            )
            yield from page.jobs

    def _at_rest(self):
        answered = {(o.origin.partition, o.origin.offset) for o in self._outcomes() if o.origin}
        posted = self._plane.records(self._plane.site.topics.submissions(TENANT))
        if any((record.partition(), record.offset()) not in answered for record in posted):
            return False
        with psycopg.connect(self._plane.site.postgres.url, **self._plane.site.database.options()) as db:
            return not db.execute(
                "SELECT FROM work WHERE stage <> 'dispose' OR due < now() + '1 min'"
            ).rowcount

    def _outcomes(self):
        return self._decoded(self._plane.site.topics.outcomes(TENANT), Outcome)

    def _all_told(self, jobs):
        told = {(outcome.job, outcome.state) for outcome in self._outcomes()}
        return all((job, seen.status.state) in told for job, seen in jobs.items() if seen.status.settled)

    def _decoded(self, topic, record):
        return [codec.decode(message.value(), record) for message in self._plane.records(topic)]

    def _read_everything(self):
        papers, chance = {call.paper.job: call.paper for call in self._clients.calls}, random.Random(0)
        wanted = [
            (papers[s.job], kind) for s in self.statuses() if s.job in papers for kind in ("source", "pdf")
        ]
        with ThreadPoolExecutor(4) as pool:
            return list(pool.map(lambda read: self._clients.read(chance, *read), wanted))

    def _search(self, limit, after=None):
        query = {"q": SECRET, "tenant": TENANT, "limit": limit, "after": after}
        return self._operator.call("GET", "/v1/search", Hits, query)

    def _search_everything(self):
        self._within_patience(lambda: not self._search(1).catching_up)
        found, page = set(), Hits((), "", False)
        while page.next is not None:
            page = self._search(MOST_HITS, page.next or None)
            found |= {hit.job for hit in page.hits}
        return found

    def _look(self):
        def see(status):
            return status.job, Seen(
                status, self._operator.history(status.job), self._operator.ledger(status.job)
            )

        with ThreadPoolExecutor(4) as pool:
            return dict(pool.map(see, self.statuses()))

    def _leaks(self):
        site = self._plane.site
        words = [SECRET, site.kafka.password, site.s3.secret_key, *self._clients.credentials]
        words.append(self._plane.home.token_file.read_text().strip())
        needles = [word.lower().encode() for word in words]
        needles += [word.encode().hex().encode() for word in (*words, SECRET.lower())]  # as bytea is shown
        for place, content in self._everything_said():
            if any(needle in content.lower() for needle in needles):
                yield place

    def _everything_said(self):
        site = self._plane.site
        for topic in self._services.partitions():
            if topic.startswith(site.topics.named("")):
                yield (
                    topic,
                    b"".join((m.key() or b"") + (m.value() or b"") for m in self._plane.records(topic)),
                )
        with psycopg.connect(site.postgres.url) as db:
            for table in db.execute(
                "SELECT schemaname, tablename FROM pg_tables WHERE schemaname ~ '^scanledger'"
            ):
                rows = db.execute(sql.SQL("SELECT t::text FROM {} t").format(sql.Identifier(*table)))
                yield f"the table {table[1]}", "".join(text for (text,) in rows).encode()
        for process in (*self._fleet.parts.values(), *self._services):
            yield process.log.name, process.log.read_bytes()
        yield "an error", "".join(str(call.answer) for call in self._clients.calls).encode()
        headers = {"Authorization": f"Bearer {(self._plane.folder / 'metrics.token').read_text().strip()}"}
        for url in self._fleet.urls.values():
            answer = httpx.get(f"{url}/metrics", headers=headers, timeout=60, verify=False, trust_env=False)
            yield "the metrics", answer.raise_for_status().content


def _most_lines(log):
    """In any one second."""
    return max(Counter(re.findall(r'^{"time":"([^.]*)', log.read_text(), re.M)).values(), default=0)
