"""What a client needs to reach a plane, as `scanledger principal issue --json` prints it."""

from scanledger.schemas.base import Value
from scanledger.services import S3, Kafka, SchemaRegistry, SetupError


class ClientSettings(Value, frozen=True):
    url: str
    token: str
    tenant: str | None
    """None: the token is for the whole plane."""
    region: str
    kafka: Kafka | None = None
    group_prefix: str | None = None
    """The only consumer groups that the Kafka user may join are those whose names start with this."""
    s3: S3 | None = None
    inbox_bucket: str | None = None
    schema_registry: SchemaRegistry | None = None
    ca_file: str | None = None
    """The authority behind `url`, where the system's own do not know it."""

    @property
    def own_tenant(self) -> str:
        """For topics and inboxes, each of which is one tenant's."""
        if not self.tenant:
            raise SetupError("These settings are for the whole plane. Issue a principal for one tenant.")
        return self.tenant


class Issued(ClientSettings, frozen=True, kw_only=True):
    """Shown once. The plane keeps only the token's digest."""

    principal: str
    scopes: tuple[str, ...]
    profiles: tuple[str, ...]
    by_hand: tuple[str, ...] = ()
    """What the operator must do, where Kafka or the store does not let the plane manage users."""


class Unfinished(Value, frozen=True):
    """The token is revoked, but a service does not let the plane manage its users."""

    by_hand: tuple[str, ...]
