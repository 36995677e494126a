"""A home: its settings, and the services and files that they point to."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from scanledger import files, stack
from scanledger.services import SetupError
from scanledger.settings import FILE, Settings, home_folder, load_settings

if TYPE_CHECKING:
    from scanledger.ledger.plane import Site

_EXTERNAL_PORT = 8470
_TEMPLATE = """\
# Scanledger's settings. Every one has a default: see docs/settings.md.
# Changes take effect at the next `scanledger up`.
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
            named = region if region and not stack.services(home.path) else home.settings.region
            files.write(home.path / FILE, _TEMPLATE.format(region=named).encode())
        return cls.load()

    @property
    def token_file(self) -> Path:
        return self.path / "operator.token"

    @property
    def api_port(self) -> int:
        return self.settings.api.port or (self._local().api_port if self.settings.local else _EXTERNAL_PORT)

    @property
    def api_url(self) -> str:
        return self.settings.api.url or f"http://127.0.0.1:{self.api_port}"

    def site(self) -> "Site":
        from scanledger.ledger.plane import Site  # the CLI's quick commands do without Kafka's client

        settings = self.settings
        services = self._local() if settings.local else settings
        assert services.kafka and services.postgres and services.s3
        files.make_folder(spool := self.path / "spool")
        master_key = self.path / Path(settings.custody.master_key).expanduser()
        return Site(
            settings.region,
            settings.partitions,
            services.kafka,
            services.postgres,
            services.s3,
            master_key,
            spool,
            settings.schema_registry,
        )

    def _local(self) -> stack.LocalServices:
        if found := stack.services(self.path):
            return found
        raise SetupError(
            f"Nothing has been started in {self.path}. Run `scanledger up`, or set SCANLEDGER_HOME."
        )
