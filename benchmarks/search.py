"""Status and search latency over HTTP, among many jobs, one request at a time.

Every job is on the log and in the index. The newest, which are the hits, also have their text in the vault,
and go through the indexer itself. The rest are indexed from made-up text that is never stored.
"""

import asyncio
import hashlib
import random
from collections.abc import Callable, Iterator
from datetime import timedelta
from itertools import accumulate

import httpx
from confluent_kafka import Producer

from benchmarks.figures import SPREAD, row, spread, table, timed
from benchmarks.inputs import Given
from benchmarks.local import local_stack
from scanledger.home import Home
from scanledger.ledger.journal import Subject, claim, key_of, now
from scanledger.ledger.plane import Plane, open_plane
from scanledger.ledger.search_sources import Hasher
from scanledger.log.config import producer_config
from scanledger.processors.indexer import Indexer, places_of
from scanledger.projections.search import Index, pack
from scanledger.schemas import codec, events
from scanledger.schemas.artifacts import Artifact, Kind
from scanledger.schemas.fold.records import stream_of
from scanledger.schemas.fold.state import State, identity_of
from scanledger.schemas.identity import partition_of, revision_prefix
from scanledger.schemas.policy import Policy, Retention
from scanledger.schemas.results import GateSummary, Pages, Rendering
from scanledger.schemas.search import Source

TENANT = "default"
STORED, LONG = 100, 3
chance = random.Random(1)
_WORDS = [
    "".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=chance.randint(2, 10))) for _ in range(50_000)
]
_ZIPF = list(accumulate(1 / rank for rank in range(1, len(_WORDS) + 1)))


def tracking(number: int, gap: str) -> str:
    return gap.join(["1Z", "999", "AA1", f"{number // 10_000:06}", f"{number % 10_000:04}"])


def page(number: int, lines: int) -> str:
    """Lines of nine words and a number, under a word that every page has."""
    body = (
        f"{' '.join(chance.choices(_WORDS, cum_weights=_ZIPF, k=9))} {chance.randrange(10**5) / 100:.2f}"
        for _ in range(lines)
    )
    return "\n".join([f"Delivery note: {tracking(number, ' ')}.", *body])


class Seeder:
    def __init__(self, plane: Plane) -> None:
        self.plane, self.producer = plane, Producer(producer_config(plane.site.kafka) | {"linger.ms": 50})

    async def archive(self, document: str, pages: list[str] | None = None) -> str:
        """Logs a job's way to `archived`, and gives its id."""
        upload = f"{revision_prefix(TENANT, document, 1)}seed/"
        digest = hashlib.sha256(document.encode()).hexdigest()
        source, key, pdf, text = (
            Artifact(kind, f"{upload}{kind}.enc", digest, 1)
            for kind in (Kind.SOURCE, Kind.DATA_KEY, Kind.PDF, Kind.TEXT)
        )
        if pages:
            tenant = (await self.plane.reads.control()).tenants[TENANT]
            data_key, key = self.plane.keys.new_data_key(tenant, document, upload)
            text = self.plane.box(data_key).put(upload, Kind.TEXT, ["\f".join(pages).encode()])
        terms = (
            self.plane.site.region,
            "default",
            1,
            Retention("keep", 1, Policy()),
            events.Budget(5, 3, 20),
        )
        accepted = events.Accepted(1, *terms, upload, key, "application/pdf", source)
        subject = Subject(TENANT, document, job := identity_of(TENANT, document, accepted).job)
        for fact in (accepted, *_results(digest, pdf, text, len(pages or [""]))):
            self._append(claim(subject, fact, "benchmark", "done"))
        return job

    def _append(self, event: events.Event) -> None:
        site = self.plane.site
        while len(self.producer) > 20_000:
            self.producer.poll(0.05)
        partition = partition_of(stream_of(event), site.partitions)
        self.producer.produce(site.topics.events, codec.encode(event), key_of(event), partition)

    async def projected(self, jobs: list[str]) -> None:
        self.producer.flush()
        for job in jobs[-500:]:
            while not (found := await self.plane.reads.job(job)) or found.job.state is not State.ARCHIVED:  # noqa: ASYNC110
                await asyncio.sleep(0.2)


def _results(digest: str, pdf: Artifact, text: Artifact, pages: int) -> Iterator[events.Fact]:
    whole, rendering = (Pages(1, pages),), Rendering("none", "pdf")
    for result in (
        events.Validated("validate", 1, digest, (), "1", "application/pdf", pages, whole, {}),
        events.Rendered("render", 1, digest, (pdf,), rendering, whole),
        events.Judged("promote", 1, digest, (text,), digest, GateSummary("1", (), (), 0)),
    ):
        yield events.Leased(result.task, 1, now() + timedelta(hours=1))
        yield result


async def seed_crowd(seeder: Seeder, count: int) -> list[str]:
    plane, jobs = seeder.plane, [await seeder.archive(f"crowd-{n}") for n in range(count)]
    await seeder.projected(jobs)
    index, hasher = Index(plane.reads), await Hasher.of(plane, TENANT)

    async def fill(lane: int) -> None:
        for number in range(lane, count, 3):
            found = await plane.reads.job(jobs[number])
            assert found
            places = places_of(hasher, Source.TEXT, [(1, page(STORED + number, 15))])
            await index.store(found.job, Source, pack([places]), None)

    await asyncio.gather(*map(fill, range(3)))
    while news := await index.news(1000):
        await index.advance(news)
    return jobs


async def seed_stored(seeder: Seeder, name: str, documents: list[list[str]]) -> list[str]:
    jobs = [await seeder.archive(f"{name}-{n}", pages) for n, pages in enumerate(documents)]
    await seeder.projected(jobs)
    while await Indexer(seeder.plane).step():
        pass
    return jobs


async def seed(home: Home, count: int, pages: int) -> list[str]:
    async with open_plane(home.site()) as plane:
        seeder = Seeder(plane)
        jobs = await seed_crowd(seeder, count - STORED - LONG)
        bundles = [[*(page(10**9 + n, 45) for n in range(pages - 1)), "The appendix"] for _ in range(LONG)]
        jobs += await seed_stored(seeder, "long", bundles)
        return jobs + await seed_stored(seeder, "short", [[page(n, 45)] for n in range(STORED)])


def measure(http: httpx.Client, jobs: list[str], rounds: int) -> None:
    def status() -> None:
        assert http.get(f"/v1/jobs/{chance.choice(jobs)}").json()["state"] == "archived"

    def search(query: str, least: int) -> None:
        hits = http.post("/v1/search", json={"q": query, "tenant": TENANT}).raise_for_status().json()["hits"]
        assert len(hits) >= least and all(hit["matches"] for hit in hits)

    requests: dict[str, Callable[[], None]] = {
        "Status": status,
        "A tracking number, spaced otherwise": lambda: search(_any_tracking(), 1),
        "A word of every job, 10 hits": lambda: search("delivery", 10),
        "Three common words, 10 hits": lambda: search(f"delivery note {_WORDS[0]}", 10),
        "A word on the last page of the long documents": lambda: search("the appendix", 1),
        "A word of no job": lambda: search("unheardofword", 0),
    }
    table(f"Among {len(jobs):,} jobs", *SPREAD)
    for name, request in requests.items():
        request()
        row(name, *spread([timed(request) for _ in range(rounds)]))


def _any_tracking() -> str:
    return tracking(chance.randrange(STORED), chance.choice(["", "-"]))


def run(given: Given) -> None:
    with local_stack(workers={"project": ["project"]}) as local, local.http() as http:
        jobs = asyncio.run(seed(local.home, given.size(100_000, 200), given.size(3000, 10)))
        measure(http, jobs, given.size(200, 5))
