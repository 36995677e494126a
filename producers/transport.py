"""HTTP as the clients use it: where secrets may go, and when a request is sent again."""

import logging
import random
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import httpx
import msgspec

from scanledger.schemas.denial import Denied
from scanledger.schemas.views import Problem
from scanledger.services import Outage, SetupError, is_loopback

log = logging.getLogger(__name__)

LONGEST_POLL = 30
OnBusy = Callable[[Problem, float], None]
_BUSY = 429
_PASSING = (502, 503, 504)
_LONGEST_PAUSE = 5
_LONGEST_WAIT = 300


def log_busy(problem: Problem, seconds: float) -> None:
    log.warning("Waiting %.0f s: %s", seconds, problem.detail)


def open_http(url: str, ca_file: str | None, *, allow_http: bool) -> httpx.Client:
    address = _parsed(url)
    plain = address.scheme == "http"
    if plain and not allow_http and not is_loopback(address.host):
        raise SetupError(
            f"Plain HTTP would show the token to anyone on the way to {address.host}. Use https, or on a "
            "network that you trust, allow it with SCANLEDGER_ALLOW_HTTP=1 (in Python, allow_http=True)."
        )
    return httpx.Client(
        base_url=address,
        timeout=httpx.Timeout(4 * LONGEST_POLL, connect=5),
        # Plain HTTP does without the CA bundle, which is slow to load.
        verify=not plain and (ssl.create_default_context(cafile=ca_file) if ca_file else True),
        trust_env=not plain,  # a proxy must not see a token in the clear
    )


class Retries(NamedTuple):
    """Only an outage uses up `patience`. A plane that answers 429 is well, and has said when to come back."""

    patience: float
    on_busy: OnBusy = log_busy

    def persist(self, url: httpx.URL, send: Callable[[], httpx.Response]) -> httpx.Response:
        since, pause = None, 0.1
        while True:
            try:
                response = send()
            except httpx.TransportError as error:
                _refuse_untrusted(url, error)
                problem, wait = (
                    Problem("", 503, f"{url} does not answer ({type(error).__name__}).", ""),
                    pause,
                )
            else:
                if response.is_success:
                    return response
                problem, wait = _problem_of(response), _retry_after(response) or pause
            if problem.status == _BUSY:
                since = None
                self.on_busy(problem, wait)
            elif problem.status not in _PASSING:
                raise Denied.of(problem)
            elif time.monotonic() + wait > (since := since or time.monotonic()) + self.patience:
                raise Outage(problem.detail)
            time.sleep(wait * random.uniform(1, 1.3))
            pause = min(2 * pause, _LONGEST_PAUSE)


def _parsed(url: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        address = httpx.URL(url)
        if address.scheme in ("http", "https") and address.host and not address.userinfo:
            return address
    raise SetupError("Write the URL as https://HOST[:PORT], with no user or password in it.")


def _refuse_untrusted(url: httpx.URL, error: httpx.TransportError) -> None:
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        raise SetupError(
            f"The certificate of {url} is not trusted for that name. If a private authority signed it, "
            "name that in SCANLEDGER_CA_FILE (in Python, ca_file)."
        ) from None


def _retry_after(response: httpx.Response) -> float:
    given = response.headers.get("Retry-After", "")
    return min(int(given), _LONGEST_WAIT) if given.isdecimal() else 0  # a proxy may send a date


def _problem_of(response: httpx.Response) -> Problem:
    try:
        return msgspec.json.decode(response.content, type=Problem)
    except msgspec.DecodeError:  # from a proxy, or the S3 store
        detail = f"{response.url.host} answered {response.status_code} {response.reason_phrase}."
        return Problem(response.reason_phrase, response.status_code, detail, "http")
