"""Logged retrieval of artifacts."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from scanledger.api.common import Call, JobPath, Strict, needs
from scanledger.ledger.keys import Lost
from scanledger.ledger.retrieval import retrieve
from scanledger.ledger.sight import find_job
from scanledger.processors.derivatives import make_preview
from scanledger.processors.sandbox import StepFailed
from scanledger.producers.client import content_digest
from scanledger.schemas.artifacts import PLAIN_DIGEST, PREVIEWS, Kind, drawn_from
from scanledger.schemas.denial import Denied
from scanledger.schemas.fold.custody import readers
from scanledger.schemas.fold.state import Job
from scanledger.schemas.reasons import Refusal

router = APIRouter(tags=["retrieve"])

Readable = Literal[
    "pdf", "source", "text", "evidence", "ocr", "metadata", "thumbnail", "page-image", "source-image"
]
_MEDIA_TYPES = {
    Kind.PDF: "application/pdf",
    Kind.TEXT: "text/plain; charset=utf-8",
    Kind.EVIDENCE: "application/json",
    Kind.METADATA: "application/json",
    Kind.OCR: "application/jsonl",
    **dict.fromkeys(PREVIEWS, "image/png"),
}
# Whatever was uploaded must never run in this origin, nor stay in a cache that no ledger knows.
_INERT = {
    "Content-Disposition": "attachment",
    "Content-Security-Policy": "sandbox; default-src 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Wanted(Strict):
    page: Annotated[int, Field(ge=1, le=1_000_000, description="For a thumbnail or page image.")] = 1
    evaluation: Annotated[bool, Field(description="The read is to compare OCR profiles.")] = False


@router.get(
    "/v1/jobs/{job}/artifacts/{kind}", response_class=Response, responses={200: {"content": {"*/*": {}}}}
)
async def artifact(
    job: JobPath, kind: Readable, wanted: Annotated[Wanted, Query()], call: Annotated[Call, needs()]
) -> Response:
    """The fold judges the token's scopes, so a refused read is on the log too."""
    _, found = await find_job(call.plane, call.caller, job)
    which, number = Kind(kind), 0
    if which in PREVIEWS:
        number = wanted.page
        await _ensure_preview(call, found, which, number)
    stored, chunks = await retrieve(
        call.plane, call.caller, found, which, number, evaluation=wanted.evaluation
    )
    headers = _INERT | {"Content-Length": str(stored.size)}
    if which in PLAIN_DIGEST:
        headers["Content-Digest"] = content_digest(bytes.fromhex(stored.sha256))
    return StreamingResponse(
        chunks, headers=headers, media_type=_MEDIA_TYPES.get(which, found.admission.media_type)
    )


async def _ensure_preview(call: Call, job: Job, kind: Kind, page: int) -> None:
    possible = job.artifact(drawn_from(kind)) and job.validated and page <= job.validated.pages
    if possible and not job.artifact(kind, page) and not readers(job, kind).isdisjoint(call.caller.scopes):
        try:
            await make_preview(call.workshop, job, kind, page, call.caller.principal)
        except (Refusal, StepFailed, Lost) as error:
            raise Denied(422, "no-preview", f"The page cannot be drawn: {error}.") from None
