"""Tenants and their principals."""

import asyncio
import hashlib
import secrets
from collections.abc import Collection

from scanledger.ledger.plane import Plane
from scanledger.ledger.sight import sees
from scanledger.log.admin import Admin, tenant_topics
from scanledger.schemas.control import Granted, Revoked, TenantAdded, TenantRegionsChanged
from scanledger.schemas.denial import Denied, not_found
from scanledger.schemas.fold.verdicts import Verdict
from scanledger.schemas.scopes import Scope


def new_token() -> str:
    return f"sl_{secrets.token_urlsafe(32)}"


def token_digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


async def put_tenant(plane: Plane, tenant: str, regions: tuple[str, ...] | None, by: str) -> TenantAdded:
    """Adds the tenant if it is new. With `regions`, those are the ones that it permits from now on."""
    known = (await plane.reads.control()).tenants.get(tenant)
    if known is None:
        await asyncio.to_thread(Admin(plane.site.kafka).create, tenant_topics(plane.site.topics, tenant))
        key = await asyncio.to_thread(plane.keys.new_tenant_key, tenant)
        await plane.journal.govern(TenantAdded(tenant, key, regions or ()), by, "requested")
    elif regions is not None and regions != known.regions:
        await plane.journal.govern(TenantRegionsChanged(tenant, regions), by, "requested")
    return (await plane.reads.control()).tenants[tenant]


async def grant(
    plane: Plane, principal: str, tenant: str | None, scopes: Collection[Scope], token: str, by: str
) -> None:
    fact = Granted(principal, tenant, tuple(sorted(set(scopes))), token_digest(token))
    match await plane.journal.govern(fact, by, "requested"):
        case Verdict.UNKNOWN:
            raise not_found("tenant")
        case Verdict.DUPLICATE:
            raise Denied(
                409, "principal-exists", "That principal has a grant. Revoke it, or choose another name."
            )


async def revoke(plane: Plane, principal: str, by: Granted) -> None:
    found = (await plane.reads.control()).grant_of(principal)
    if found is None or not sees(by, found.tenant):
        raise not_found("principal")
    await plane.journal.govern(Revoked(principal), by.principal, "requested")


async def authenticate(plane: Plane, token: str) -> Granted:
    digest = token_digest(token)
    for fresh in (False, True):  # another process may have issued it a moment ago
        if found := (await plane.reads.control(fresh=fresh)).grants.get(digest):
            return found
    raise Denied(401, "unauthenticated", "The token is unknown or was revoked.")
