"""Callers who bring a JWT from the OpenID Connect issuer that the settings name."""

import asyncio
import logging
import math
import re
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import httpx
import jwt
import msgspec

from scanledger.schemas.control import Granted
from scanledger.schemas.denial import Denied
from scanledger.schemas.identity import NAME_PATTERN
from scanledger.schemas.scopes import Scope
from scanledger.services import Oidc, Outage, check_url

log = logging.getLogger(__name__)

# None with a shared secret: whoever can check such a token can also make one.
_ALGORITHMS = (*(family + bits for family in ("RS", "PS", "ES") for bits in ("256", "384", "512")), "EdDSA")
_SUBJECT = re.compile(r"[!-~]{1,255}")
_LEEWAY = 30
_FRESH_FOR = 300
_TRUSTED_FOR = 3600
_BETWEEN_FETCHES = 1


class _Discovery(msgspec.Struct):
    issuer: str
    jwks_uri: str


class _KeySet(msgspec.Struct):
    keys: list[dict[str, Any]]


def _refused(why: str) -> Denied:
    return Denied(401, "unauthenticated", f"The JWT is not accepted: {why}.")


class Issuer:
    def __init__(self, settings: Oidc, clock: Callable[[], float] = time.monotonic) -> None:
        self._settings, self._clock = settings, clock
        self._context = ssl.create_default_context(cafile=settings.ca_file)
        self._keys: dict[str | None, dict[str, Any]] = {}
        self._fetched = self._tried = -math.inf
        self._fetching = asyncio.Lock()

    async def caller(self, token: str) -> Granted:
        settings = self._settings
        try:
            header = jwt.get_unverified_header(token)
            if (algorithm := header.get("alg")) not in _ALGORITHMS:
                raise _refused("it must be signed with a public-key algorithm")
            published = await self._key(header.get("kid"))
            claims = jwt.decode(
                token,
                jwt.PyJWK(published, published.get("alg", algorithm)),
                _ALGORITHMS,
                {"require": ["exp", "sub"], "enforce_minimum_key_length": True},
                audience=settings.audience,
                issuer=settings.issuer,
                leeway=_LEEWAY,
            )
        except jwt.PyJWTError as error:
            raise _refused(type(error).__name__) from None
        return _granted(settings, claims)

    async def _key(self, name: str | None) -> dict[str, Any]:
        asked = self._clock()
        due = asked - self._tried > _FRESH_FOR and not self._fetching.locked()
        if due or not self._trusts(name):
            await self._refresh(asked)
        if self._trusts(name):
            return self._keys[name]
        if self._fetched < self._tried:
            raise Outage("The OIDC issuer's keys cannot be fetched.")
        raise _refused("the issuer does not publish its key")

    def _trusts(self, name: str | None) -> bool:
        return name in self._keys and self._clock() - self._fetched < _TRUSTED_FOR

    async def _refresh(self, asked: float) -> None:
        """Callers share a fetch and wait their turn, so made-up key ids cannot flood the issuer."""
        async with self._fetching:
            if self._tried > asked:
                return
            await asyncio.sleep(max(0, self._tried + _BETWEEN_FETCHES - self._clock()))
            try:
                self._keys = await self._fetch()
                self._fetched = self._tried = self._clock()
            except (httpx.HTTPError, httpx.InvalidURL, msgspec.DecodeError, ValueError) as error:
                log.warning("The OIDC issuer's keys cannot be fetched: %s", error)
                self._tried = self._clock()

    async def _fetch(self) -> dict[str | None, dict[str, Any]]:
        issuer = self._settings.issuer
        proxied = issuer.startswith("https:")  # a proxy could swap keys that come in the clear
        async with httpx.AsyncClient(verify=self._context, timeout=5, trust_env=proxied) as http:
            page = await http.get(f"{issuer.rstrip('/')}/.well-known/openid-configuration")
            found = msgspec.json.decode(page.raise_for_status().content, type=_Discovery)
            if found.issuer != issuer:
                raise ValueError(f"it calls itself {found.issuer!r}; oidc.issuer must be exactly that")
            check_url("its jwks_uri", found.jwks_uri, self._settings.tls)
            page = await http.get(found.jwks_uri)
        published = msgspec.json.decode(page.raise_for_status().content, type=_KeySet).keys
        signing = [key for key in published if key.get("use", "sig") == "sig"]
        keys: dict[str | None, dict[str, Any]] = {str(key.get("kid")): key for key in signing}
        return keys | {None: signing[0]} if len(signing) == 1 else keys


def _granted(settings: Oidc, claims: dict[str, Any]) -> Granted:
    subject = claims["sub"]
    if not _SUBJECT.fullmatch(subject):
        raise _refused("its subject must be 1 to 255 visible ASCII characters")
    tenant = None if subject in settings.operators else _tenant(settings, claims)
    offered = _words(claims, settings.scopes_claim) or ()
    scopes = tuple(sorted(scope for scope in Scope if settings.scope_prefix + scope in offered))
    named = _words(claims, settings.profiles_claim)
    profiles = tuple(name for name in named or () if re.fullmatch(NAME_PATTERN, name))
    if named is not None and not profiles:  # in a grant, that would mean all
        raise _refused(f"its claim `{settings.profiles_claim}` allows no profile")
    # No issued name has a slash, so a subject cannot pass for one.
    return Granted(f"oidc/{subject}", tenant, scopes, "", profiles)


def _tenant(settings: Oidc, claims: dict[str, Any]) -> str:
    named = (settings.tenant,) if settings.tenant else _words(claims, settings.tenant_claim)
    if not named or len(named) > 1 or not named[0]:
        raise _refused(f"its claim `{settings.tenant_claim}` must name one tenant")
    return named[0]


def _words(claims: dict[str, Any], name: str) -> tuple[str, ...] | None:
    """A list of strings, or one string with spaces. `a.b` is the claim `b` within `a`."""
    value: Any = claims
    for step in [name] if name in claims else name.split("."):
        if not isinstance(value, dict) or step not in value:
            return None
        value = value[step]
    with suppress(msgspec.ValidationError):
        return msgspec.convert(value.split() if isinstance(value, str) else value, tuple[str, ...])
    raise _refused(f"its claim `{name}` must be text or a list of text")
