"""The API process."""

import asyncio
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import uvicorn

from scanledger.api.app import create_app
from scanledger.api.common import Parts
from scanledger.home import Home
from scanledger.ledger.oidc import Issuer
from scanledger.ledger.plane import open_plane
from scanledger.runtime.intake import admission_for
from scanledger.runtime.setup import check_plane, when_possible
from scanledger.runtime.tools import sandbox_for, workshop_for
from scanledger.services import SetupError
from scanledger.settings import Api

_TRANSFERS = 16


class _Server(uvicorn.Server):
    async def main_loop(self) -> None:
        """It only renews the Date header and notices a signal, which does not need ten turns a second."""
        while not await self.on_tick(0):  # noqa: ASYNC110
            await asyncio.sleep(0.5)


async def serve(home: Home) -> None:
    settings, app = home.settings, create_app()
    home.require_files("api", "oidc")
    _check_certificate(settings.api)
    issuer = Issuer(settings.oidc) if settings.oidc else None
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_TRANSFERS))
    async with open_plane(home.site()) as plane:
        await when_possible(lambda: check_plane(plane))
        with closing(sandbox_for(home, settings.work.cores)) as sandbox:
            app.state.parts = Parts(
                settings, plane, admission_for(home, plane), workshop_for(home, plane, sandbox), issuer=issuer
            )
            config = uvicorn.Config(
                app,
                host=settings.api.host,
                port=home.api_port,
                ssl_certfile=settings.api.cert_file,
                ssl_keyfile=settings.api.key_file,
                log_config=None,
                access_log=False,
                server_header=False,
                lifespan="off",
                timeout_keep_alive=30,
                timeout_graceful_shutdown=2,
            )
            await _Server(config).serve()


def _check_certificate(api: Api) -> None:
    try:
        if api.cert_file:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(api.cert_file, api.key_file, password="")
    except ssl.SSLError:
        raise SetupError(
            "api.cert_file and api.key_file must be a PEM certificate and its own key, with no passphrase."
        ) from None
