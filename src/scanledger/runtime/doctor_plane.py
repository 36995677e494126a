"""The doctor's checks of a plane's services. Each says what it found, or raises `Trouble`."""

import asyncio
import stat

import msgspec
from confluent_kafka.admin import AdminClient

from scanledger.api.health import Gauger, behind
from scanledger.home import Home
from scanledger.ledger.journal import now
from scanledger.ledger.plane import Plane, Site
from scanledger.log.admin import Admin
from scanledger.log.config import TIMEOUT, client_config
from scanledger.log.reader import kafka_outages
from scanledger.producers.client import Client
from scanledger.projections.counters import Watch
from scanledger.projections.metrics import age
from scanledger.runtime.doctor_machine import Trouble
from scanledger.runtime.setup import check_topics
from scanledger.schemas.denial import Denied
from scanledger.schemas.topics import Stage
from scanledger.services import Outage

_SET_UP = "Run `scanledger setup`."
_LEADERS = ("project", "dispatch", "publish", "seal", "index")
# As in ops/alerts.yml.
_UNPROJECTED, _UNSEALED_SECONDS, _JOB_SECONDS = 10_000, 300, 900
_CLOCK_SECONDS = 5


async def kafka(_: Home, plane: Plane) -> str:
    await asyncio.to_thread(Admin(plane.site.kafka).partitions)
    return f"It answers at {plane.site.kafka.servers}."


async def postgres(_: Home, plane: Plane) -> str:
    if (await plane.reads.rows("schema_exists", schema=plane.site.database.schema)) != [(True,)]:
        raise Trouble("It answers, but has no read models.", _SET_UP)
    return f"The read models hold {sum(at.records for at in await plane.reads.positions()):,} records."


async def s3(_: Home, plane: Plane) -> str:
    for bucket in msgspec.structs.astuple(plane.site.buckets):
        if not await asyncio.to_thread(plane.store.has_bucket, bucket):
            raise Trouble(f"The bucket {bucket} does not exist.", _SET_UP)
    return f"It answers at {plane.site.s3.endpoint}, and has every bucket."


async def api(home: Home, _: Plane) -> str:
    plain_http = not home.settings.api.tls
    try:
        with Client(home.api_url, "", ca_file=home.api_ca_file, allow_http=plain_http, patience=0) as client:
            await asyncio.to_thread(client.call, "GET", "/ready", str)
    except (Outage, Denied) as error:
        fix = "Run `scanledger api`, or read its log. If it runs elsewhere, set api.url."
        raise Trouble(f"It is not ready. {error}", fix) from None
    return f"It is ready at {home.api_url}."


async def topics(_: Home, plane: Plane) -> str:
    return f"All {await check_topics(plane)} exist, and the log is kept for ever."


async def master_key(_: Home, plane: Plane) -> str:
    await asyncio.to_thread(plane.keys.verify)
    if (path := plane.site.master_key).stat().st_mode & stat.S_IROTH:
        raise Trouble("Every user of this machine may read it.", f"Run `chmod o-r {path}`.", "warning")
    return "It is the one that this plane's keys are under."


async def clocks(_: Home, plane: Plane) -> str:
    fix = "Keep every machine's time with NTP."
    if not await plane.journal.clocks_agree():
        raise Trouble("This machine and Kafka are a minute or more apart, so nothing expires.", fix)
    before = now()
    ((theirs,),) = await plane.reads.rows("database_clock")
    if (apart := max(age(theirs, before), age(now(), theirs))) > _CLOCK_SECONDS:
        raise Trouble(f"This machine and PostgreSQL are {apart:.0f} seconds apart.", fix, "warning")
    return "This machine agrees with Kafka and PostgreSQL."


async def workers(_: Home, plane: Plane) -> str:
    members = await asyncio.to_thread(_members, plane.site)
    held = await plane.reads.rows("roles_held", roles=list(_LEADERS), schema=plane.site.database.schema)
    counts = {role: int((role,) in held) for role in _LEADERS} | members
    if missing := [role for role, count in counts.items() if not count]:
        fix = f"Run `scanledger worker {' '.join(missing)}`. If one has only just started, try again."
        raise Trouble(f"Nothing works on {', '.join(missing)}.", fix)
    stages = ", ".join(f"{count} on {stage}" for stage, count in members.items())
    return f"{stages}, and a leader for each of {', '.join(_LEADERS)}."


def _members(site: Site) -> dict[str, int]:
    admin = AdminClient(client_config(site.kafka))
    with kafka_outages():
        groups = admin.describe_consumer_groups(list(map(site.topics.named, Stage)), request_timeout=TIMEOUT)
        return {stage: len(groups[site.topics.named(stage)].result().members) for stage in Stage}


async def lag(_: Home, plane: Plane) -> str:
    control, positions = await plane.reads.control(), await plane.reads.positions()
    for at in positions:
        if at.halted:
            raise Trouble(f"Partition {at.partition} is halted: {at.halted}.", _see("PartitionHalted"))
    if control.closed:
        raise Trouble("The plane was restored, and is closed.", "Run `scanledger audit reconcile`.")
    marks = await asyncio.to_thread(Gauger(plane.site).marks, list(control.tenants.keys() - control.paused))
    log = await behind(plane, marks, await plane.reads.positions())
    watched = await plane.reads.rows("watched", now=now())
    live = [row[3] for row in watched if row[0] == Watch.STANDARD and row[1] not in control.paused]
    oldest = age(min(live, default=None), now())
    found = (
        f"{log.unprojected:,} records are not projected, {log.unsealed:,} are not sealed, "
        f"{sum(marks.submissions.values()):,} submissions wait, and the oldest job is {oldest:.0f} s old."
    )
    for alert, late in {
        "ProjectionLag": log.unprojected > _UNPROJECTED,
        "AuditLag": age(log.unsealed_since, now()) > _UNSEALED_SECONDS,
        "JobsAreOld": oldest > _JOB_SECONDS,
    }.items():
        if late:
            raise Trouble(found, _see(alert), "warning")
    return found


def _see(alert: str) -> str:
    return f"See Scanledger{alert} in docs/runbook.md."
