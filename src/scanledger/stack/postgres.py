"""PostgreSQL. It holds only read models, so whatever is missing is made anew."""

import os
import shutil
import signal
import sys
from pathlib import Path

import psycopg
from psycopg import sql

from scanledger import files
from scanledger.stack.home import HOST, USER, Access, Home
from scanledger.stack.part import Part, service_environment

ADMIN = "postgres"
SETTINGS = {
    "listen_addresses": HOST,
    "unix_socket_directories": "",
    "max_connections": "200",
    "shared_buffers": "256MB",
    "dynamic_shared_memory_type": "mmap",  # /dev/shm is small in containers, and a kill would litter it
    "io_method": "sync",
    "jit": "off",
    "log_checkpoints": "off",
    # Statements and the details of errors can quote users' values.
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
}


class PostgresPart(Part):
    stop_signal = signal.SIGINT  # SIGTERM would wait for every client to leave
    stop_seconds = 15.0
    is_empty = False  # the database was just made, and has no tables yet

    def __init__(self, home: Home, access: Access, prefix: Path) -> None:
        self._access, self._prefix, self._data = access, prefix, home.data / "postgres"
        settings = [f"--{key}={value}" for key, value in {**SETTINGS, "port": access.ports.postgres}.items()]
        argv = [*self._command("postgres", self._data), *settings]
        super().__init__(home, "postgres", argv, service_environment(home))

    async def set_up(self) -> None:
        if not all((self._data / name).exists() for name in ("PG_VERSION", "global/pg_control")):
            await self._create_cluster()
        # No server is left, but PostgreSQL would believe the file if its process id had been reused.
        (self._data / "postmaster.pid").unlink(missing_ok=True)

    def answers(self) -> bool:
        port, password = self._access.ports.postgres, self._access.passwords.postgres_admin
        url = f"postgresql://{ADMIN}:{password}@{HOST}:{port}/{ADMIN}?connect_timeout=2"
        try:
            with psycopg.connect(url, autocommit=True, sslmode="disable", gssencmode="disable") as admin:
                self._create_database(admin)
        except psycopg.OperationalError:
            return False
        return True

    async def _create_cluster(self) -> None:
        draft, password = self._data.with_suffix(".new"), self.home.run / "postgres.password"
        for leftover in (self._data, draft):
            shutil.rmtree(leftover, ignore_errors=True)
        files.make_folder(draft)
        files.write(password, self._access.passwords.postgres_admin.encode())
        options = ["--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-instructions"]
        await self.run([*self._command("initdb", draft), "-U", ADMIN, f"--pwfile={password}", *options])
        password.unlink()
        files.publish(draft, self._data)

    def _create_database(self, admin: psycopg.Connection) -> None:
        name = sql.Identifier(USER)
        if not admin.execute("SELECT FROM pg_roles WHERE rolname = %s", [USER]).rowcount:
            password = self._access.passwords.postgres
            admin.execute(sql.SQL("CREATE ROLE {} LOGIN CREATEDB PASSWORD {}").format(name, password))
        if not admin.execute("SELECT FROM pg_database WHERE datname = %s", [USER]).rowcount:
            admin.execute(sql.SQL("CREATE DATABASE {0} OWNER {0}").format(name))
            self.is_empty = True

    def _command(self, program: str, data: Path) -> list[str]:
        unroot = [sys.executable, "-I", "-S", str(Path(__file__).with_name("unroot.py")), str(data)]
        return [*(unroot if os.geteuid() == 0 else []), str(self._prefix / "bin" / program), "-D", str(data)]
