"""A publisher's side of the inbox."""

from datetime import timedelta

import httpx
from minio import Minio

from scanledger.client_settings import ClientSettings
from scanledger.producers.client import Source, opened
from scanledger.producers.transport import Retries, open_http
from scanledger.services import SetupError


class Dropbox:
    def __init__(self, settings: ClientSettings, patience: float) -> None:
        if not (s3 := settings.s3) or not settings.inbox_bucket:
            raise SetupError("These settings hold no inbox credentials. Issue a principal that may submit.")
        self._bucket, self._tenant = settings.inbox_bucket, settings.own_tenant
        self._retries = Retries(patience)
        self._signer = Minio(s3.endpoint, s3.access_key, s3.secret_key, secure=s3.tls, region=s3.region)
        url = f"{'https' if s3.tls else 'http'}://{s3.endpoint}"
        self._http = open_http(url, s3.ca_file, allow_http=True)  # the settings had to say `tls: false`

    def put(self, inbox: str, name: str, source: Source) -> None:
        """One streamed request. The S3 library's put buffers parts, which a crash leaves behind."""
        key = f"{self._tenant}/{inbox}/{name}"

        def send() -> httpx.Response:
            with opened(source) as file:
                url = self._signer.presigned_put_object(self._bucket, key, timedelta(minutes=15))
                return self._http.put(url, content=file)

        self._retries.persist(self._http.base_url, send)

    def close(self) -> None:
        self._http.close()
