"""The HTTP client that upstream and downstream services import. It needs none of the OCR stack."""

import base64
import hashlib
import io
import json
import os
import re
import tempfile
import time
from collections.abc import Callable, Generator, Mapping
from datetime import UTC, date, datetime
from pathlib import Path
from typing import IO, Any, Self, TypedDict, TypeVar, Unpack
from urllib.parse import quote

import httpx
import msgspec

from scanledger.client_settings import ClientSettings
from scanledger.producers.transport import LONGEST_POLL, OnBusy, Retries, log_busy, open_http
from scanledger.schemas.feed import Feed
from scanledger.schemas.messages import Promotion
from scanledger.schemas.metadata import canonical
from scanledger.schemas.views import DocumentView, History, Ledger, Status
from scanledger.services import SetupError

T = TypeVar("T")
Source = bytes | str | Path
"""A document's bytes, or the path of its file."""


class Options(TypedDict, total=False):
    patience: float
    on_busy: OnBusy
    allow_http: bool


class Terms(TypedDict, total=False):
    """What is left out takes the plane's default."""

    metadata: dict[str, Any] | None
    profile: str | None
    policy: str | None
    region: str | None
    original_date: date | None
    bulk: bool


class Client:
    """Safe to share between threads. A refusal raises `Denied`; an outage past `patience` raises `Outage`.

    A busy plane is waited for without limit. `on_busy` hears of each wait, and may raise to end it.
    """

    def __init__(
        self,
        url: str,
        token: str,
        *,
        tenant: str | None = None,
        ca_file: str | None = None,
        patience: float = 60,
        on_busy: OnBusy = log_busy,
        allow_http: bool = False,
    ) -> None:
        """Only an operator's token, which is for the whole plane, needs `tenant`."""
        if not re.fullmatch(r"[!-~]*", token):
            raise SetupError("The token has characters that no token has. Copy it again.")
        self.tenant, self._retries = tenant, Retries(patience, on_busy)
        self._http = open_http(url, ca_file, allow_http=allow_http)
        if token:
            self._http.headers["Authorization"] = f"Bearer {token}"

    @classmethod
    def from_settings(cls, settings: ClientSettings | str | Path, **options: Unpack[Options]) -> Self:
        """From what `scanledger principal issue --json` printed, or the file that it was saved to."""
        given = read_settings(settings)
        return cls(given.url, given.token, tenant=given.tenant, ca_file=given.ca_file, **options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def submit(self, source: Source, document: str, revision: int = 1, **terms: Unpack[Terms]) -> Status:
        """Returns once the document is durable. Repeating it is a look-up."""
        path, query, metadata = _revision(document, revision), self._query(terms), terms.get("metadata")

        def send() -> httpx.Response:
            with opened(source) as file:
                if metadata:
                    parts = {"metadata": (None, canonical(metadata)), "file": ("file", file)}
                    return self._http.put(path, params=query, files=parts)
                digest = {"Content-Digest": content_digest(hashlib.file_digest(file, "sha256").digest())}
                file.seek(0)
                return self._http.put(path, params=query, content=file, headers=digest)

        return self._decoded(self._persist(send), Status)

    def check(self, sha256: str, document: str, revision: int = 1, **terms: Unpack[Terms]) -> Status | None:
        """What `submit` would answer for a file with this digest, or None if it would be new."""
        query, metadata = self._query(terms) | {"source_sha256": sha256}, terms.get("metadata") or None
        answer: Any = Status | None
        found: Status | None = self.call(
            "POST", f"{_revision(document, revision)}/check", answer, query, metadata
        )
        return found

    def reprocess(
        self,
        job: str,
        revision: int | None = None,
        *,
        metadata: dict[str, Any] | None = None,
        profile: str | None = None,
        policy: str | None = None,
        bulk: bool = False,
    ) -> Status:
        """A new revision from the job's stored source. By default it is the document's next."""
        if revision is None:  # fixed here, or a request that is sent again would make a second revision
            of = self.status(job)
            path = f"/v1/documents/{quote(of.document, safe='')}"
            revisions = self.call("GET", path, DocumentView, {"tenant": of.tenant}).revisions
            revision = max(status.revision for status in revisions) + 1
        query = {"revision": revision, "profile": profile, "policy": policy, "bulk": bulk or None}
        return self.call("POST", f"/v1/jobs/{job}/reprocess", Status, query, metadata)

    def subscribe(
        self, bookmark: str | Path, *, idle: float = float("inf")
    ) -> Generator[Promotion, None, None]:
        """The tenant's promotions and erasures, from where the file `bookmark` says, or from the first.

        Asking for the next one marks the last as finished. It ends after `idle` seconds with nothing new.
        """
        file, deadline = Path(bookmark), time.monotonic() + idle
        after = saved = file.read_text().strip() if file.exists() else ""
        while True:
            query = {"tenant": self.tenant, "after": after or None, "wait": _poll_until(deadline)}
            feed = self.call("GET", "/v1/promotions", Feed, query)
            try:
                for entry in feed.entries:
                    yield entry.promotion
                    after, deadline = entry.cursor, time.monotonic() + idle
                after = feed.next
            finally:
                if after != saved:
                    draft = file.with_name(f"{file.name}.new")
                    draft.write_text(saved := after)
                    draft.replace(file)
            if not feed.more and time.monotonic() >= deadline:
                return

    def preview(self, source: Source, page: int = 1, profile: str | None = None) -> bytes:
        """One page of a file as a PNG. Nothing is stored."""
        query = _given({"page": page, "profile": profile, "tenant": self.tenant})

        def send() -> httpx.Response:
            with opened(source) as file:
                return self._http.post("/v1/preview", params=query, content=file)

        return self._persist(send).content

    def status(self, job: str) -> Status:
        return self.call("GET", f"/v1/jobs/{job}", Status)

    def wait(self, job: str, timeout: float = float("inf")) -> Status:
        """Until the job is archived, rejected, in review or erased, or its erasure is blocked."""
        deadline = time.monotonic() + timeout
        while True:
            status = self.call("GET", f"/v1/jobs/{job}", Status, {"wait": _poll_until(deadline)})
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
        self.copy(f"/v1/jobs/{job}/artifacts/{artifact}", out, query)

    def copy(self, path: str, out: IO[bytes], query: Mapping[str, object] = {}) -> None:
        """Writes any route's answer to a seekable file."""
        start = out.tell()

        def send() -> httpx.Response:
            out.seek(start)
            out.truncate()
            with self._http.stream("GET", path, params=_given(query)) as response:
                if response.is_success:
                    _copy_checked(response, out)
                else:
                    response.read()
                return response

        self._persist(send)

    def download(self, job: str, path: str | Path, artifact: str = "pdf", **query: object) -> None:
        """The file appears whole or not at all."""
        descriptor, draft = tempfile.mkstemp(dir=Path(path).parent, prefix=".", suffix=".part")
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
        return self._decoded(response, answer)

    def _persist(self, send: Callable[[], httpx.Response]) -> httpx.Response:
        return self._retries.persist(self._http.base_url, send)

    def _decoded(self, response: httpx.Response, answer: type[T]) -> T:
        try:
            return msgspec.json.decode(response.content or b"null", type=answer)
        except msgspec.DecodeError:
            raise SetupError(f"{self._http.base_url} does not answer as Scanledger's API does.") from None

    def _query(self, terms: Terms) -> dict[str, Any]:
        if unknown := terms.keys() - Terms.__annotations__:
            raise TypeError(f"{min(unknown)!r} is not a term of a submission.")
        made = terms.get("original_date")
        changed = {"original_date": made and moment(made).isoformat(), "bulk": terms.get("bulk") or None}
        return _given({**terms, **changed, "metadata": None, "tenant": self.tenant})


def read_settings(settings: ClientSettings | str | Path) -> ClientSettings:
    if isinstance(settings, ClientSettings):
        return settings
    try:
        return msgspec.convert(json.loads(Path(settings).read_bytes()), ClientSettings)
    except (ValueError, msgspec.ValidationError) as error:
        raise SetupError(f"{settings} is not what `principal issue --json` prints: {error}.") from None


def opened(source: Source) -> io.BytesIO | io.BufferedReader:
    return io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb")


def moment(given: date) -> datetime:
    """A day begins at midnight, and a time with no zone is in UTC, wherever the client runs."""
    exact = given if isinstance(given, datetime) else datetime.combine(given, datetime.min.time())
    return exact if exact.tzinfo else exact.replace(tzinfo=UTC)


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


def _revision(document: str, revision: int) -> str:
    return f"/v1/documents/{quote(document, safe='')}/revisions/{revision}"


def _poll_until(deadline: float) -> float:
    return round(max(0.0, min(deadline - time.monotonic(), LONGEST_POLL)), 3)
