"""Tenants, principals, and the plane's health."""

from typing import Annotated

from fastapi import APIRouter, Path, Request, Response
from pydantic import Field

from scanledger.api.common import Call, ForTenant, Name, Parts, Strict, answer, answers, needs
from scanledger.ledger import access, sight
from scanledger.schemas.denial import Denied
from scanledger.schemas.identity import PRINCIPAL_PATTERN
from scanledger.schemas.scopes import Scope
from scanledger.schemas.views import Health, Principal, Tenant

router = APIRouter(tags=["admin"])

Admin = Annotated[Call, needs(Scope.ADMIN, body=True)]
PrincipalPath = Annotated[str, Path(pattern=f"^{PRINCIPAL_PATTERN}$")]


class TenantTerms(Strict):
    regions: Annotated[list[Name] | None, Field(description="Empty: anywhere. Left out: as before.")] = None


class Grant(ForTenant):
    scopes: Annotated[list[Scope], Field(min_length=1)]


@router.put("/v1/tenants/{tenant}", responses=answers(Tenant))
async def put_tenant(tenant: Name, terms: TenantTerms, call: Admin) -> Response:
    if call.caller.tenant:
        raise Denied(403, "forbidden", "Only an operator of the whole plane can add or change a tenant.")
    regions = None if terms.regions is None else tuple(sorted(set(terms.regions)))
    added = await access.put_tenant(call.plane, tenant, regions, call.caller.principal)
    return answer(Tenant(added.tenant, added.regions))


@router.get("/v1/tenants", responses=answers(list[Tenant]))
async def tenants(call: Admin) -> Response:
    found = (await call.plane.reads.control()).tenants.values()
    return answer([Tenant(t.tenant, t.regions) for t in found if sight.sees(call.caller, t.tenant)])


@router.post("/v1/principals/{principal}", status_code=201, responses=answers(Principal, 201))
async def issue(principal: PrincipalPath, grant: Grant, call: Admin) -> Response:
    """The token is shown this once. Only its digest is kept."""
    tenant, token = sight.tenant_for(call.caller, grant.tenant), access.new_token()
    await access.grant(call.plane, principal, tenant, grant.scopes, token, call.caller.principal)
    return answer(
        Principal(principal, tenant, tuple(sorted(set(grant.scopes))), token),
        201,
        {"Cache-Control": "no-store"},
    )


@router.delete("/v1/principals/{principal}", status_code=204)
async def revoke(principal: PrincipalPath, call: Admin) -> None:
    await access.revoke(call.plane, principal, call.caller)


@router.get("/v1/principals", responses=answers(list[Principal]))
async def principals(call: Admin) -> Response:
    grants = (await call.plane.reads.control()).grants.values()
    return answer(
        [Principal(g.principal, g.tenant, g.scopes) for g in grants if sight.sees(call.caller, g.tenant)]
    )


@router.get("/v1/health", responses=answers(Health))
async def health(call: Admin) -> Response:
    if call.caller.tenant:
        raise Denied(403, "forbidden", "Only an operator of the whole plane can see its health.")
    halted = {at.partition: at.halted for at in await call.plane.reads.positions() if at.halted}
    skipped = {place: found.count for place, found in (await call.plane.reads.control()).skipped.items()}
    return answer(Health(call.settings.region, halted, skipped))


@router.get("/ready", responses=answers(str))
async def ready(request: Request) -> Response:
    """200 once the read models can be reached. It needs no token."""
    parts: Parts = request.app.state.parts
    await parts.plane.reads.positions()
    return answer("ready")
