"""Names, and the digests that are made from them."""

import hashlib
from typing import Annotated

import msgspec
from msgspec import Meta

from scanledger.schemas.base import Value

NAME_PATTERN = r"[a-z0-9-]{1,40}"
DOCUMENT_PATTERN = r"[A-Za-z0-9][A-Za-z0-9._:-]{0,127}"
SHA256_PATTERN = r"[0-9a-f]{64}"
PRINCIPAL_PATTERN = r"[A-Za-z0-9][A-Za-z0-9._:@-]{0,127}"
LAST_REVISION = 2**31 - 1

Name = Annotated[str, Meta(pattern=rf"^{NAME_PATTERN}$(?!\n)")]
DocumentId = Annotated[str, Meta(pattern=rf"^{DOCUMENT_PATTERN}$(?!\n)")]
Sha256 = Annotated[str, Meta(pattern=rf"^{SHA256_PATTERN}$(?!\n)")]
Revision = Annotated[int, Meta(ge=1, le=LAST_REVISION)]


class Identity(Value, frozen=True):
    """What makes two submissions the same job. The order of the fields is part of the contract."""

    tenant_id: str
    document_id: str
    revision: int
    region: str
    ocr_profile: str
    retention_policy: str
    source_sha256: str

    @property
    def job(self) -> str:
        """The job id, which is also the idempotency key."""
        return hashlib.sha256(msgspec.json.encode(self)).hexdigest()


def document_hash(tenant: str, document: str) -> str:
    """Stands for a document in object keys and read models. Neither name can hold a slash."""
    return hashlib.sha256(f"{tenant}/{document}".encode()).hexdigest()


def partition_of(document: str, partitions: int) -> int:
    """The partition of `events` that orders everything about the document with this hash."""
    return int(document[:8], 16) % partitions


def revision_prefix(tenant: str, document: str, revision: int) -> str:
    return f"{document_hash(tenant, document)}/{revision}/"
