"""Reading a submission's body as it streams in."""

import asyncio
import base64
import hashlib
import re
from collections.abc import AsyncIterator
from typing import Any

from fastapi import Request
from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from scanledger.producers.spool import Spool, check_size
from scanledger.schemas.denial import Denied, invalid
from scanledger.schemas.limits import Limits
from scanledger.schemas.metadata import MOST_BYTES, parse_metadata

_ALGORITHMS = {"sha-256": hashlib.sha256, "sha-512": hashlib.sha512}
_SILENCE = 60
_FORM_OVERHEAD = MOST_BYTES + 64 * 1024


class _Form:
    """The parts `file` and `metadata`. The file's name is never kept."""

    def __init__(self, boundary: bytes, spool: Spool) -> None:
        self._spool, self._header, self._seen = spool, b"", list[bytes]()
        self._disposition, self._ended = b"", False
        self.metadata = b""
        self.parser = MultipartParser(
            boundary,
            {
                "on_header_field": self._on_header,
                "on_header_value": self._on_header,
                "on_header_end": self._on_header_end,
                "on_headers_finished": self._on_part,
                "on_part_data": self._on_data,
                "on_end": self._on_end,
            },
        )

    def finish(self) -> dict[str, Any]:
        if not self._ended or b"file" not in self._seen:
            raise _bad_form()
        return parse_metadata(self.metadata) if b"metadata" in self._seen else {}

    def _on_header(self, data: bytes, start: int, end: int) -> None:
        self._header += data[start:end]

    def _on_header_end(self) -> None:
        field = b"content-disposition"
        if self._header.lower().startswith(field):
            self._disposition = self._header[len(field) :]
        self._header = b""

    def _on_part(self) -> None:
        name, self._disposition = parse_options_header(self._disposition)[1].get(b"name", b""), b""
        if name not in (b"file", b"metadata") or name in self._seen:
            raise _bad_form()
        self._seen.append(name)

    def _on_data(self, data: bytes, start: int, end: int) -> None:
        if self._seen[-1] == b"file":
            self._spool.write(data[start:end])
        elif len(self.metadata) <= MOST_BYTES:
            self.metadata += data[start:end]

    def _on_end(self) -> None:
        self._ended = True


async def receive(request: Request, spool: Spool, limits: Limits) -> dict[str, Any]:
    """Fills the spool, and gives the metadata."""
    media_type, options = parse_options_header(request.headers.get("content-type"))
    multipart = media_type == b"multipart/form-data"
    overhead = _FORM_OVERHEAD if multipart else 0
    check_size(int(request.headers.get("content-length", 0)) - overhead, limits)
    digests, received = _claimed_digests(request), 0
    try:
        form = _Form(options.get(b"boundary", b""), spool) if multipart else None
        async for chunk in _flowing(request):
            received += len(chunk)
            check_size(received - overhead, limits)
            (form.parser if form else spool).write(chunk)
            for digest in digests.values():
                digest.update(chunk)
    except FormParserError:
        raise _bad_form() from None
    if any(claimed != base64.b64encode(digest.digest()).decode() for claimed, digest in digests.items()):
        raise Denied(422, "digest-mismatch", "The body does not have its Content-Digest. Send it again.")
    return form.finish() if form else {}


async def receive_metadata(request: Request) -> dict[str, Any] | None:
    """A body that is metadata alone, or None if there is no body."""
    body = b""
    async for chunk in _flowing(request):
        body += chunk
        if len(body) > MOST_BYTES:
            break
    return parse_metadata(body) if body else None


async def _flowing(request: Request) -> AsyncIterator[bytes]:
    """A sender that falls silent must not keep its place for ever."""
    stream = request.stream()
    while True:
        try:
            async with asyncio.timeout(_SILENCE):
                chunk = await anext(stream, None)
        except TimeoutError:
            raise Denied(408, "truncated", f"Nothing was sent for {_SILENCE} seconds.") from None
        if chunk is None:
            return
        yield chunk


def _claimed_digests(request: Request) -> dict[str, Any]:
    header = ",".join(request.headers.getlist("content-digest"))
    members = re.findall(r"(sha-256|sha-512)=:([A-Za-z0-9+/=]+):", header)
    if header and not members:
        raise invalid("Content-Digest", "Write it as sha-256=:BASE64: (RFC 9530).")
    return {value: _ALGORITHMS[algorithm]() for algorithm, value in members[:2]}


def _bad_form() -> Denied:
    return Denied(
        422, "invalid-request", "Send a whole multipart body with one part `file` and at most one `metadata`."
    )
