"""`scanledger.toml`, and the home that it lies in."""

import os
import tomllib
from contextlib import suppress
from enum import Enum
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import msgspec
import platformdirs
from msgspec import Meta

from scanledger.schemas.base import Setting
from scanledger.schemas.identity import NAME_PATTERN, Name
from scanledger.schemas.limits import Limits, Positive
from scanledger.schemas.policy import Days, Policy, Schedule
from scanledger.schemas.profile import Profile
from scanledger.services import (
    S3,
    Kafka,
    Oidc,
    Postgres,
    SchemaRegistry,
    Service,
    SetupError,
    check_pair,
    check_url,
    is_loopback,
)

FILE = "scanledger.toml"
DRILL = "drill"
"""The drill's own profile and policy, since the default ones may ask for fields or a minimum retention."""
_A_DAY = Schedule(maximum_days=1)
Seconds = Annotated[float, Meta(gt=0, le=10**9)]
_CORES = len(os.sched_getaffinity(0))
CONNECTIONS = ("kafka", "postgres", "s3", "schema_registry", "oidc", "api")
TLS_FILES = ("ca_file", "cert_file", "key_file")
_LONGEST_BUCKET = 63
_PREFIX = "SCANLEDGER__"
_WORDS = {
    " | null": "",
    "Object missing required field": "add the key",
    "Expected": "expected",
    "`int`": "a whole number",
    "`float`": "a number",
    "`str`": "text in quotes",
    "`bool`": "true or false",
    "`array`": "a [list]",
    "`object`": "a table",
}


class Api(Service, frozen=True):
    host: str = "127.0.0.1"
    port: Annotated[int, Meta(gt=0, lt=65536)] | None = None
    url: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    ca_file: str | None = None
    tls: bool = True

    def __post_init__(self) -> None:
        check_pair(self, "cert_file", "key_file")
        if self.url:
            check_url("url", self.url, self.tls)
        if self.tls and not self.cert_file and not is_loopback(self.host):
            raise ValueError(
                "host is off loopback without TLS; set cert_file and key_file, or allow it with tls = false"
            )


class Work(Setting, frozen=True):
    cores: Positive = _CORES
    slots: Positive = 2 * _CORES
    lease_seconds: Seconds = 15
    task_seconds: Positive = 300
    memory_megabytes: Positive = 4096
    attempts: Positive = 5
    crashes: Positive = 3
    lost_leases: Positive = 20
    backoff_seconds: Seconds = 1
    review_hours: Annotated[float, Meta(gt=0, le=87_600)] = 72


class Intake(Setting, frozen=True):
    tenant_queue_seconds: Seconds = 600
    queue_seconds: Seconds = 1800
    uploads: Positive = 64
    spool_megabytes: Positive = 4000
    inbox_hours: Seconds = 24


class Custody(Setting, frozen=True):
    master_key: str = "master.key"
    key_backup_days: Days = 35
    overdue_seconds: Seconds = 3600
    orphan_seconds: Seconds = 3600


class Peer(Service, frozen=True):
    url: str
    token_file: str
    ca_file: str | None = None
    tls: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_url("url", self.url, self.tls)


class Settings(Setting, frozen=True):
    region: Name = "local"
    partitions: Positive = 12
    default_tenant: Name = "default"
    default_profile: Name = "default"
    default_policy: Name = "keep"
    kafka: Kafka | None = None
    postgres: Postgres | None = None
    s3: S3 | None = None
    schema_registry: SchemaRegistry | None = None
    oidc: Oidc | None = None
    api: Api = Api()
    limits: Limits = Limits()
    intake: Intake = Intake()
    work: Work = Work()
    custody: Custody = Custody()
    profiles: dict[Name, Profile] = {}
    policies: dict[Name, Policy] = {}
    regions: dict[Name, Peer] = {}

    def __post_init__(self) -> None:
        self.profiles.setdefault("default", Profile())
        self.policies.setdefault("keep", Policy())
        self.profiles.setdefault(DRILL, Profile())
        self.policies.setdefault(DRILL, Policy(source=_A_DAY, promoted=_A_DAY, failed=_A_DAY))
        if len({self.kafka is None, self.postgres is None, self.s3 is None}) > 1:
            raise ValueError("name all of [kafka], [postgres] and [s3], or none to use the local stack")
        if self.s3 and len(f"{self.s3.bucket_prefix}-{self.region}-documents") > _LONGEST_BUCKET:
            raise ValueError(
                f"a bucket's name has at most {_LONGEST_BUCKET} letters; shorten s3.bucket_prefix"
            )
        if self.default_profile not in self.profiles:
            raise ValueError(f"default_profile has no table; add [profiles.{self.default_profile}]")
        if self.default_policy not in self.policies:
            raise ValueError(f"default_policy has no table; add [policies.{self.default_policy}]")

    @property
    def local(self) -> bool:
        return self.kafka is None


def home_folder() -> Path:
    return Path(os.environ.get("SCANLEDGER_HOME") or platformdirs.user_data_dir("scanledger")).resolve()


def located(name: str, home: Path) -> Path:
    """Where a file lies that the settings name."""
    if "\0" not in name:
        with suppress(RuntimeError):  # ~nobody-known
            return home / Path(name).expanduser()
    raise SetupError(f"{home / FILE} names the file {name!r}, but there can be no such path here.")


def load_settings(home: Path) -> Settings:
    path = home / FILE
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.exists() else {}
    except UnicodeDecodeError:
        raise SetupError(f"{path} is not UTF-8. Save it again in that encoding.") from None
    except RecursionError:
        raise SetupError(f"{path} has lists or tables nested too deep.") from None
    except ValueError as error:
        raise SetupError(f"{path} is not valid TOML: {error}.") from None
    _add_environment(values)
    _complete(values, home)
    try:
        return msgspec.convert(values, Settings, strict=False)
    except msgspec.ValidationError:
        variables = f" with the {_PREFIX} variables" if _overrides() else ""
        raise SetupError(f"{path}{variables}: {_mistake(values, Settings, ())}") from None


def _overrides() -> dict[str, str]:
    return {variable: value for variable, value in os.environ.items() if variable.startswith(_PREFIX)}


def _add_environment(values: dict[str, Any]) -> None:
    """`SCANLEDGER__KAFKA__PASSWORD` sets `password` in `[kafka]`, to keep secrets out of the file."""
    for variable, value in _overrides().items():
        if not _is_text(variable + value):
            raise SetupError(f"{variable!a} is not UTF-8 text.")
        *tables, key = variable.lower().split("__")[1:]
        table = values
        for name in tables:
            table = table.setdefault(name, {})
            if not isinstance(table, dict):
                raise SetupError(f"{variable} names no setting, since {name} is not a table.")
        table[key] = value


def _is_text(value: str) -> bool:
    return value.encode(errors="replace").decode() == value


def _complete(values: dict[str, Any], home: Path) -> None:
    """Fills in what depends on the place: files lie in the home, and loopback needs no TLS."""
    peers = values.get("regions")
    tables = [values.get(name) for name in CONNECTIONS] + list(
        peers.values() if isinstance(peers, dict) else []
    )
    for table in tables:
        for key in TLS_FILES:
            if isinstance(table, dict) and isinstance(table.get(key), str):
                table[key] = str(located(table[key], home))
    for name, key in (("kafka", "servers"), ("s3", "endpoint")):
        table = values.get(name)
        if isinstance(table, dict) and table.keys().isdisjoint(TLS_FILES):
            table.setdefault("tls", not all(map(is_loopback, str(table.get(key)).split(","))))


def _mistake(value: object, kind: Any, path: tuple[str, ...]) -> str | None:
    """The innermost one. msgspec's own message leaves out the names of tables, and offers no fix."""
    try:
        msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        if get_origin(kind) in (Union, UnionType):
            kind = get_args(kind)[0]
        return _inner_mistake(value, kind, path) or _worded(str(error), kind, path)
    return None


def _inner_mistake(value: object, kind: Any, path: tuple[str, ...]) -> str | None:
    inner: list[tuple[str, object, Any]] = []
    if isinstance(value, list) and get_origin(kind) in (tuple, list, frozenset):
        inner = [(str(number), item, get_args(kind)[0]) for number, item in enumerate(value, 1)]
    elif isinstance(value, dict) and get_origin(kind) is dict:
        names, tables = get_args(kind)
        inner = [(key, *part) for key, table in value.items() for part in ((key, names), (table, tables))]
    elif isinstance(value, dict) and (fields := _fields(kind)):
        if unknown := [key for key in value if key not in fields]:
            return f"there is no setting `{'.'.join((*path, unknown[0]))}`. {_hint(unknown[0], fields, path)}"
        inner = [(key, item, fields[key]) for key, item in value.items()]
    return next(filter(None, (_mistake(item, its, (*path, key)) for key, item, its in inner)), None)


def _fields(kind: Any) -> dict[str, Any]:
    if isinstance(kind, type) and issubclass(kind, msgspec.Struct):
        return {field.encode_name: field.type for field in msgspec.structs.fields(kind)}
    return {}


def _hint(key: str, fields: dict[str, Any], path: tuple[str, ...]) -> str:
    from difflib import get_close_matches

    top = _fields(Settings)
    if path and key in top:
        return "Did you mean it for the top of the file, above the first [table]?"
    if tables := [f"[{name}]" for name, kind in top.items() if key in _fields((*get_args(kind), kind)[0])]:
        return f"Did you mean it for {' or '.join(tables)}?"
    if close := get_close_matches(key.lower(), fields, 1):
        return f"Did you mean `{close[0]}`?"
    return f"The choices are {', '.join(fields)}."


def _worded(message: str, kind: Any, path: tuple[str, ...]) -> str:
    if get_origin(kind) is Literal or (isinstance(kind, type) and issubclass(kind, Enum)):
        message = f"use one of {', '.join(map(str, get_args(kind) or kind))}"
    elif NAME_PATTERN in message:
        message = "use 1 to 40 of a-z, 0-9 and -"
    for technical, plain in _WORDS.items():
        message = message.replace(technical, plain)
    return f"{'.'.join(path)}: {message}." if path else f"{message}."
