"""An upload on its way in. It has no name on the disk, so no crash can leave it behind."""

import hashlib
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from scanledger.schemas.denial import Denied
from scanledger.schemas.limits import Limits
from scanledger.schemas.media import HEAD_BYTES
from scanledger.schemas.reasons import ADVICE, Reason
from scanledger.schemas.validator import VALIDATOR
from scanledger.services import Outage

_IN_MEMORY = 1024 * 1024


def refused(status: int, reason: Reason, cause: str = "") -> Denied:
    return Denied(status, reason, f"{cause} {ADVICE[reason]}".strip(), validator=VALIDATOR)


def check_size(size: int, limits: Limits) -> None:
    if size > limits.most_bytes:
        raise refused(413, Reason.TOO_LARGE, f"The file is over the limit of {limits.megabytes} MB.")


@contextmanager
def spool_outages() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Outage(f"The spool cannot be written: {error.strerror}.") from None


class Spool:
    def __init__(self, folder: Path, limits: Limits) -> None:
        self.file = tempfile.SpooledTemporaryFile(_IN_MEMORY, dir=str(folder))  # noqa: SIM115
        self.digest = hashlib.sha256()
        self.size = 0
        self.head = b""
        self._limits = limits

    def write(self, chunk: bytes) -> None:
        self.size += len(chunk)
        check_size(self.size, self._limits)
        self.digest.update(chunk)
        self.head += chunk[: HEAD_BYTES - len(self.head)]
        with spool_outages():
            self.file.write(chunk)

    def fill(self, chunks: Iterable[bytes]) -> None:
        for chunk in chunks:
            self.write(chunk)

    def close(self) -> None:
        with suppress(OSError):  # on a full disk its last flush fails, and nobody needs those bytes now
            self.file.close()
