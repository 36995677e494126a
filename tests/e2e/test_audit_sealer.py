"""The sealer and the live verifier on a plane that is tampered with."""

from contextlib import ExitStack, closing
from itertools import islice

import psycopg
import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient
from e2e.harness import eventually
from msgspec.structs import replace

from benchmarks.audit_log import Log
from scanledger.ledger.audit import judge
from scanledger.ledger.audit.issuing import growth_since
from scanledger.ledger.audit.live import verify_live
from scanledger.ledger.audit.notes import PublicKey, Unproven
from scanledger.ledger.audit.receipts import check_growth
from scanledger.ledger.audit.sealer import Sealer
from scanledger.ledger.audit.seals import last_seal
from scanledger.ledger.audit.signing import KeyFiles
from scanledger.ledger.store import Store
from scanledger.log.admin import Admin, plane_topics
from scanledger.log.config import client_config, producer_config
from scanledger.log.reader import Reader
from scanledger.projections.rebuild import rebuild
from scanledger.projections.session import session
from scanledger.schemas import codec
from scanledger.schemas.fold.records import stream_of
from scanledger.schemas.identity import partition_of
from scanledger.services import Outage


class Bench:
    """A plane with no processes, so that the test decides who acts when."""

    def __init__(self, deployment, stack):
        self.site, self._stack = deployment.site, stack
        self.files, self._log = KeyFiles(self.site.master_key), iter(Log(self.site.region))
        self.files.create(self.site.region)
        self.key = PublicKey.parse(self.files.public.read_text())
        Store(self.site.s3).make_bucket(self.site.buckets.inbox)
        self.make_topics()

    def make_topics(self):
        specs = plane_topics(self.site.topics, 3, 1)[:3]
        admin = Admin(self.site.kafka)
        eventually(lambda: admin.create(specs) or all(spec.name in admin.partitions() for spec in specs))

    def empty(self, *topics):
        admin = AdminClient(client_config(self.site.kafka))
        for deleted in admin.delete_topics(list(topics)).values():
            deleted.result()
        eventually(lambda: set(topics).isdisjoint(Admin(self.site.kafka).partitions()))
        self.make_topics()

    def produce(self, events):
        producer = Producer(producer_config(self.site.kafka) | {"linger.ms": 100})
        for event in events:
            producer.produce(
                self.site.topics.events, codec.encode(event), partition=partition_of(stream_of(event), 3)
            )
        assert producer.flush(30) == 0

    def append(self, events):
        self.produce(events)
        rebuild(self.site.database, self.site.kafka, 3)

    def grow(self, count):
        self.append(events := list(islice(self._log, count)))
        return events

    def sealer(self):
        reader = self._stack.enter_context(closing(Reader(self.site.kafka)))
        return Sealer(self._stack.enter_context(session(self.site.database)), self.site, reader)

    def seal(self, sealer=None):
        sealer = sealer or self.sealer()
        while sealer.step():
            pass
        return last_seal(self.site)[0]

    def sql(self, statement):
        with psycopg.connect(self.site.database.url, **self.site.database.options()) as connection:
            assert connection.execute(statement).rowcount

    def breaches(self, *earlier):
        return verify_live(self.site, self.key, earlier).breaches


@pytest.fixture
def bench(deploy):
    with ExitStack() as stack:
        yield Bench(deploy(), stack)


def test_two_sealers_a_restart_a_rebuild_and_a_new_key_sign_one_history(bench):
    bench.grow(100)
    first, second = bench.sealer(), bench.sealer()
    earliest = bench.seal(first)
    with pytest.raises(Outage, match="did not land"):
        bench.seal(second)
    assert last_seal(bench.site)[0] == earliest

    retired = bench.files.private.read_bytes()
    bench.files.rotate()
    bench.grow(2000)
    latest = bench.seal()
    assert (latest.claim.origin, latest.claim.records) == (earliest.claim.origin, 2100)
    assert not bench.breaches(earliest.checkpoint)

    sizes = [head.size for head in earliest.claim.heads.values()]
    growth = growth_since(bench.site, latest, sizes)
    assert growth == growth_since(bench.site, latest, sizes)  # now from the cached subtrees
    check_growth(earliest.checkpoint, growth, bench.key)
    with pytest.raises(Unproven, match="rewritten"):
        check_growth(earliest.checkpoint, replace(growth, proofs=growth.proofs[::-1]), bench.key)

    bench.files.private.write_bytes(retired)
    with pytest.raises(Unproven, match="not signed"):
        bench.sealer()


def test_read_models_that_the_log_does_not_imply_are_found(bench):
    bench.grow(400)
    bench.seal()
    bench.sql("UPDATE history SET verdict = 'held' WHERE partition = 1 AND ordinal = 5")
    bench.sql("UPDATE states SET state = (SELECT state FROM states LIMIT 1)")
    bench.sql("UPDATE jobs SET state = 'erased' WHERE job = (SELECT min(job) FROM jobs)")
    bench.sql("DELETE FROM copies WHERE job = (SELECT min(job) FROM copies)")
    bench.sql("UPDATE work SET due = now()")
    found = bench.breaches()
    assert {b.kind for b in found} == {"read-model"}
    assert {b.detail.split()[2] for b in found} == {"history", "states", "jobs", "copies", "work"}
    assert any("partition 1, ordinal 5" in b.detail for b in found)


def test_a_wrong_record_verdict_or_number_is_not_sealed_and_a_replay_lets_sealing_go_on(bench, monkeypatch):
    monkeypatch.setattr(judge, "_CACHED", 2)
    bench.grow(100)
    sealed = bench.seal()
    for forgery, rival in (
        ("record = 'x'", "Kafka"),
        ("verdict = 'held'", "the rules"),
        ("number = 99", "the rules"),
    ):
        bench.grow(10)
        bench.sql(f"UPDATE history SET {forgery} WHERE ordinal = (SELECT max(ordinal) FROM history)")
        sealer = bench.sealer()
        with pytest.raises(Unproven, match=f"PostgreSQL and {rival} differ"):
            bench.seal(sealer)
        assert last_seal(bench.site)[0] == sealed
    bench.grow(10)
    assert bench.seal().claim.records == 140
    assert not bench.breaches(sealed.checkpoint)


def test_a_log_that_was_replaced_or_rolled_back_is_caught_and_not_signed(bench):
    events, topics = bench.grow(90), bench.site.topics
    sealed = bench.seal()
    partition = partition_of(stream_of(events[0]), 3)

    bench.empty(topics.events)
    bench.produce([replace(events[0], principal="mallory"), *events[1:]])
    assert ("changed", str(partition), 0) in [(b.kind, b.partition, b.ordinal) for b in bench.breaches()]
    bench.grow(10)
    assert bench.seal().claim.records == 100  # it goes on with the history that it signed
    assert [(b.kind, b.partition) for b in bench.breaches(sealed.checkpoint)] == [
        ("rewritten", str(partition))
    ]

    bench.empty(topics.events, topics.checkpoints)
    bench.append(events[:50])
    with pytest.raises(Unproven, match="cut short or replaced"):
        bench.sealer()
    bench.files.last_seal.unlink()  # as on a standby's host
    with pytest.raises(Unproven, match="cut short or replaced"):
        bench.sealer()
    assert last_seal(bench.site)[0] is None
