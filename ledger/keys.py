"""The master key wraps tenant keys, which wrap data keys.

A data key is written once and never wrapped again, so a rotation cannot bring an erased one back.
"""

import hashlib
import io
import secrets
from collections import defaultdict
from pathlib import Path
from typing import Literal

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCMSIV

from scanledger import files
from scanledger.ledger.keyring import Keyring, key_id, new_key, read_keyring, write_keyring
from scanledger.ledger.store import Missing, Store
from scanledger.schemas.artifacts import Artifact, Kind
from scanledger.schemas.base import MALFORMED_JSON, Value
from scanledger.schemas.control import TenantAdded
from scanledger.services import SetupError

TENANTS = "tenants/"
DATA_KEY = "key.json"
_NONCE = 12


class Lost(Exception):
    """An object that the ledger lists cannot be had."""

    def __init__(self, kind: Kind, how: Literal["missing", "altered"]) -> None:
        super().__init__(f"the {kind} is {how}")
        self.how = how


class WrappedDataKey(Value, frozen=True):
    tenant: str
    document: str
    """With the tenant, it says whose log an upload that was never accepted must be abandoned on."""
    wrapped: bytes
    format: Literal[1] = 1


def upload_of(key: str) -> str | None:
    """The prefix whose data key an object is under: `<document hash>/<revision>/<upload>/`."""
    *folders, _ = key.split("/", 3)
    return "/".join([*folders, ""]) if len(folders) == 3 else None


def _wrap(wrapper: bytes, key: bytes, place: str) -> bytes:
    nonce = secrets.token_bytes(_NONCE)
    return nonce + AESGCMSIV(wrapper).encrypt(nonce, key, place.encode())


def _unwrap(wrapper: bytes, wrapped: bytes, place: str) -> bytes:
    return AESGCMSIV(wrapper).decrypt(wrapped[:_NONCE], wrapped[_NONCE:], place.encode())


class Keys:
    def __init__(self, store: Store, bucket: str, keyring: Path) -> None:
        self._store, self._bucket, self._keyring = store, bucket, keyring
        self._tenant_keys: dict[str, bytes] = {}

    def create_master(self) -> None:
        """Only on a plane that has never had one."""
        with files.locked(self._keyring.with_suffix(".lock")):
            if not self._keyring.exists() and not self._wraps():
                write_keyring(self._keyring, Keyring((new_key(),)))

    def verify(self) -> None:
        """Refuses a master key that is missing, or is not the one that this plane's keys are under."""
        known = {key_id(key) for key in read_keyring(self._keyring).keys}
        wraps = self._wraps()
        if wraps and all(known.isdisjoint(masters) for masters in wraps.values()):
            raise self._wrong_master()

    def new_tenant_key(self, tenant: str) -> str:
        name, key, master = secrets.token_hex(8), new_key(), None
        # A rotation that ended meanwhile has not seen this key, so look at the master again afterwards.
        while master != (master := read_keyring(self._keyring).current):
            self._put_wrap(f"{TENANTS}{tenant}/{name}/", key, master)
        return name

    def tenant_key(self, tenant: TenantAdded) -> bytes:
        folder = f"{TENANTS}{tenant.tenant}/{tenant.key}/"
        if folder not in self._tenant_keys:
            self._tenant_keys[folder] = self._open_tenant_key(folder)
        return self._tenant_keys[folder]

    def new_data_key(self, tenant: TenantAdded, document: str, upload: str) -> tuple[bytes, Artifact]:
        key, place = new_key(), upload + DATA_KEY
        stored = msgspec.json.encode(
            WrappedDataKey(tenant.tenant, document, _wrap(self.tenant_key(tenant), key, place))
        )
        self._store.put(self._bucket, place, io.BytesIO(stored))
        return key, Artifact(Kind.DATA_KEY, place, hashlib.sha256(stored).hexdigest(), len(stored))

    def wrapped_data_key(self, place: str) -> WrappedDataKey:
        try:
            return msgspec.json.decode(self._store.get(self._bucket, place), type=WrappedDataKey)
        except (Missing, *MALFORMED_JSON) as error:
            raise Lost(Kind.DATA_KEY, "missing" if isinstance(error, Missing) else "altered") from None

    def data_key(self, tenant: TenantAdded, place: str) -> bytes:
        """Never cached: once it is destroyed, no process can read the job again."""
        try:
            return _unwrap(self.tenant_key(tenant), self.wrapped_data_key(place).wrapped, place)
        except (InvalidTag, ValueError):
            raise Lost(Kind.DATA_KEY, "altered") from None

    def rotate(self) -> str:
        """Resumes a rotation that was interrupted. Every tenant key can be opened at every step."""
        with files.locked(self._keyring.with_suffix(".lock")):
            self.verify()
            keyring = read_keyring(self._keyring)
            if len(keyring.keys) == 1:
                keyring = Keyring((new_key(), keyring.current))
                write_keyring(self._keyring, keyring)
            current = key_id(keyring.current)
            for folder, masters in self._wraps().items():
                if masters.isdisjoint(map(key_id, keyring.keys)):
                    continue  # the remains of an unfinished `tenant add`, under a key that is long gone
                self._put_wrap(folder, self._open_tenant_key(folder), keyring.current)
                if outdated := masters - {current}:
                    self._store.destroy(self._bucket, *(folder + master for master in outdated))
            write_keyring(self._keyring, Keyring((keyring.current,)))
            return current

    def _wraps(self) -> dict[str, set[str]]:
        """For each tenant key, the ids of the master keys that it is stored under."""
        wraps = defaultdict(set)
        for stored in self._store.listing(self._bucket, TENANTS):
            folder, _, master = stored.key.rpartition("/")
            wraps[f"{folder}/"].add(master)
        return wraps

    def _put_wrap(self, folder: str, key: bytes, master: bytes) -> None:
        self._store.put(self._bucket, folder + key_id(master), io.BytesIO(_wrap(master, key, folder)))

    def _open_tenant_key(self, folder: str) -> bytes:
        for _ in range(2):  # a rotation may move it between reading the keyring and the wrap
            for master in read_keyring(self._keyring).keys:
                try:
                    return _unwrap(master, self._store.get(self._bucket, folder + key_id(master)), folder)
                except Missing:
                    continue
                except (InvalidTag, ValueError):
                    raise SetupError(f"The tenant key {folder} is altered. Restore {self._bucket}.") from None
        raise self._wrong_master()

    def _wrong_master(self) -> SetupError:
        return SetupError(
            f"The master key in {self._keyring} does not open the tenant keys in {self._bucket}. "
            "Restore the key file that belongs to this plane, from after its last rotation."
        )
