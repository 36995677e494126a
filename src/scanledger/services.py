"""Where a plane's services are, and how to sign in to them."""

import ipaddress
import re
from typing import Annotated, Literal
from urllib.parse import parse_qs, quote, unquote, urlsplit

from msgspec import Meta

from scanledger.schemas.base import Setting

_ADDRESS = re.compile(r"(\[[0-9A-Fa-f:.]+\]|[\w.-]+)(?::(\d{1,5}))?", re.ASCII)
_WORD = re.compile(r"[A-Za-z0-9]([\w-]{0,61}[A-Za-z0-9])?", re.ASCII)
_BUCKET_START = re.compile(r"[a-z0-9]+([.-][a-z0-9]+)*")
_SECRET = {"password", "access_key", "secret_key"}


def is_loopback(address: str) -> bool:
    """Of a host, with or without its port. Nothing is looked up, since a name's meaning can change."""
    match = _ADDRESS.fullmatch(address := address.strip())
    host = match[1].strip("[]") if match else address
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _is_address(address: str) -> bool:
    match = _ADDRESS.fullmatch(address)
    return match is not None and 0 < int(match[2] or 1) < 2**16


def check_url(key: str, url: str, tls: bool) -> None:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError(f"{key} must start with https:// or http:// and name a host")
    if parts.scheme == "http" and tls and not is_loopback(parts.hostname):
        raise ValueError(f"{key} is off loopback without TLS; use https://, or allow it with tls = false")


def check_pair(table: Setting, one: str, other: str) -> None:
    if (getattr(table, one) is None) != (getattr(table, other) is None):
        raise ValueError(f"set both {one} and {other}, or neither")


class Service(Setting, frozen=True):
    def __post_init__(self) -> None:
        for key in ("ca_file", "cert_file"):
            if getattr(self, key, None) and not getattr(self, "tls", True):
                raise ValueError(f"{key} is for TLS, but tls = false; remove one of them")

    def __repr__(self) -> str:
        shown = (f"{key}={getattr(self, key)!r}" for key in self.__struct_fields__ if key not in _SECRET)
        return f"{type(self).__name__}({', '.join(shown)})"


class Kafka(Service, frozen=True):
    servers: str
    username: str | None = None
    password: str | None = None
    mechanism: Literal["SCRAM-SHA-256", "SCRAM-SHA-512", "PLAIN"] = "SCRAM-SHA-256"
    tls: bool = True
    ca_file: str | None = None
    replication: Annotated[int, Meta(gt=0, lt=2**15)] = 3
    cert_file: str | None = None
    key_file: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_pair(self, "username", "password")
        check_pair(self, "cert_file", "key_file")
        if not all(_is_address(server.strip()) for server in self.servers.split(",")):
            raise ValueError('write servers as "host:port,host:port", with no scheme')


class Postgres(Service, frozen=True):
    url: str
    tls: bool = True
    ca_file: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.url.startswith(("postgresql://", "postgres://")):
            raise ValueError('write url as "postgresql://user:password@host:port/database"')
        if self.tls and not self.on_loopback and self._option("sslmode") in ("disable", "allow", "prefer"):
            raise ValueError(
                "the url's sslmode allows plain text off loopback; remove it, or set tls = false"
            )

    def __repr__(self) -> str:
        return "Postgres(...)"

    @property
    def on_loopback(self) -> bool:
        authority = re.split("[/?]", self.url.partition("://")[2])[0]
        named = self._option("hostaddr") or self._option("host") or unquote(authority.rpartition("@")[2])
        return all(host.startswith("/") or is_loopback(host) for host in named.split(","))

    def secured(self, system_authorities: str) -> "Postgres":
        """With TLS written into the URL: left alone, libpq checks nothing and falls back to plain text."""
        if not self.tls or (self.on_loopback and not self.ca_file):
            return self
        url, wanted = self.url, {"sslmode": "verify-full", "sslrootcert": self.ca_file}
        if self._option("sslmode") in ("", "verify-ca", "verify-full"):
            wanted["sslrootcert"] = self.ca_file or system_authorities
        for key, value in wanted.items():
            if value and not self._option(key):
                url += f"{'&' if '?' in url else '?'}{key}={quote(value)}"
        return Postgres(url, self.tls, self.ca_file)

    def _option(self, key: str) -> str:
        return parse_qs(self.url.partition("?")[2]).get(key, [""])[-1]


class S3(Service, frozen=True):
    endpoint: str
    access_key: str
    secret_key: str
    tls: bool = True
    ca_file: str | None = None
    region: str = "us-east-1"
    bucket_prefix: str = "scanledger"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not _is_address(self.endpoint):
            raise ValueError('write endpoint as "host" or "host:port", with no scheme or path')
        if not _WORD.fullmatch(self.region):
            raise ValueError('write region as the store names it, such as "eu-central-1"')
        if not _BUCKET_START.fullmatch(self.bucket_prefix):
            raise ValueError("write bucket_prefix in a-z and 0-9, with single - or . between")


class SchemaRegistry(Service, frozen=True):
    url: str
    username: str | None = None
    password: str | None = None
    ca_file: str | None = None
    tls: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_pair(self, "username", "password")
        if not self.url.startswith("mock://"):  # the Kafka client's own, which opens no connection
            check_url("url", self.url, self.tls)


class Oidc(Service, frozen=True):
    issuer: str
    audience: str
    tenant: str | None = None
    tenant_claim: str = "tenant"
    scopes_claim: str = "scope"
    scope_prefix: str = ""
    profiles_claim: str = "profiles"
    operators: tuple[str, ...] = ()
    ca_file: str | None = None
    tls: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_url("issuer", self.issuer, self.tls)
        if not self.audience:
            raise ValueError("audience is empty; give the name that the issuer has for this API")


class Outage(Exception):
    """A service cannot be used just now. What was asked of it may or may not have happened."""


class SetupError(Exception):
    """The settings, keys or services are not fit to run on. The message names the fix."""


class Unmanaged(Exception):
    """The service answered, and does not let the product manage its users."""
