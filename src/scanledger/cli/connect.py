"""How commands reach the API."""

import os
import re
import time
from pathlib import Path
from typing import Any

from scanledger import files, stack
from scanledger.cli.output import plain, remark
from scanledger.home import Home
from scanledger.producers.client import Client
from scanledger.producers.transport import OnBusy
from scanledger.schemas.denial import Denied
from scanledger.schemas.identity import DOCUMENT_PATTERN, NAME_PATTERN, SHA256_PATTERN
from scanledger.schemas.views import Problem, Status
from scanledger.services import SetupError

_FORMS = {
    SHA256_PATTERN: "64 hex digits, as `ingest --json` and `jobs` print it",
    NAME_PATTERN: "1 to 40 of a-z, 0-9 and -",
    DOCUMENT_PATTERN: "1 to 128 letters, digits and . _ : -, starting with a letter or digit",
}
_QUIET_SECONDS = 30
_SHOWN = 140


class _Waiting:
    """Says that the plane is busy, but not once for every file."""

    def __init__(self) -> None:
        self._quiet_until = 0.0

    def __call__(self, problem: Problem, seconds: float) -> None:
        if time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + _QUIET_SECONDS
            remark(f"Waiting {seconds:.0f} s, then going on. {plain(problem.detail)}")


def remote_url() -> str | None:
    """`--url` sets the variable too."""
    return os.environ.get("SCANLEDGER_URL") or None


def refuse_remote() -> None:
    if remote_url():
        raise SetupError("This command works on a home's own services. Leave out --url and SCANLEDGER_URL.")


def require_running(home: Home) -> None:
    refuse_remote()
    if home.settings.local and not stack.pids(home.path):
        raise SetupError(f"The local stack in {home.path} is down. Start it with `scanledger up --detach`.")


def connect(
    home: Home,
    tenant: str | None = None,
    region: str | None = None,
    patience: float = 30,
    on_busy: OnBusy | None = None,
) -> Client:
    """As the principal of SCANLEDGER_TOKEN, or else as this home's operator."""
    given = os.environ.get("SCANLEDGER_TOKEN", "").strip()
    token = given and _token(given, "SCANLEDGER_TOKEN")
    options: dict[str, Any] = {"patience": patience, "on_busy": on_busy or _Waiting()}
    if url := remote_url():
        if not token:  # this home's own token is never sent to another system
            raise SetupError("A remote system needs a token. Set SCANLEDGER_TOKEN.")
        return connect_to(url, token, tenant=tenant, **options)
    if peer := home.settings.regions.get(region or ""):
        token = read_token(home.file(peer.token_file))
        return Client(
            peer.url, token, tenant=tenant, ca_file=peer.ca_file, allow_http=not peer.tls, **options
        )
    require_running(home)
    if not token:
        token, tenant = _operator_token(home), tenant or home.settings.default_tenant
    plain_http = not home.settings.api.tls
    return Client(
        home.api_url, token, tenant=tenant, ca_file=home.api_ca_file, allow_http=plain_http, **options
    )


def connect_to(url: str, token: str = "", **options: Any) -> Client:
    allow_http = os.environ.get("SCANLEDGER_ALLOW_HTTP") == "1"
    return Client(url, token, ca_file=os.environ.get("SCANLEDGER_CA_FILE"), allow_http=allow_http, **options)


def awaited(client: Client, jobs: list[Status]) -> list[Status]:
    """The request has taken effect, so a token that may not wait must not make it look refused."""
    try:
        return [client.wait(job.job) for job in jobs]
    except Denied as denied:
        if denied.problem.reason != "forbidden":
            raise
        remark("The request was accepted. Waiting for its result needs a token with the scope observe.")
        return jobs


def _operator_token(home: Home) -> str:
    if not home.token_file.exists():
        raise SetupError("There is no token. Set SCANLEDGER_TOKEN, or run `scanledger setup` in this home.")
    return read_token(home.token_file)


def read_token(path: Path) -> str:
    return _token(files.read_text(path).strip(), plain(path))


def _token(text: str, place: str) -> str:
    if not re.fullmatch(r"[\w.~+/-]+=*", text, re.ASCII):  # RFC 6750
        raise SetupError(f"{place} must hold one token and nothing else, not even quotes.")
    return text


def checked(what: str, value: str, pattern: str) -> str:
    if not re.fullmatch(pattern, value):
        raise SetupError(f"{value[:_SHOWN]!r} is not a {what}: that is {_FORMS[pattern]}.")
    return value


def job_id(value: str) -> str:
    return checked("job id", value.lower(), SHA256_PATTERN)
