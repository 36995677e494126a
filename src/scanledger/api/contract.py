"""The public contract. Like the OpenAPI document, it needs no token."""

from fastapi import APIRouter, Response

from scanledger.api.common import answer, answers
from scanledger.schemas.asyncapi import Index, contract_files, index
from scanledger.schemas.denial import not_found

router = APIRouter(tags=["contract"])


@router.get("/v1/contract", responses=answers(Index))
async def contract() -> Response:
    """Every version of every Avro schema, with its fingerprint."""
    return answer(index())


@router.get("/v1/contract/{file}", responses=answers(dict))
async def contract_file(file: str) -> Response:
    """`asyncapi.json`, or a schema such as `Submission.v1.avsc`."""
    if file not in contract_files():
        raise not_found("file in the contract")
    return Response(contract_files()[file], media_type="application/json")
