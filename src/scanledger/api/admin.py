"""Tenants and principals."""

from collections.abc import Iterable
from typing import Annotated, Literal

from fastapi import APIRouter, Path, Request, Response
from msgspec.structs import replace
from pydantic import Field

from scanledger.api.common import Call, ForTenant, Name, Strict, answer, answers, needs
from scanledger.client_settings import Issued, Unfinished
from scanledger.ledger import access, credentials, sight
from scanledger.schemas.control import Granted
from scanledger.schemas.denial import invalid
from scanledger.schemas.fold.plane import Control
from scanledger.schemas.identity import PRINCIPAL_PATTERN
from scanledger.schemas.scopes import Scope
from scanledger.schemas.views import Principal, Tenant

router = APIRouter(tags=["admin"])

Admin = Annotated[Call, needs(Scope.ADMIN)]
AdminWithBody = Annotated[Call, needs(Scope.ADMIN, body=True)]
PrincipalPath = Annotated[str, Path(pattern=f"^{PRINCIPAL_PATTERN}$")]


class TenantTerms(Strict):
    regions: Annotated[
        list[Name] | None, Field(max_length=100, description="Empty: anywhere. Left out: as before.")
    ] = None


class Grant(ForTenant):
    scopes: Annotated[list[Scope], Field(min_length=1)]
    profiles: Annotated[list[Name], Field(description="Empty: all.")] = []
    all_tenants: Annotated[bool, Field(description="A token for the whole plane. For operators only.")] = (
        False
    )
    credentials: Annotated[
        Literal["token", "all"],
        Field(description="`all` adds the Kafka and S3 users that the grant can use."),
    ] = "token"


@router.put("/v1/tenants/{tenant}", responses=answers(Tenant))
async def put_tenant(tenant: Name, terms: TenantTerms, call: AdminWithBody) -> Response:
    access.require_operator(call.caller, "add or change a tenant")
    regions = None if terms.regions is None else _sorted(terms.regions)
    await access.put_tenant(call.plane, tenant, regions, call.caller.principal)
    return answer(_tenant(await call.plane.reads.control(), tenant))


@router.put("/v1/tenants/{tenant}/pause", responses=answers(Tenant))
async def pause(tenant: Name, call: Admin) -> Response:
    """Stops its intake and processing. Reads, holds and erasure go on."""
    return await _set_paused(call, tenant, True)


@router.delete("/v1/tenants/{tenant}/pause", responses=answers(Tenant))
async def resume(tenant: Name, call: Admin) -> Response:
    return await _set_paused(call, tenant, False)


@router.get("/v1/tenants", responses=answers(list[Tenant]))
async def tenants(call: Admin) -> Response:
    control = await call.plane.reads.control()
    return answer([_tenant(control, name) for name in control.tenants if sight.sees(call.caller, name)])


@router.post("/v1/principals/{principal}", status_code=201, responses=answers(Issued, 201))
async def issue(principal: PrincipalPath, grant: Grant, request: Request, call: AdminWithBody) -> Response:
    """The secrets are shown this once. No grant is wider than that of the token that asks for it."""
    tenant, token, site = _tenant_of(grant, call.caller), access.new_token(), call.plane.site
    digest = access.token_digest(token)
    wanted = Granted(principal, tenant, _sorted(grant.scopes), digest, _sorted(grant.profiles))
    if grant.credentials == "all":
        wanted = replace(wanted, direct=credentials.usable_services(wanted))
    made = await access.issue(call.plane, wanted, call.caller)
    on_kafka, registry = "kafka" in wanted.direct, site.schema_registry
    issued = Issued(
        url=call.settings.api.url or str(request.base_url).rstrip("/"),
        token=token,
        tenant=tenant,
        region=site.region,
        kafka=made.kafka,
        group_prefix=credentials.group_prefix(site, wanted) if on_kafka else None,
        s3=made.s3,
        inbox_bucket=site.buckets.inbox if "s3" in wanted.direct else None,
        schema_registry=replace(registry, username=None, password=None) if registry and on_kafka else None,
        ca_file=call.settings.api.ca_file,
        principal=principal,
        scopes=wanted.scopes,
        profiles=wanted.profiles,
        by_hand=tuple(made.by_hand),
    )
    return answer(issued, 201, {"Cache-Control": "no-store"})


@router.delete("/v1/principals/{principal}", status_code=204, responses=answers(Unfinished))
async def revoke(principal: PrincipalPath, call: Admin) -> Response:
    """204: the token and its users are gone. 200: the token is, and any user made by hand is left."""
    by_hand = await access.revoke(call.plane, principal, call.caller)
    return answer(Unfinished(tuple(by_hand))) if by_hand else Response(status_code=204)


@router.get("/v1/principals", responses=answers(list[Principal]))
async def principals(call: Admin) -> Response:
    grants = (await call.plane.reads.control()).grants.values()
    seen = [grant for grant in grants if access.oversees(call.caller, grant)]
    return answer([Principal(g.principal, g.tenant, g.scopes, g.profiles, g.direct) for g in seen])


def _tenant_of(grant: Grant, by: Granted) -> str | None:
    if not grant.all_tenants:
        return sight.tenant_for(by, grant.tenant)
    access.require_operator(by, "issue a token for all tenants")
    if grant.tenant:
        raise invalid("tenant", "name one tenant or all, not both.")
    return None


async def _set_paused(call: Call, tenant: str, paused: bool) -> Response:
    access.require_operator(call.caller, "pause or resume a tenant")
    await access.pause(call.plane, tenant, paused, call.caller.principal)
    return answer(_tenant(await call.plane.reads.control(), tenant))


def _tenant(control: Control, name: str) -> Tenant:
    return Tenant(name, control.tenants[name].regions, name in control.paused)


def _sorted(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(names)))
