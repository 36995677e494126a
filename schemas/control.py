"""The records of the `control` log: who may do what, and each version of a profile or policy."""

from enum import StrEnum

from scanledger.schemas.base import Value
from scanledger.schemas.events import Envelope


class TenantAdded(Value, frozen=True):
    """A tenant's topics and key exist. The first for a name wins."""

    tenant: str
    """Its name."""
    key: str
    """The id of its tenant key."""
    regions: tuple[str, ...] = ()
    """Where its documents may be stored. Empty: anywhere."""


class TenantRegionsChanged(Value, frozen=True):
    """A tenant permits other regions from now on."""

    tenant: str
    """Its name."""
    regions: tuple[str, ...]
    """Where its documents may be stored. Empty: anywhere."""


class TenantPaused(Value, frozen=True):
    """A tenant's intake and processing stop, or go on again. Reads, holds and erasure are not affected."""

    tenant: str
    """Its name."""
    paused: bool
    """False ends the pause."""


class Granted(Value, frozen=True):
    """A principal was given a token."""

    principal: str
    """Its name, which no other live grant has."""
    tenant: str | None
    """The only tenant that it can see. Null: an operator of the whole plane."""
    scopes: tuple[str, ...]
    """What it may do."""
    token_sha256: str
    """The digest of its token, which is 256 random bits."""
    profiles: tuple[str, ...] = ()
    """The only OCR profiles whose jobs it can see or make. Empty: all."""
    direct: tuple[str, ...] = ()
    """The services, of `kafka` and `s3`, that it may also use without the API."""


class Revoked(Value, frozen=True):
    """A principal's grant ended."""

    principal: str
    """Its name."""


class Definable(StrEnum):
    PROFILE = "profile"
    POLICY = "policy"


class Defined(Value, frozen=True):
    """A profile or policy has a new version. The fold numbers the versions."""

    what: Definable
    """Which of the two."""
    name: str
    """Its name."""
    definition: str
    """Its values, as JSON."""


class MasterKeyRotated(Value, frozen=True):
    """Every tenant key is wrapped by a new master key, and by no other."""

    key: str
    """The new master key's id."""


class InboxSwept(Value, frozen=True):
    """Objects that no submission was waiting for were deleted from a tenant's inbox."""

    tenant: str
    """Whose."""
    objects: int
    """How many. Their names are the publisher's own, so they are left out."""


class RecordSkipped(Value, frozen=True):
    """A record on an input or work topic could not be decoded."""

    topic: str
    """Where it lies."""
    partition: int
    """In which partition."""
    offset: int
    """At which offset."""


class SigningKeyRotated(Value, frozen=True):
    """Checkpoints are signed by a new key, to which the old one has handed over."""

    key: str
    """The new public key."""


class Restored(Value, frozen=True):
    """The records before this one came from an export. The plane is closed until it is reconciled."""

    origin: str
    """The name under which the log is sealed from now on."""
    checkpoint: str
    """The export's last checkpoint, as a signed note."""


class Spared(Value, frozen=True):
    """The store has uploads that a restored log lacks. They may have been accepted, so they stay."""

    uploads: tuple[str, ...]
    """Their prefixes."""


class Reconciled(Value, frozen=True):
    """An operator compared the restored log with the store, and opened the plane."""

    origin: str
    """Which restore."""


ControlFact = (
    TenantAdded
    | TenantRegionsChanged
    | TenantPaused
    | Granted
    | Revoked
    | Defined
    | MasterKeyRotated
    | RecordSkipped
    | SigningKeyRotated
    | Restored
    | Spared
    | Reconciled
    | InboxSwept
)


class ControlEvent(Envelope, frozen=True):
    """A claim about the plane. Whether it took effect is for the fold to say."""

    fact: ControlFact
    """What is claimed."""
