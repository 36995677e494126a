"""Kafka users, and what each may do."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialAlteration,
    UserScramCredentialDeletion,
    UserScramCredentialUpsertion,
)

from scanledger.log.admin import until_brokers_know
from scanledger.log.config import TIMEOUT, client_config
from scanledger.services import Kafka, Outage, Unmanaged

_MECHANISMS = {"SCRAM-SHA-256": ScramMechanism.SCRAM_SHA_256, "SCRAM-SHA-512": ScramMechanism.SCRAM_SHA_512}
_ITERATIONS = 4096  # Kafka's least, and enough for a password of 160 random bits
_REFUSALS = (
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.SECURITY_DISABLED,
    KafkaError.POLICY_VIOLATION,
    KafkaError.INVALID_REQUEST,
    KafkaError.UNSUPPORTED_SASL_MECHANISM,
    KafkaError.UNSUPPORTED_VERSION,
    KafkaError._UNSUPPORTED_FEATURE,
)


class Rule(NamedTuple):
    operation: str
    resource: str
    name: str
    pattern: str = "LITERAL"

    def __str__(self) -> str:
        """As arguments of `kafka-acls.sh`."""
        pattern = f"--resource-pattern-type {self.pattern.lower()}"
        return f"--operation {self.operation.title()} --{self.resource.lower()} {self.name} {pattern}"


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except KafkaException as failure:
        error = failure.args[0]
        if error.code() in _REFUSALS:
            raise Unmanaged(f"it answered {error.name()}") from None
        raise Outage(f"Kafka could not change its users ({error.name()}).") from None


class KafkaUsers:
    def __init__(self, kafka: Kafka) -> None:
        if not kafka.username or kafka.mechanism not in _MECHANISMS:
            raise Unmanaged("the product does not sign in to it with SCRAM")
        self._mechanism = _MECHANISMS[kafka.mechanism]
        self._client = AdminClient(client_config(kafka))

    def add(self, user: str, password: str, rules: Iterable[Rule]) -> None:
        bindings = [_binding(user, rule) for rule in rules]
        with _translated():
            self._count(user)  # where no ACLs are enforced, this refuses before a user can be made
            info = ScramCredentialInfo(self._mechanism, _ITERATIONS)
            self._alter(UserScramCredentialUpsertion(user, info, password.encode()))
            for created in self._client.create_acls(bindings, request_timeout=TIMEOUT).values():
                created.result()
            until_brokers_know(lambda: self._count(user) == len(bindings))

    def remove(self, user: str) -> None:
        """The ACLs go too, since a connection that is already open is never asked for its password again."""
        with _translated():
            for deleted in self._client.delete_acls([_every_acl(user)], request_timeout=TIMEOUT).values():
                deleted.result()
            self._alter(UserScramCredentialDeletion(user, self._mechanism))
            until_brokers_know(lambda: self._count(user) == 0)

    def _alter(self, change: UserScramCredentialAlteration) -> None:
        try:
            self._client.alter_user_scram_credentials([change], request_timeout=TIMEOUT)[change.user].result()
        except KafkaException as failure:
            if failure.args[0].code() != KafkaError.RESOURCE_NOT_FOUND:
                raise

    def _count(self, user: str) -> int:
        return len(self._client.describe_acls(_every_acl(user), request_timeout=TIMEOUT).result())


def _binding(user: str, rule: Rule) -> AclBinding:
    resource = ResourceType[rule.resource], rule.name, ResourcePatternType[rule.pattern]
    return AclBinding(*resource, f"User:{user}", "*", AclOperation[rule.operation], AclPermissionType.ALLOW)


def _every_acl(user: str) -> AclBindingFilter:
    anything: Any = None  # which matches every name, though the client's annotations do not allow it
    resource = ResourceType.ANY, anything, ResourcePatternType.ANY
    return AclBindingFilter(*resource, f"User:{user}", anything, AclOperation.ANY, AclPermissionType.ANY)
