"""Submitting a revision."""

from contextlib import closing
from datetime import UTC, date, datetime, time
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response

from scanledger.api.common import Call, CodePath, ForTenant, Name, answer, answers, needs
from scanledger.api.upload import receive
from scanledger.ledger.journal import now
from scanledger.ledger.sight import tenant_for
from scanledger.producers.admission import Submission
from scanledger.producers.spool import Spool
from scanledger.projections.status import status_of
from scanledger.schemas.denial import Denied
from scanledger.schemas.identity import LAST_REVISION
from scanledger.schemas.scopes import Scope
from scanledger.schemas.views import Status

router = APIRouter(tags=["submit"])

_FILE = {"type": "string", "format": "binary"}
_FORM = {
    "type": "object",
    "required": ["file"],
    "properties": {"file": _FILE, "metadata": {"type": "object"}},
}
_BODY = {
    "required": True,
    "content": {"application/octet-stream": {"schema": _FILE}, "multipart/form-data": {"schema": _FORM}},
}


class Terms(ForTenant):
    region: Name | None = None
    profile: Name | None = None
    policy: Name | None = None
    bulk: bool = False
    original_date: date | datetime | None = None


@router.put(
    "/v1/documents/{document}/revisions/{revision}",
    responses=answers(Status, 200, 202),
    openapi_extra={"requestBody": _BODY},
)
async def submit(
    request: Request,
    document: CodePath,
    revision: Annotated[int, Path(ge=1, le=LAST_REVISION)],
    terms: Annotated[Terms, Query()],
    call: Annotated[Call, needs(Scope.SUBMIT, body=True)],
) -> Response:
    """202: the revision is durable. 200: it already was. 409: it was accepted on other terms."""
    tenant, made = (
        tenant_for(call.caller, terms.tenant),
        _moment(terms.original_date) if terms.original_date else None,
    )
    submission = Submission(tenant, document, revision, terms.region, terms.profile, terms.policy, made)
    await call.admission.screen(submission)
    with closing(Spool(call.plane.site.spool, call.settings.limits)) as spool:
        metadata = await receive(request, spool, call.settings.limits)
        new, state, job = await call.admission.admit(submission, spool, metadata, call.caller.principal)
    return answer(status_of(state, job), 202 if new else 200, {"Location": f"/v1/jobs/{job.id}"})


def _moment(given: date) -> datetime:
    moment = given if isinstance(given, datetime) else datetime.combine(given, time())
    if not 1000 <= moment.year <= now().year + 1:
        raise Denied(
            422, "invalid-request", "original_date is not the date of a document.", field="original_date"
        )
    return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
