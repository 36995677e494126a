"""Makes a plane's topics, buckets, keys and read models, and logs its settings. Safe to repeat."""

import asyncio
import logging
import sys
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import msgspec

from scanledger import files
from scanledger.home import Home
from scanledger.ledger import access
from scanledger.ledger.keys import TENANTS
from scanledger.ledger.plane import Plane, Site, open_plane
from scanledger.ledger.store import Store
from scanledger.log.admin import Admin, Spec, plane_topics, tenant_topics
from scanledger.projections.rebuild import follow, rebuild
from scanledger.projections.session import as_leader
from scanledger.runtime import index, seal
from scanledger.runtime.tools import prepare_tools
from scanledger.schemas.control import Definable, Defined, Revoked
from scanledger.schemas.scopes import Scope
from scanledger.schemas.topics import Stage
from scanledger.services import Outage, SetupError

log = logging.getLogger(__name__)

OPERATOR = "operator"
SCRAPER = "metrics"
"""With no scope, it can read `/metrics` and nothing else."""
_PRINCIPAL = "setup/settings"


async def set_up(home: Home) -> None:
    site = home.site()
    prepare_tools(home.settings)  # workers that share the cache then need no network, and no first job waits
    _make_topics(home, site)
    rebuild(site.database, site.kafka, site.partitions, if_missing=True)
    with _projecting(site):
        async with open_plane(site) as plane:
            for bucket in msgspec.structs.astuple(site.buckets):
                plane.store.make_bucket(bucket)
            await _define(home, plane)
            Admin(site.kafka).create(await _tenants_topics(plane))
            if not (await plane.reads.control()).tenants:
                plane.keys.create_master()
            await check_plane(plane)
            await access.put_tenant(plane, home.settings.default_tenant, None, _PRINCIPAL)
            await _grant(plane, OPERATOR, list(Scope), home.token_file)
            await _grant(plane, SCRAPER, [], home.path / "metrics.token")
            await seal.set_up(home, plane)
            await index.set_up(home, plane)


async def check_plane(plane: Plane) -> None:
    """Refuses a plane that could lose its log, or whose master key is missing or wrong."""
    await check_topics(plane)
    await asyncio.to_thread(plane.keys.verify)


async def check_topics(plane: Plane) -> int:
    """Says how many there are."""
    site = plane.site
    specs = plane_topics(site.topics, site.partitions, 1) + await _tenants_topics(plane)
    await asyncio.to_thread(Admin(site.kafka).check, specs)
    return len(specs)


async def _tenants_topics(plane: Plane) -> list[Spec]:
    tenants = (await plane.reads.control()).tenants
    return [spec for tenant in tenants for spec in tenant_topics(plane.site.topics, tenant)]


async def when_possible(action: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            return await action()
        except Outage as outage:
            log.warning("Waiting to start: %s", outage)
            await asyncio.sleep(0.5)


@asynccontextmanager
async def checked_plane(home: Home) -> AsyncIterator[Plane]:
    async with open_plane(home.site()) as plane:
        await check_plane(plane)
        yield plane


def _make_topics(home: Home, site: Site) -> None:
    admin, topics, slots = Admin(site.kafka), site.topics, home.settings.work.slots
    existing = admin.partitions()
    store, lost = Store(site.s3), {topics.events, topics.control} - existing.keys()
    if lost and store.has_bucket(site.buckets.keys) and any(store.listing(site.buckets.keys, TENANTS)):
        raise SetupError(
            f"The buckets hold this region's keys, but Kafka lacks {min(lost)}. No empty log is made in its "
            "place: point the settings at the right cluster, or use `scanledger audit restore`."
        )
    others = [name.split(".")[1] for name in existing if name.endswith(".control") and name != topics.control]
    if home.settings.local and others and topics.control not in existing:
        raise SetupError(
            f'This home holds the region {others[0]}. Set region = "{others[0]}", or use another home.'
        )
    specs = plane_topics(topics, site.partitions, slots)
    admin.create(specs)
    admin.check(specs)
    admin.widen([topics.named(stage) for stage in Stage], slots)


@contextmanager
def _projecting(site: Site) -> Iterator[None]:
    """Gives verdicts for as long as no worker does."""
    stop = threading.Event()
    work = lambda session: follow(session, site.kafka, site.partitions, stop)  # noqa: E731
    thread = threading.Thread(target=as_leader, args=(site.database, "project", work, stop))
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


async def _define(home: Home, plane: Plane) -> None:
    control = await plane.reads.control()
    for what, tables in (
        (Definable.PROFILE, home.settings.profiles),
        (Definable.POLICY, home.settings.policies),
    ):
        for name, table in tables.items():
            definition = msgspec.json.encode(table, order="deterministic").decode()
            if control.versions(what, name)[-1:] != (definition,):
                await plane.journal.govern(Defined(what, name, definition), _PRINCIPAL, "settings-changed")


async def _grant(plane: Plane, principal: str, scopes: list[Scope], token_file: Path) -> None:
    granted = (await plane.reads.control()).grant_of(principal)
    token = _token_in(token_file)
    if granted and granted.token_sha256 == access.token_digest(token):
        return
    if granted:
        await plane.journal.govern(Revoked(principal), _PRINCIPAL, "token-lost")
        print(
            f"{token_file} lacked the token of {principal}, which is now revoked and replaced.",
            file=sys.stderr,
        )
    token = access.new_token()
    files.write(token_file, f"{token}\n".encode())
    await access.grant(plane, principal, None, scopes, token, _PRINCIPAL)


def _token_in(path: Path) -> str:
    return files.read_text(path).strip() if path.exists() else ""
