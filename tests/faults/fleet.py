"""Two of every part of one plane. They share the services and the master key, and no disk."""

import errno
import itertools
import subprocess
import threading
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path

import httpx
import psycopg
from e2e.harness import COMMAND, PARTS, Deployment
from faults.processes import Process

from scanledger.stack.home import free_port

LEADERS = ("project", "dispatch", "publish", "seal", "index")
# Each part gets a small disk of its own as its spool, so that it can really be filled.
_OWN_SPOOL = ["unshare", "-Urm", "sh", "-c", 'mount -t tmpfs -o size=96m spool "$0" && exec "$@"']
_SETTINGS = """
[work]
cores = 1
slots = 4
lease_seconds = {lease}

[custody]
orphan_seconds = {orphan}

[profiles.claim]
required_fields = [{{ name = "claim", pattern = 'CLM-\\d{{5}}' }}]
"""


@cache
def has_own_spools():
    """Some systems do not let an ordinary user mount a disk, even in a namespace."""
    return subprocess.run([*_OWN_SPOOL, "/tmp", "true"], capture_output=True).returncode == 0


class Fleet:
    def __init__(self, folder, services, plan):
        settings = _SETTINGS.format(lease=plan.lease, orphan=plan.lease / 5)
        self.plane = Deployment(folder, services, settings)
        self.parts, self.roles, self.urls = {}, {}, {}
        self.crashes, self.peak, self._litter = [], 0, set()
        self._plan, self._numbers = plan, itertools.count(1)
        self._closed, self._keeper = threading.Event(), threading.Thread(target=self._keep_running)

    def start(self):
        self.plane.run("setup")
        groups = [[role] for role in LEADERS] if self._plan.apart else [LEADERS]
        for copy in range(self._plan.copies):
            self._add_api(free_port() if copy else self.plane.home.api_port)
            self.add_worker()
            for roles in groups:
                self._add(roles[0] if self._plan.apart else "core", roles, ["worker", *roles])
        self._keeper.start()
        for part in self.parts.values():
            part.until_ready()

    def close(self):
        self._closed.set()
        if self._keeper.ident:
            self._keeper.join()
        for part in self.parts.values():
            part.kill()

    def add_worker(self):
        return self._add("worker", ["worker"], PARTS["worker"])

    def _add_api(self, port):
        url = f"http://127.0.0.1:{port}"
        part = self._add("api", ["api"], PARTS["api"], SCANLEDGER__API__PORT=str(port))
        part.ready, self.urls[part.name] = partial(_answers, url), url

    def _add(self, stem, roles, arguments, **variables):
        name, command = f"{stem}-{next(self._numbers)}", self._plan.command or COMMAND
        own_spool = [*_OWN_SPOOL, str(self.plane.site.spool)] if has_own_spools() else []
        env = self.plane.environment | variables | {"PGAPPNAME": name}
        part = Process(name, [*own_spool, *command, *arguments], env, self.plane.folder)
        part.ready = lambda: f"Working on {', '.join(arguments[1:])}" in part.said()
        self.roles[name], self.parts[name] = roles, part.start()
        return part

    def playing(self, role):
        return [part for part in list(self.parts.values()) if role in self.roles[part.name] and part.pid]

    def leader(self, role):
        """The process that holds the role's lock, or None if nobody can tell."""
        site = self.plane.site
        with suppress(psycopg.OperationalError), psycopg.connect(site.postgres.url, connect_timeout=2) as db:
            found = db.execute(
                "SELECT application_name FROM pg_locks JOIN pg_stat_activity USING (pid) "
                "WHERE locktype = 'advisory' "
                "AND (classid::bigint << 32 | objid::bigint) = hashtextextended(%s, 0)",
                [f"{site.database.schema}.{role}"],
            ).fetchone()
            return found and self.parts.get(found[0])
        return None

    def spool_of(self, part):
        return Path(f"/proc/{part.pid}/root") / self.plane.site.spool.relative_to("/")

    def litter(self):
        """The named files that any spool has been seen to hold. A kill would have left each behind."""
        for part in list(self.parts.values()):
            with suppress(OSError):
                self._litter |= {path.name for path in self.spool_of(part).rglob("*") if path.is_file()}
        return sorted(self._litter - {"filler"})

    @contextmanager
    def full_spool(self, part):
        filler = self.spool_of(part) / "filler"
        try:
            with filler.open("wb", buffering=0) as file:
                for _ in range(100):
                    file.write(bytes(1 << 20))
            raise AssertionError(f"the spool of {part.name} does not fill")
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
        try:
            yield
        finally:
            filler.unlink(missing_ok=True)

    def _keep_running(self):
        """What systemd or Kubernetes would do."""
        while not self._closed.wait(1):
            self.litter()
            for part in list(self.parts.values()):
                self.peak = max(self.peak, part.resident())
                if part.claimed.acquire(blocking=False):
                    if part.crashed:
                        self.crashes.append(part.last_words)
                        part.kill()
                        part.start()
                    part.claimed.release()


def _answers(url):
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/healthz", verify=False, trust_env=False).is_success
    return False
