"""`scanledger.toml`, and the home that it lies in."""

import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any

import msgspec
import platformdirs
from msgspec import Meta

from scanledger.schemas.base import Setting
from scanledger.schemas.identity import Name
from scanledger.schemas.limits import Limits, Positive
from scanledger.schemas.policy import Days, Policy, Schedule
from scanledger.schemas.profile import Profile
from scanledger.services import S3, Kafka, Postgres, SchemaRegistry, SetupError

FILE = "scanledger.toml"
DRILL = "drill"
"""The drill's own profile and policy, since the default ones may ask for fields or a minimum retention."""
_A_DAY = Schedule(maximum_days=1)
Seconds = Annotated[float, Meta(gt=0)]
_CORES = len(os.sched_getaffinity(0))


class Api(Setting, frozen=True):
    host: str = "127.0.0.1"
    port: Annotated[int, Meta(gt=0, lt=65536)] | None = None
    url: str | None = None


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
    review_hours: Seconds = 72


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


class Peer(Setting, frozen=True):
    url: str
    token_file: str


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
        if self.default_profile not in self.profiles:
            raise ValueError(f"default_profile has no table; add [profiles.{self.default_profile}]")
        if self.default_policy not in self.policies:
            raise ValueError(f"default_policy has no table; add [policies.{self.default_policy}]")

    @property
    def local(self) -> bool:
        return self.kafka is None


def home_folder() -> Path:
    return Path(os.environ.get("SCANLEDGER_HOME") or platformdirs.user_data_dir("scanledger")).resolve()


def load_settings(home: Path) -> Settings:
    path = home / FILE
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.exists() else {}
        return msgspec.convert(_with_environment(values), Settings, strict=False)
    except UnicodeDecodeError:
        raise SetupError(f"{path} is not UTF-8. Save it again in that encoding.") from None
    except tomllib.TOMLDecodeError as error:
        raise SetupError(f"{path} is not valid TOML: {error}.") from None
    except msgspec.ValidationError as error:
        raise SetupError(f"{path}: {_explained(error, values)}") from None


def _with_environment(values: dict[str, Any]) -> dict[str, Any]:
    """`SCANLEDGER__KAFKA__PASSWORD` sets `password` in `[kafka]`, to keep secrets out of the file."""
    for variable, value in os.environ.items():
        if variable.startswith("SCANLEDGER__"):
            *tables, key = variable.lower().split("__")[1:]
            table = values
            for name in tables:
                table = table.setdefault(name, {})
            table[key] = value
    return values


def _explained(error: msgspec.ValidationError, values: dict[str, Any]) -> str:
    message = str(error).replace("$.", "").replace("Object contains unknown field", "there is no setting")
    # msgspec writes `[...]` for a table's name, so find the one that is at fault.
    for section, kind in (("profiles", Profile), ("policies", Policy), ("regions", Peer)):
        for name, table in values[section].items() if f"{section}[...]" in message else ():
            try:
                msgspec.convert(table, kind, strict=False)
            except msgspec.ValidationError:
                message = message.replace(f"{section}[...]", f"{section}.{name}")
    return re.sub(r"Expected `str` matching regex '.*'", "use 1 to 40 of a-z, 0-9 and -", message) + "."
