"""The API process."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import uvicorn

from scanledger.api.app import create_app
from scanledger.api.common import Parts
from scanledger.home import Home
from scanledger.ledger.plane import open_plane
from scanledger.producers.admission import Admission, Defaults
from scanledger.runtime.setup import check_plane, when_possible
from scanledger.runtime.tools import sandbox_for, workshop_for
from scanledger.schemas.events import Budget

_TRANSFERS = 16


async def serve(home: Home) -> None:
    settings, work, app = home.settings, home.settings.work, create_app()
    defaults = Defaults(
        settings.default_profile,
        settings.default_policy,
        Budget(work.attempts, work.crashes, work.lost_leases),
    )
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_TRANSFERS))
    async with open_plane(home.site()) as plane:
        await when_possible(lambda: check_plane(plane))
        with closing(sandbox_for(home, work.cores)) as sandbox:
            app.state.parts = Parts(
                settings, plane, Admission(plane, defaults), workshop_for(home, plane, sandbox)
            )
            config = uvicorn.Config(
                app,
                host=settings.api.host,
                port=home.api_port,
                log_config=None,
                access_log=False,
                server_header=False,
                lifespan="off",
                timeout_keep_alive=30,
                timeout_graceful_shutdown=2,
            )
            await uvicorn.Server(config).serve()
