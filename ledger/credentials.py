"""The Kafka and S3 users that go with a grant. Their secrets are handed over once and kept nowhere."""

import json
import secrets
from dataclasses import dataclass, field

from msgspec.structs import replace

from scanledger.ledger.plane import Site
from scanledger.ledger.store_users import StoreUsers, inbox_policy
from scanledger.log.acl import KafkaUsers, Rule
from scanledger.schemas.control import Granted
from scanledger.schemas.scopes import Scope
from scanledger.services import S3, Kafka, Outage, Unmanaged

_SCOPES = {"kafka": {Scope.SUBMIT, Scope.OBSERVE, Scope.RETRIEVE}, "s3": {Scope.SUBMIT}}


@dataclass
class Credentials:
    kafka: Kafka | None = None
    s3: S3 | None = None
    by_hand: list[str] = field(default_factory=list)
    """What the operator must do, where a service would not let the product do it."""


def usable_services(grant: Granted) -> tuple[str, ...]:
    """None unless the grant is for all of one tenant, as a topic or an inbox is."""
    if grant.profiles or not grant.tenant:
        return ()
    return tuple(service for service, scopes in _SCOPES.items() if scopes.intersection(grant.scopes))


def user_name(site: Site, grant: Granted) -> str:
    """New for each grant, or issuing a name again would revive the connections that its revocation cut."""
    return site.topics.named(f"{grant.principal}.{grant.token_sha256[:12]}")


def group_prefix(site: Site, grant: Granted) -> str:
    """The same for each grant of a name, to keep its offsets. No name has a slash, so no two overlap."""
    return site.topics.named(f"clients.{grant.tenant}.{grant.principal}/")


def make(site: Site, grant: Granted) -> Credentials:
    made = Credentials()
    if "kafka" in grant.direct:
        _make_kafka_user(site, grant, made)
    if "s3" in grant.direct:
        _make_store_user(site, grant, made)
    return made


def withdraw(site: Site, grant: Granted) -> list[str]:
    """Safe to repeat. Returns what is left for the operator. One service's outage spares no other's user."""
    by_hand, outages = [], []
    for service in grant.direct:
        try:
            _users(site, service).remove(user_name(site, grant))
        except Unmanaged as why:
            by_hand.append(
                f"No {service.title()} user was removed: {why}. "
                f"If you made one for {grant.principal}, remove it and its permissions."
            )
        except Outage as outage:
            outages.append(outage)
    if outages:
        raise outages[0]
    return by_hand


def _users(site: Site, service: str) -> KafkaUsers | StoreUsers:
    return KafkaUsers(site.kafka) if service == "kafka" else StoreUsers(site.s3)


def _rules(site: Site, grant: Granted) -> list[Rule]:
    assert grant.tenant
    topics, scopes, rules = site.topics, set(grant.scopes), []
    if Scope.SUBMIT in scopes:
        rules.append(Rule("WRITE", "TOPIC", topics.submissions(grant.tenant)))
    if Scope.OBSERVE in scopes:
        rules.append(Rule("READ", "TOPIC", topics.outcomes(grant.tenant)))
    if scopes & {Scope.OBSERVE, Scope.RETRIEVE}:
        rules.append(Rule("READ", "TOPIC", topics.promoted(grant.tenant)))
        rules.append(Rule("READ", "GROUP", group_prefix(site, grant), "PREFIXED"))
    return rules


def _make_kafka_user(site: Site, grant: Granted, made: Credentials) -> None:
    user, password, rules = user_name(site, grant), secrets.token_hex(20), _rules(site, grant)
    try:
        KafkaUsers(site.kafka).add(user, password, rules)
        made.kafka = replace(site.kafka, username=user, password=password, cert_file=None, key_file=None)
    except Unmanaged as why:
        commands = "".join(f"\n  kafka-acls.sh --add --allow-principal User:NAME {rule}" for rule in rules)
        made.by_hand.append(
            f"No Kafka user was made: {why}. Make one on {site.kafka.servers}, and allow it this:{commands}"
        )


def _make_store_user(site: Site, grant: Granted, made: Credentials) -> None:
    assert grant.tenant
    user, secret, bucket = user_name(site, grant), secrets.token_hex(20), site.buckets.inbox
    try:
        access_key = StoreUsers(site.s3).add(user, secret, bucket, grant.tenant)
        made.s3 = replace(site.s3, access_key=access_key, secret_key=secret)
    except Unmanaged as why:
        policy = json.dumps(inbox_policy(bucket, grant.tenant))
        made.by_hand.append(
            f"No S3 user was made: {why}. Make one on {site.s3.endpoint}, and attach this policy:\n  {policy}"
        )
