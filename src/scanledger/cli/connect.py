"""How commands reach the API."""

import os
import re
from pathlib import Path

from scanledger import stack
from scanledger.home import Home
from scanledger.producers.client import Client
from scanledger.schemas.identity import DOCUMENT_PATTERN, NAME_PATTERN, SHA256_PATTERN
from scanledger.services import SetupError

_FORMS = {
    SHA256_PATTERN: "64 hex digits, as `ingest --json` and `jobs` print it",
    NAME_PATTERN: "1 to 40 of a-z, 0-9 and -",
    DOCUMENT_PATTERN: "1 to 128 letters, digits and . _ : -, starting with a letter or digit",
}


def require_running(home: Home) -> None:
    if home.settings.local and not stack.pids(home.path):
        raise SetupError(f"The local stack in {home.path} is down. Start it with `scanledger up --detach`.")


def connect(home: Home, tenant: str | None = None, region: str | None = None, patience: float = 30) -> Client:
    """As the principal of SCANLEDGER_TOKEN, or else as this home's operator."""
    if peer := home.settings.regions.get(region or ""):
        token_file = home.path / Path(peer.token_file).expanduser()
        return Client(peer.url, token_file.read_text().strip(), tenant=tenant, patience=patience)
    require_running(home)
    if token := os.environ.get("SCANLEDGER_TOKEN"):
        return Client(home.api_url, token.strip(), tenant=tenant, patience=patience)
    if not home.token_file.exists():
        raise SetupError("There is no token. Set SCANLEDGER_TOKEN, or run `scanledger setup` in this home.")
    token = home.token_file.read_text().strip()
    return Client(home.api_url, token, tenant=tenant or home.settings.default_tenant, patience=patience)


def checked(what: str, value: str, pattern: str) -> str:
    if not re.fullmatch(pattern, value):
        raise SetupError(f"{value!r} is not a {what}: that is {_FORMS[pattern]}.")
    return value


def job_id(value: str) -> str:
    return checked("job id", value.lower(), SHA256_PATTERN)
