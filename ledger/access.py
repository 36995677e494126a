"""Tenants and their principals."""

import asyncio
import hashlib
import secrets
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import TypeVar

from scanledger.ledger import credentials
from scanledger.ledger.oidc import Issuer
from scanledger.ledger.plane import Plane
from scanledger.ledger.sight import sees
from scanledger.log.admin import Admin, tenant_topics
from scanledger.schemas import codec
from scanledger.schemas.control import (
    ControlEvent,
    Definable,
    Granted,
    Revoked,
    TenantAdded,
    TenantPaused,
    TenantRegionsChanged,
)
from scanledger.schemas.denial import Denied, not_found
from scanledger.schemas.fold.plane import Control
from scanledger.schemas.fold.verdicts import Verdict
from scanledger.schemas.scopes import Scope
from scanledger.services import Outage

T = TypeVar("T")


def new_token() -> str:
    return f"sl_{secrets.token_urlsafe(32)}"


def token_digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


async def find_tenant(plane: Plane, tenant: str) -> TenantAdded:
    if found := await _in_control(plane, lambda control: control.tenants.get(tenant)):
        return found
    raise not_found("tenant")


async def _in_control(plane: Plane, look: Callable[[Control], T | None]) -> T | None:
    """A miss is checked afresh, since another process may have added the thing a moment ago."""
    return look(await plane.reads.control()) or look(await plane.reads.control(fresh=True))


async def put_tenant(plane: Plane, tenant: str, regions: tuple[str, ...] | None, by: str) -> TenantAdded:
    """Adds the tenant if it is new. With `regions`, those are the ones that it permits from now on."""
    if tenant not in (await plane.reads.control(fresh=True)).tenants:
        await asyncio.to_thread(Admin(plane.site.kafka).create, tenant_topics(plane.site.topics, tenant))
        key = await asyncio.to_thread(plane.keys.new_tenant_key, tenant)
        await plane.journal.govern(TenantAdded(tenant, key, regions or ()), by, "requested")
    # Also after adding it, since another request may have come first.
    if regions not in (None, (await find_tenant(plane, tenant)).regions):
        await plane.journal.govern(TenantRegionsChanged(tenant, regions or ()), by, "requested")
    return await find_tenant(plane, tenant)


async def pause(plane: Plane, tenant: str, paused: bool, by: str) -> None:
    if await plane.journal.govern(TenantPaused(tenant, paused), by, "requested") is Verdict.UNKNOWN:
        raise not_found("tenant")


async def grant(
    plane: Plane, principal: str, tenant: str | None, scopes: Collection[Scope], token: str, by: str
) -> None:
    await _log(plane, Granted(principal, tenant, tuple(sorted(set(scopes))), token_digest(token)), by)


async def issue(plane: Plane, wanted: Granted, by: Granted) -> credentials.Credentials:
    """The users are made before the grant is logged, so a revocation can never overtake them.

    Those that a crash leaves behind are harmless: nobody has seen their secrets.
    """
    _check(await plane.reads.control(fresh=True), wanted, by)
    try:
        made = await asyncio.to_thread(credentials.make, plane.site, wanted)
        await _log(plane, wanted, by.principal)
    except (Denied, Outage):
        with suppress(Outage):
            await asyncio.to_thread(credentials.withdraw, plane.site, wanted)
        raise
    return made


async def revoke(plane: Plane, principal: str, by: Granted) -> list[str]:
    """The token ends first. The log names the users of every grant, so a repeat finds any that are left."""
    live = (await plane.reads.control(fresh=True)).grant_of(principal)
    grants = [grant for grant in await _grants_ever(plane, principal) if oversees(by, grant)]
    if not grants:
        raise not_found("principal")
    if live and oversees(by, live):
        await plane.journal.govern(Revoked(principal), by.principal, "requested")
    try:
        left = [await asyncio.to_thread(credentials.withdraw, plane.site, grant) for grant in grants]
    except Outage as outage:
        raise Outage(f"The token is revoked, but its Kafka or S3 user may be left. {outage}") from None
    return list(dict.fromkeys(step for steps in left for step in steps))


async def _grants_ever(plane: Plane, principal: str) -> list[Granted]:
    """The newest first."""
    rows = await plane.reads.rows("control_records_naming", name=principal.encode())
    facts = (codec.decode(record, ControlEvent).fact for (record,) in reversed(rows))
    return [fact for fact in facts if isinstance(fact, Granted) and fact.principal == principal]


def oversees(admin: Granted, other: Granted) -> bool:
    within = not admin.profiles or (bool(other.profiles) and set(other.profiles) <= set(admin.profiles))
    return within and sees(admin, other.tenant)


def require_operator(caller: Granted, deed: str) -> None:
    if caller.tenant or caller.profiles:
        raise Denied(403, "forbidden", f"Only an operator of the whole plane can {deed}.")


async def authenticate(plane: Plane, token: str, issuer: Issuer | None = None) -> Granted:
    if issuer and "." in token:  # which no issued token has
        caller = await issuer.caller(token)
        if (tenant := caller.tenant) and not await _in_control(
            plane, lambda known: known.tenants.get(tenant)
        ):
            raise Denied(403, "forbidden", "The JWT names a tenant that this plane does not have.")
        return caller
    if found := await _in_control(plane, lambda known: known.grants.get(token_digest(token))):
        return found
    raise Denied(401, "unauthenticated", "The token is unknown or was revoked.")


def _check(control: Control, wanted: Granted, by: Granted) -> None:
    if wider := sorted(set(wanted.scopes) - set(by.scopes)):
        raise Denied(403, "forbidden", f"This token cannot give a scope that it lacks: {', '.join(wider)}.")
    if not oversees(by, wanted):
        raise Denied(403, "forbidden", f"Limit the grant to this token's profiles: {', '.join(by.profiles)}.")
    if unknown := sorted(set(wanted.profiles) - set(control.names(Definable.PROFILE))):
        raise Denied(422, "unknown-profile", f"There is no profile {unknown[0]}.", field="profiles")
    if wanted.tenant and wanted.tenant not in control.tenants:
        raise not_found("tenant")
    if control.grant_of(wanted.principal):
        raise _taken()


async def _log(plane: Plane, fact: Granted, by: str) -> None:
    match await plane.journal.govern(fact, by, "requested"):
        case Verdict.UNKNOWN:
            raise not_found("tenant")
        case Verdict.DUPLICATE:
            raise _taken()


def _taken() -> Denied:
    cause = "That principal has a grant, perhaps from a try whose answer was lost."
    return Denied(409, "principal-exists", f"{cause} Revoke it, or choose another name.")
