"""The HTTP client that upstream and downstream services import. It needs none of the OCR stack."""

import base64
import hashlib
import io
import os
import random
import tempfile
import time
from collections.abc import Callable, Mapping
from datetime import datetime
from pathlib import Path
from typing import IO, Any, Self, TypeVar
from urllib.parse import quote

import httpx
import msgspec

from scanledger.schemas.denial import Denied
from scanledger.schemas.metadata import canonical
from scanledger.schemas.views import History, Ledger, Problem, Status
from scanledger.services import Outage

T = TypeVar("T")

_LONGEST_POLL = 30
_PASSING = (429, 502, 503, 504)


class Client:
    """Safe to share between threads. A refusal raises `Denied`; an outage past `patience` raises `Outage`."""

    def __init__(self, url: str, token: str, *, patience: float = 60, tenant: str | None = None) -> None:
        """Only an operator's token, which is for the whole plane, needs `tenant`."""
        self.tenant, self._patience = tenant, patience
        plain = httpx.URL(url).scheme == "http"
        self._http = httpx.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {token}"},
            timeout=httpx.Timeout(4 * _LONGEST_POLL, connect=5),
            verify=not plain,  # loading the CA bundle is slow
            trust_env=not plain,  # a proxy must not see a token in the clear
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def submit(
        self,
        source: bytes | str | Path,
        document: str,
        revision: int = 1,
        *,
        metadata: dict[str, Any] | None = None,
        profile: str | None = None,
        policy: str | None = None,
        region: str | None = None,
        original_date: datetime | None = None,
    ) -> Status:
        """Returns once the bytes, or the file at that path, are durable. Repeating it is a look-up."""
        path = f"/v1/documents/{quote(document, safe='')}/revisions/{revision}"
        query = {"profile": profile, "policy": policy, "region": region, "tenant": self.tenant}
        query["original_date"] = original_date.isoformat() if original_date else None

        def send() -> httpx.Response:
            with io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as file:
                if metadata:
                    parts = {"metadata": (None, canonical(metadata)), "file": ("file", file)}
                    return self._http.put(path, params=_given(query), files=parts)
                digest = {"Content-Digest": content_digest(hashlib.file_digest(file, "sha256").digest())}
                file.seek(0)
                return self._http.put(path, params=_given(query), content=file, headers=digest)

        return msgspec.json.decode(self._persist(send).content, type=Status)

    def status(self, job: str) -> Status:
        return self.call("GET", f"/v1/jobs/{job}", Status)

    def wait(self, job: str, timeout: float = float("inf")) -> Status:
        """Until the job is archived, rejected, in review or erased, or its erasure is blocked."""
        deadline = time.monotonic() + timeout
        while True:
            left = max(0.0, min(deadline - time.monotonic(), _LONGEST_POLL))
            status = self.call("GET", f"/v1/jobs/{job}", Status, {"wait": round(left, 3)})
            if status.settled:
                return status
            if time.monotonic() >= deadline:
                raise TimeoutError(f"Job {job} is still {status.state}.")

    def history(self, job: str) -> History:
        return self.call("GET", f"/v1/jobs/{job}/history", History)

    def ledger(self, job: str) -> Ledger:
        return self.call("GET", f"/v1/jobs/{job}/ledger", Ledger)

    def fetch(self, job: str, out: IO[bytes], artifact: str = "pdf", **query: object) -> None:
        """Writes an artifact to a seekable file, and checks it against its digest."""
        start = out.tell()

        def send() -> httpx.Response:
            out.seek(start)
            out.truncate()
            with self._http.stream(
                "GET", f"/v1/jobs/{job}/artifacts/{artifact}", params=_given(query)
            ) as response:
                if response.is_success:
                    _copy_checked(response, out)
                else:
                    response.read()
                return response

        self._persist(send)

    def download(self, job: str, path: Path, artifact: str = "pdf", **query: object) -> None:
        """The file appears whole or not at all."""
        descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".", suffix=".part")
        try:
            with os.fdopen(descriptor, "wb") as file:
                self.fetch(job, file, artifact, **query)
            Path(draft).replace(path)
        finally:
            Path(draft).unlink(missing_ok=True)

    def call(
        self, method: str, path: str, answer: type[T], query: Mapping[str, object] = {}, body: object = None
    ) -> T:
        """Any other route."""
        content = None if body is None else msgspec.json.encode(body)
        headers = {"Content-Type": "application/json"} if content else {}
        response = self._persist(
            lambda: self._http.request(method, path, params=_given(query), content=content, headers=headers)
        )
        return msgspec.json.decode(response.content or b"null", type=answer)

    def _persist(self, send: Callable[[], httpx.Response]) -> httpx.Response:
        deadline, pause = time.monotonic() + self._patience, 0.1
        while True:
            try:
                response = send()
            except httpx.TransportError as error:
                cause, wait = f"{self._http.base_url} does not answer ({type(error).__name__}).", pause
            else:
                if response.is_success:
                    return response
                problem = _problem_of(response)
                if problem.status not in _PASSING:
                    raise Denied.of(problem)
                cause, wait = problem.detail, float(response.headers.get("Retry-After", pause))
            if time.monotonic() + wait > deadline:
                raise Outage(cause)
            time.sleep(wait * random.uniform(1, 1.3))
            pause = min(2 * pause, 5)


def content_digest(sha256: bytes) -> str:
    """RFC 9530."""
    return f"sha-256=:{base64.b64encode(sha256).decode()}:"


def _copy_checked(response: httpx.Response, out: IO[bytes]) -> None:
    digest = hashlib.sha256()
    for chunk in response.iter_bytes():
        digest.update(chunk)
        out.write(chunk)
    if response.headers.get("Content-Digest") not in (None, content_digest(digest.digest())):
        raise httpx.ReadError("The bytes do not have their digest.")


def _given(query: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in query.items() if value is not None}


def _problem_of(response: httpx.Response) -> Problem:
    try:
        return msgspec.json.decode(response.content, type=Problem)
    except msgspec.DecodeError:  # from a proxy
        return Problem(
            response.reason_phrase,
            response.status_code,
            f"The server answered {response.status_code}.",
            "http",
        )
