"""Users of the S3 store. S3 itself has no call for them, so this speaks MinIO's admin API."""

import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager

import urllib3
from minio import MinioAdmin
from minio.credentials.providers import StaticProvider
from minio.error import MinioAdminException

from scanledger.services import S3, Outage, Unmanaged

_NO_USERS = "it is not MinIO, or the product's key may not manage users there"


def inbox_policy(bucket: str, tenant: str) -> dict[str, object]:
    """No reading or listing: an inbox holds documents in the clear, and such a read would not be logged."""
    statement = {
        "Effect": "Allow",
        "Action": ["s3:PutObject", "s3:AbortMultipartUpload"],
        "Resource": [f"arn:aws:s3:::{bucket}/{tenant}/*"],
    }
    return {"Version": "2012-10-17", "Statement": [statement]}


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except MinioAdminException as error:
        if "XMinioAdminNoSuchUser" in error._body:
            return
        if error._code.startswith("4") or error._code == "501":
            raise Unmanaged(_NO_USERS) from None
        raise Outage(f"The S3 store could not change its users (status {error._code}).") from None
    except json.JSONDecodeError:
        raise Unmanaged(_NO_USERS) from None
    except urllib3.exceptions.HTTPError as error:
        raise Outage(f"The S3 store is unreachable ({type(error).__name__}).") from None


class StoreUsers:
    def __init__(self, s3: S3) -> None:
        http = urllib3.PoolManager(
            timeout=urllib3.Timeout(connect=3, read=30), retries=False, ca_certs=s3.ca_file
        )
        keys = StaticProvider(s3.access_key, s3.secret_key)
        self._admin = MinioAdmin(
            endpoint=s3.endpoint, credentials=keys, region=s3.region, secure=s3.tls, http_client=http
        )
        # A read comes first: any other store would take a change for an object in a bucket named `minio`.
        with _translated():
            json.loads(self._admin.policy_list())

    def add(self, user: str, secret: str, bucket: str, tenant: str) -> str:
        """Returns the access key, which nobody can guess: MinIO takes some writes on that alone."""
        policy, access_key = f"{bucket}.{tenant}", f"{user}~{secrets.token_hex(12)}"
        with _translated():
            self._admin.policy_add(policy, policy=inbox_policy(bucket, tenant))
            self._admin.user_add(access_key, secret)
            self._admin.policy_set(policy, user=access_key)
        return access_key

    def remove(self, user: str) -> None:
        with _translated():
            for access_key in json.loads(self._admin.user_list()):
                if access_key.startswith(f"{user}~"):
                    self._admin.user_remove(access_key)
