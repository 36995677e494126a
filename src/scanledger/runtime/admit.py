"""The admit agents: one for each tenant that publishes, so that a tenant who must wait holds up no other."""

import asyncio
import threading
from contextlib import suppress
from datetime import timedelta

from scanledger.home import Home
from scanledger.ledger.plane import Plane
from scanledger.log.framing import Framing
from scanledger.log.lag import Lags
from scanledger.processors.agents import Agent, run_agents
from scanledger.producers.inbox import Inbox, Posted, expire_inbox
from scanledger.runtime.intake import admission_for
from scanledger.runtime.tools import process_principal
from scanledger.schemas.messages import Submission
from scanledger.services import Outage

_AT_ONCE = 4
_LOOK_EVERY = 2
_SWEEPS_AN_EXPIRY = 24


async def run(home: Home, plane: Plane, _: threading.Event) -> None:
    inbox, lags = (
        Inbox(plane, admission_for(home, plane), home.settings.limits),
        Lags(plane.site.kafka, plane.site.topics),
    )
    served: set[str] = set()
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(_expire(plane, timedelta(hours=home.settings.intake.inbox_hours)))
        while True:
            with suppress(Outage):
                others = (await plane.reads.control()).tenants.keys() - served
                for tenant in await asyncio.to_thread(lags.waiting, others):
                    served.add(tenant)
                    tasks.create_task(_serve(plane, inbox, tenant))
            await asyncio.sleep(_LOOK_EVERY)


async def _serve(plane: Plane, inbox: Inbox, tenant: str) -> None:
    topics, framing = plane.site.topics, Framing(plane.site.schema_registry)
    agent = Agent[Submission](
        plane,
        process_principal("admit"),
        topics.submissions(tenant),
        topics.admit_group(tenant),
        lambda data: asyncio.to_thread(framing.decode, topics.submissions(tenant), data, Submission),
        lambda arrival: inbox.handle(Posted(tenant, *arrival)),
        _AT_ONCE,
    )
    async with run_agents([agent]) as stopped:
        await stopped


async def _expire(plane: Plane, age: timedelta) -> None:
    while True:
        await asyncio.sleep(max(1, age.total_seconds() / _SWEEPS_AN_EXPIRY))
        with suppress(Outage):
            # After a restore, the submissions that named these objects went with the old cluster.
            await plane.journal.require_open()
            if await plane.journal.clocks_agree():
                for tenant in (await plane.reads.control()).tenants:
                    await expire_inbox(plane, tenant, age, process_principal("admit"))
