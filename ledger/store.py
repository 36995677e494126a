"""The one wrapper around the S3 client. It owns the timeouts, and knows what a real delete takes."""

import io
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import IO, NamedTuple

import urllib3
from minio import Minio
from minio.deleteobjects import DeleteObject
from minio.error import MinioException, S3Error

from scanledger.services import S3, Outage

CHUNK = 256 * 1024
PROBE = "probe-"
_PASSES = 3


class Missing(Exception):
    """The store answered, and does not have the object."""


class StoreRefused(Outage):
    """The store answered, and would not do it."""


class Stored(NamedTuple):
    key: str
    size: int
    time: float


class Unfinished(NamedTuple):
    key: str
    id: str
    time: float


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except S3Error as error:
        if error.code == "NoSuchKey":
            raise Missing from None
        raise StoreRefused(f"The S3 store answered {error.code}.") from None
    except (MinioException, urllib3.exceptions.HTTPError) as error:
        raise Outage(f"The S3 store is unreachable ({type(error).__name__}).") from None


class Store:
    def __init__(self, s3: S3) -> None:
        self._http = urllib3.PoolManager(
            maxsize=32,
            timeout=urllib3.Timeout(connect=3, read=30),
            retries=urllib3.Retry(total=2, backoff_factor=0.1, status_forcelist=(500, 502, 503, 504)),
            ca_certs=s3.ca_file,
            blocksize=CHUNK,
        )
        self._client = Minio(
            s3.endpoint, s3.access_key, s3.secret_key, secure=s3.tls, region=s3.region, http_client=self._http
        )

    def has_bucket(self, bucket: str) -> bool:
        with _translated():
            return self._client.bucket_exists(bucket)

    def make_bucket(self, bucket: str) -> None:
        if not self.has_bucket(bucket):
            with _translated():
                self._client.make_bucket(bucket)

    def put(self, bucket: str, key: str, file: IO[bytes]) -> None:
        """One streamed request. The client's own put buffers parts, and leaves them behind after a crash."""
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        with _translated():
            url = self._client.presigned_put_object(bucket, key, timedelta(hours=1))
            response = self._http.request("PUT", url, body=file, headers={"Content-Length": str(size)})
        if response.status != 200:
            raise StoreRefused(f"The S3 store answered a write with status {response.status}.")

    def probe(self, bucket: str) -> None:
        """Raises unless the bucket can be written, read and cleared."""
        key = f"{PROBE}{secrets.token_hex(8)}"
        self.put(bucket, key, io.BytesIO(b"probe"))
        self.get(bucket, key)
        self.destroy(bucket, key)

    def chunks(self, bucket: str, key: str) -> Iterator[bytes]:
        with _translated():
            response = self._client.get_object(bucket, key)
            try:
                yield from response.stream(CHUNK)
            finally:
                response.close()
                response.release_conn()

    def get(self, bucket: str, key: str) -> bytes:
        return b"".join(self.chunks(bucket, key))

    def listing(self, bucket: str, prefix: str = "") -> Iterator[Stored]:
        """Every key that any version holds bytes under, in order."""
        last = None
        with _translated():
            for found in self._client.list_objects(bucket, prefix, recursive=True, include_version=True):
                if (
                    found.object_name
                    and found.last_modified
                    and found.object_name != last
                    and not found.is_delete_marker
                ):
                    last = found.object_name
                    yield Stored(last, found.size or 0, found.last_modified.timestamp())

    def destroy(self, bucket: str, *prefixes: str, exactly: bool = False) -> None:
        """Returns only after a listing has shown that no version or unfinished upload is left.

        With `exactly`, the prefixes are whole keys, and longer ones stay.
        """
        whole = frozenset(prefixes)

        def doomed(key: str) -> bool:
            return key in whole if exactly else key.startswith(prefixes)

        with _translated():
            for _ in range(_PASSES):
                found = (version for prefix in prefixes for version in self._versions(bucket, prefix))
                versions = [version for version in found if doomed(version.name)]
                uploads = list(self.unfinished(bucket, doomed))
                if not versions and not uploads:
                    return
                for refusal in self._client.remove_objects(bucket, versions):
                    raise StoreRefused(f"The S3 store refused a delete with {refusal.code}.")
                for upload in uploads:
                    self.abort(bucket, upload)
        raise StoreRefused("The S3 store still lists objects that it said it had deleted.")

    def _versions(self, bucket: str, prefix: str) -> Iterator[DeleteObject]:
        # A plain delete on a versioned bucket only adds a marker.
        for found in self._client.list_objects(bucket, prefix, recursive=True, include_version=True):
            yield DeleteObject(found.object_name or "", found.version_id)

    def unfinished(self, bucket: str, wanted: Callable[[str], bool] = bool) -> Iterator[Unfinished]:
        """MinIO takes a prefix for a whole key, and with none lists every bucket's. So ask twice."""
        for key in sorted({upload.key for upload in self._uploads(bucket, None) if wanted(upload.key)}):
            yield from (upload for upload in self._uploads(bucket, key) if upload.key == key)

    def _uploads(self, bucket: str, prefix: str | None) -> Iterator[Unfinished]:
        markers: dict[str, str | None] = {}
        while True:
            with _translated():
                page = self._client._list_multipart_uploads(bucket, prefix=prefix, **markers)  # type: ignore[arg-type]
            for upload in page.uploads:
                begun = upload.initiated_time.timestamp() if upload.initiated_time else 0
                yield Unfinished(upload.object_name, upload.upload_id or "", begun)
            if not page.is_truncated:
                return
            markers = {"key_marker": page.next_key_marker, "upload_id_marker": page.next_upload_id_marker}

    def abort(self, bucket: str, upload: Unfinished) -> None:
        with _translated():
            self._client._abort_multipart_upload(bucket, upload.key, upload.id)
