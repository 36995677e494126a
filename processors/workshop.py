"""Sets out a bench for a job: its key, its profile, and the tools that the profile needs."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass

from scanledger.ledger.plane import Plane
from scanledger.processors.contract import Context, Tools
from scanledger.processors.sandbox import Sandbox
from scanledger.processors.steps import Bench
from scanledger.schemas.fold.state import Job
from scanledger.schemas.limits import Limits
from scanledger.schemas.profile import Profile


@dataclass(frozen=True)
class Workshop:
    plane: Plane
    sandbox: Sandbox
    limits: Limits
    tools: Callable[[Profile], Tools]
    """May install them first."""

    @asynccontextmanager
    async def bench(self, job: Job, prefix: str) -> AsyncIterator[Bench]:
        profile = (await self.plane.reads.control()).profile(job.admission.profile, job.profile_version)
        context = Context(
            profile, job.profile_label, self.limits, await asyncio.to_thread(self.tools, profile)
        )
        box = await self.plane.open_box(job)
        bench = Bench(self.sandbox, context, self.plane.site.spool, job=job, box=box, prefix=prefix)
        with closing(bench):
            yield bench
