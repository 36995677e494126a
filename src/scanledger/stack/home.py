"""What the stack keeps in a home: its folders, its credentials and ports, and the supervisor's report."""

import secrets
import socket
from pathlib import Path
from typing import TypeVar

import msgspec

from scanledger import files
from scanledger.schemas.base import MALFORMED_JSON
from scanledger.services import S3, Kafka, Postgres
from scanledger.stack.errors import StackError

HOST = "127.0.0.1"
USER = "scanledger"
# Below the range that Linux lends to outgoing connections, so that none takes a port during a restart.
PORTS = range(20_000, 32_000)

T = TypeVar("T")


class LocalServices(msgspec.Struct, frozen=True):
    kafka: Kafka
    postgres: Postgres
    s3: S3
    api_port: int


class Ports(msgspec.Struct, frozen=True):
    kafka: int
    controller: int
    postgres: int
    s3: int
    api: int


class Passwords(msgspec.Struct, frozen=True):
    kafka: str
    controller: str
    postgres: str
    postgres_admin: str
    s3: str
    s3_user: str = USER
    """A secret too: MinIO takes some writes on an access key alone (CVE-2025-31489)."""


class Access(msgspec.Struct, frozen=True):
    ports: Ports
    passwords: Passwords

    def services(self) -> LocalServices:
        ports, passwords = self.ports, self.passwords
        return LocalServices(
            Kafka(f"{HOST}:{ports.kafka}", USER, passwords.kafka, tls=False, replication=1),
            Postgres(f"postgresql://{USER}:{passwords.postgres}@{HOST}:{ports.postgres}/{USER}"),
            S3(f"{HOST}:{ports.s3}", passwords.s3_user, passwords.s3, tls=False),
            ports.api,
        )


class Listener(msgspec.Struct, frozen=True):
    """Where the part named `api` answers once it is ready."""

    host: str = HOST
    port: int | None = None  # the one that the stack chose
    tls: bool = False


class Plan(msgspec.Struct, frozen=True):
    """What a supervisor is asked to run."""

    programs: dict[str, str]
    parts: dict[str, list[str]]
    prepare: list[str] | None
    owner: int | None  # a foreground caller, whom the stack must not outlive
    api: Listener = Listener()


class Report(msgspec.Struct):
    """What a supervisor last said of itself. It is stale once the supervisor's lock is free."""

    pids: dict[str, int] = {}
    waiting_for: list[str] = []
    stopping: bool = False
    error: str | None = None


class Home:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.data = self.path / "data"
        self.logs = self.path / "logs"
        self.run = self.path / "run"
        self.access_file = self.path / "services.json"
        self.report_file = self.run / "report.json"
        self.control_lock = self.run / "control.lock"  # held while starting or stopping
        self.supervisor_lock = self.run / "supervisor.lock"  # held for the supervisor's whole life

    def create(self) -> None:
        for folder in (self.path, self.data, self.logs, self.run):
            files.make_folder(folder)

    def log(self, name: str) -> Path:
        return self.logs / f"{name}.log"

    def access(self) -> Access | None:
        try:
            return _read(self.access_file, Access)
        except MALFORMED_JSON as error:
            raise StackError(f"{self.access_file} is damaged ({error}). Restore it from a backup.") from None

    def report(self) -> Report | None:
        return _read(self.report_file, Report)

    def renew_access(self) -> Access:
        """Keep the passwords for good, and each port for as long as it is free."""
        old = self.access()
        if old is None and any(self.data.iterdir()):
            raise StackError(f"{self.access_file} is missing, and with it the passwords to {self.data}.")
        access = Access(_free_ports(old.ports if old else None), old.passwords if old else _new_passwords())
        if access != old:
            files.write(self.access_file, msgspec.json.format(msgspec.json.encode(access)))
        return access


def _read(path: Path, kind: type[T]) -> T | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except FileNotFoundError:
        return None


def _new_passwords() -> Passwords:
    return Passwords(*(secrets.token_hex(20) for _ in Passwords.__struct_fields__))


def _free_ports(old: Ports | None) -> Ports:
    wanted = msgspec.structs.asdict(old) if old else {}
    ports = {name: port for name, port in wanted.items() if _is_free(port)}
    for name in Ports.__struct_fields__:
        if name not in ports:
            ports[name] = free_port(*ports.values())
    return Ports(**ports)


def free_port(*taken: int) -> int:
    for _ in range(1000):
        if (port := secrets.choice(PORTS)) not in taken and _is_free(port):
            return port
    raise StackError(f"No port from {PORTS.start} to {PORTS.stop} is free on {HOST}.")


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, port))
        except OSError:
            return False
    return True
