"""A home: its settings, and the services and files that they point to."""

import os
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

from scanledger import files, stack
from scanledger.services import SetupError
from scanledger.settings import FILE, TLS_FILES, Settings, home_folder, load_settings, located

if TYPE_CHECKING:
    from scanledger.ledger.plane import Site

_EXTERNAL_PORT = 8470
_OWN_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}
_TEMPLATE = """\
# Scanledger's settings. Every one has a default: see docs/settings.md.
# Changes take effect after `scanledger down` and `scanledger up`.
region = "{region}"
"""


@dataclass(frozen=True)
class Home:
    path: Path
    settings: Settings

    @classmethod
    def load(cls) -> "Home":
        path = home_folder()
        return cls(path, load_settings(path))

    @classmethod
    def create(cls, region: str | None = None) -> "Home":
        """A home that exists keeps its region."""
        home = cls.load()
        files.make_folder(home.path)
        if not (home.path / FILE).exists():
            home._write_settings(region if region and not stack.services(home.path) else home.settings.region)
        return cls.load()

    def _write_settings(self, region: str) -> None:
        with files.locked(self.path / "settings.lock"):  # two first commands may come at once
            if not (self.path / FILE).exists():
                files.write(self.path / FILE, _TEMPLATE.format(region=region).encode())

    @property
    def token_file(self) -> Path:
        return self.path / "operator.token"

    @property
    def master_key(self) -> Path:
        return self.file(self.settings.custody.master_key)

    def file(self, name: str) -> Path:
        return located(name, self.path)

    @property
    def api_port(self) -> int:
        return self.settings.api.port or (self._local().api_port if self.settings.local else _EXTERNAL_PORT)

    @property
    def api_url(self) -> str:
        api, host = self.settings.api, self.listener.host
        address = f"[{host}]" if ":" in host else host
        return api.url or f"{'https' if api.cert_file else 'http'}://{address}:{self.api_port}"

    @property
    def api_ca_file(self) -> str | None:
        """What to trust at `api_url`. With `api.url`, a proxy may show another certificate than the API's."""
        api = self.settings.api
        return api.ca_file or os.environ.get("SCANLEDGER_CA_FILE") or (None if api.url else api.cert_file)

    @property
    def listener(self) -> stack.Listener:
        """How this machine reaches its own API."""
        api = self.settings.api
        return stack.Listener(_OWN_ADDRESS.get(api.host, api.host), api.port, bool(api.cert_file))

    def require_files(self, *tables: str) -> None:
        """Checked where they are used: a worker has no need of the API's key."""
        for table, key in product(tables, TLS_FILES):
            path = getattr(getattr(self.settings, table), key, None)
            if path and not (Path(path).is_file() and b"-----BEGIN " in Path(path).read_bytes()):
                raise SetupError(f"{table}.{key} in {FILE} names {path}, which is not a PEM file.")

    def site(self) -> "Site":
        import ssl

        from scanledger.ledger.plane import Site  # the CLI's quick commands do without Kafka's client

        self.require_files("kafka", "postgres", "s3", "schema_registry")
        settings = self.settings
        services = self._local() if settings.local else settings
        assert services.kafka and services.postgres and services.s3
        files.make_folder(spool := self.path / "spool")
        return Site(
            settings.region,
            settings.partitions,
            services.kafka,
            services.postgres.secured(ssl.get_default_verify_paths().cafile or "system"),
            services.s3,
            self.master_key,
            spool,
            settings.schema_registry,
        )

    def _local(self) -> stack.LocalServices:
        if found := stack.services(self.path):
            return found
        raise SetupError(
            f"Nothing has been started in {self.path}. Run `scanledger up`, or set SCANLEDGER_HOME."
        )
