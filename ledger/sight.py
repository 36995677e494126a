"""What a caller can see. Whatever it cannot see does not exist for it."""

from scanledger.ledger.plane import Plane
from scanledger.projections.reads import Found
from scanledger.schemas.control import Granted
from scanledger.schemas.denial import Denied, not_found
from scanledger.schemas.fold.state import Document, Job
from scanledger.schemas.identity import document_hash
from scanledger.schemas.scopes import Scope


def require_scope(caller: Granted, *scopes: Scope) -> None:
    if set(scopes).isdisjoint(caller.scopes):
        raise Denied(403, "forbidden", f"This needs a token with the scope {' or '.join(scopes)}.")


def sees(caller: Granted, tenant: str | None) -> bool:
    return caller.tenant in (None, tenant)


def sees_job(caller: Granted, job: Job) -> bool:
    return sees(caller, job.tenant) and (not caller.profiles or job.admission.profile in caller.profiles)


def tenant_for(caller: Granted, named: str | None) -> str:
    """The token's tenant. Only an operator of the whole plane names one."""
    tenant = named or caller.tenant
    if tenant is None:
        raise Denied(
            422, "tenant-needed", "This token is for the whole plane, so name a tenant.", field="tenant"
        )
    if not sees(caller, tenant):
        raise not_found("tenant")
    return tenant


async def find_job(plane: Plane, caller: Granted, job: str) -> Found:
    found = await plane.reads.job(job)
    if found is None or not sees_job(caller, found.job):
        raise not_found("job")
    return found


async def find_document(plane: Plane, caller: Granted, tenant: str | None, document: str) -> Document:
    found = await plane.reads.document(document_hash(tenant_for(caller, tenant), document))
    if not any(sees_job(caller, job) for job in found.jobs.values()):
        raise not_found("document")
    return found


def require_whole(caller: Granted, document: Document) -> None:
    """For acts that reach every revision."""
    if not all(sees_job(caller, job) for job in document.jobs.values()):
        raise Denied(
            403, "forbidden", "The document has revisions under profiles that this token does not cover."
        )
