import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace
from unittest.mock import AsyncMock, MagicMock

import pytest

from scanledger.api import bundles
from scanledger.schemas.events import Excerpt
from scanledger.schemas.limits import Limits
from scanledger.schemas.results import Pages

MEGABYTES_25 = 25 * 1024 * 1024


def source(name):
    job = MagicMock(id=name, tenant="acme")
    job.admission.source.size = MEGABYTES_25
    return job


def page(job, number):
    return Excerpt("scan", job.id, "", "", Pages(number, number))


@pytest.fixture
def made(monkeypatch):
    """Gives the answer, the spool space asked for, and the bundles offered to each step, which makes 30."""
    steps = []

    @asynccontextmanager
    async def bound(wanted):
        steps.append(len(wanted))
        yield [None] * min(30, len(wanted))

    async def admitted(call, offer, bundle):
        return SimpleNamespace(document=offer.document, made_from=offer.made_from)

    monkeypatch.setattr(bundles, "require_scope", MagicMock())
    monkeypatch.setattr(bundles, "Binder", lambda *_: SimpleNamespace(bound=bound, register=AsyncMock()))
    monkeypatch.setattr(bundles, "_earlier", AsyncMock(return_value=None))
    monkeypatch.setattr(bundles, "_admitted", admitted)

    def made(jobs, recipes):
        call = MagicMock()
        call.settings.limits, call.admission.capacity.require = Limits(), AsyncMock()
        answer = asyncio.run(bundles._made(call, jobs, recipes, bundles.Handling(profile="p", policy="p")))
        return answer, [asked.args[1] for asked in call.admission.capacity.upload.call_args_list], steps

    return made


@pytest.mark.parametrize(("sources", "space"), [(1, MEGABYTES_25), (100, Limits().most_bytes)])
def test_a_merge_takes_spool_space_for_each_source_once_and_no_more_than_an_upload(made, sources, space):
    jobs = [source(str(number % sources)) for number in range(100)]
    assert made(jobs, [tuple(page(job, 1) for job in jobs)])[1] == [space]


def test_a_split_is_bound_in_batches_and_what_a_step_leaves_goes_to_the_next(made):
    job = source("scan")
    recipes = [(page(job, number),) for number in range(1, 71)]
    answer, _, steps = made([job], recipes)
    assert ([one.made_from for one in answer], steps) == (recipes, [32, 32, 10])
