"""Where a plane's Kafka, PostgreSQL and S3 are, and how to sign in to them."""

from scanledger.schemas.base import Setting


class Kafka(Setting, frozen=True):
    servers: str
    username: str | None = None
    password: str | None = None
    mechanism: str = "SCRAM-SHA-256"
    tls: bool = True
    ca_file: str | None = None
    replication: int = 3


class Postgres(Setting, frozen=True):
    url: str


class S3(Setting, frozen=True):
    endpoint: str
    access_key: str
    secret_key: str
    tls: bool = True
    ca_file: str | None = None
    region: str = "us-east-1"
    bucket_prefix: str = "scanledger"


class SchemaRegistry(Setting, frozen=True):
    url: str
    username: str | None = None
    password: str | None = None
    ca_file: str | None = None


class Outage(Exception):
    """A service cannot be used just now. What was asked of it may or may not have happened."""


class SetupError(Exception):
    """The settings, keys or services are not fit to run on. The message names the fix."""
