import asyncio
import threading
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest

from scanledger.api import audit
from scanledger.schemas.denial import Denied


def test_requests_that_wait_for_a_seal_are_bounded_and_leave_the_shared_threads_free(monkeypatch):
    sealed, call = threading.Event(), SimpleNamespace(plane=SimpleNamespace(site=None))
    seal = lambda *_: sealed.wait(10) and SimpleNamespace(checkpoint=threading.current_thread().name)  # noqa: E731
    monkeypatch.setattr(audit, "seal_covering", seal)

    async def run():
        waiting = [asyncio.create_task(audit.checkpoint(call)) for _ in range(4)]
        await asyncio.sleep(0)
        with pytest.raises(Denied) as refused:
            await audit.checkpoint(call)
        assert (refused.value.problem.status, refused.value.problem.retry_after) == (429, 1)
        sealed.set()
        answers = [*await asyncio.gather(*waiting), await audit.checkpoint(call)]
        assert all(answer.body.startswith(b"audit") for answer in answers)

    asyncio.run(run())


def test_one_tenants_exports_are_bounded_and_hold_up_no_others():
    def export(tenant):
        return asynccontextmanager(audit._exporter)(SimpleNamespace(caller=SimpleNamespace(tenant=tenant)))

    async def run():
        for _ in range(2):
            async with export("acme"), export("acme"), export("other"):
                with pytest.raises(Denied, match="Too many exports"):
                    await export("acme").__aenter__()

    asyncio.run(run())
