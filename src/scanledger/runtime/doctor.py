"""Checks a home and its plane, and names the fix for each fault. A check that fails stops no other."""

import asyncio
from collections.abc import Awaitable, Callable

from scanledger.home import Home
from scanledger.ledger.plane import open_plane
from scanledger.processors.child import whereabouts
from scanledger.runtime import doctor_machine as machine
from scanledger.runtime import doctor_plane as services
from scanledger.runtime.doctor_machine import Trouble
from scanledger.runtime.tools import check_languages
from scanledger.schemas.operations import Diagnosis
from scanledger.services import Outage, SetupError
from scanledger.settings import FILE
from scanledger.stack import StackError

_PATIENCE = 20
_SERVICES = ("kafka", "postgres", "s3")
_ON_THE_PLANE = {
    "kafka": (services.kafka, ()),
    "postgres": (services.postgres, ()),
    "s3": (services.s3, ()),
    "api": (services.api, ()),
    "topics": (services.topics, ("kafka", "postgres")),
    "master-key": (services.master_key, ("s3",)),
    "clocks": (services.clocks, ("kafka", "postgres")),
    "workers": (services.workers, ("kafka", "postgres")),
    "lag": (services.lag, ("kafka", "postgres")),
}
"""Each check, and those that must pass first."""
_ON_THE_MACHINE = {"disk": machine.disk, "models": machine.models, "confinement": machine.confinement}


async def examine(report: Callable[[Diagnosis], None]) -> None:
    try:
        home = Home.load()
        check_languages(home.settings)
    except (SetupError, OSError) as error:
        return report(Diagnosis("settings", "failed", str(error), f"Correct {FILE}, and run this again."))
    report(Diagnosis("settings", "ok", f"The region is {home.settings.region}, in {home.path}."))
    for name, check in _ON_THE_MACHINE.items():
        report(await _diagnosed(name, check(home), "Correct that, and run this again."))
    try:
        machine.require_stack(home)
        await _examine_plane(home, report)
    except Trouble as trouble:
        report(Diagnosis("services", trouble.status, trouble.detail, trouble.fix))
    except (SetupError, StackError, OSError) as error:
        report(Diagnosis("services", "failed", str(error), "Correct that, and run this again."))
    return None


async def _examine_plane(home: Home, report: Callable[[Diagnosis], None]) -> None:
    async def run(name: str) -> Diagnosis:
        check, needed = _ON_THE_PLANE[name]
        if failed := [other for other in needed if (await running[other]).status == "failed"]:
            return Diagnosis(name, "skipped", f"It needs {' and '.join(failed)}.")
        return await _diagnosed(name, check(home, plane), _usual_fix(home, name))

    async with open_plane(home.site()) as plane:
        # All at once, so that dead services cost one wait and not one each.
        running = {name: asyncio.create_task(run(name)) for name in _ON_THE_PLANE}
        for task in running.values():
            report(await task)


def _usual_fix(home: Home, name: str) -> str:
    if name not in _SERVICES:
        return "Do as it says, and run this again."
    if home.settings.local:
        return "Run `scanledger down`, then `scanledger up`, which says why if it cannot start."
    return f"Start the service, or correct the address and credentials under [{name}] in {FILE}."


async def _diagnosed(name: str, check: Awaitable[str], fix: str) -> Diagnosis:
    try:
        return Diagnosis(name, "ok", await asyncio.wait_for(check, _PATIENCE))
    except Trouble as trouble:
        return Diagnosis(name, trouble.status, trouble.detail, trouble.fix)
    except TimeoutError:
        return Diagnosis(name, "failed", f"No answer came in {_PATIENCE} seconds.", fix)
    except (Outage, SetupError, StackError, OSError) as error:
        return Diagnosis(name, "failed", str(error), fix)
    except Exception as error:  # a library's message could quote a credential
        return Diagnosis(name, "failed", f"It ended with {whereabouts(error)}.", fix)
