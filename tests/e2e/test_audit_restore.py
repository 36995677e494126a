"""The backup procedure: an export, the buckets and the keys, brought back on a cluster that has nothing."""

import shutil
from datetime import timedelta

import psycopg
import pytest
from confluent_kafka.admin import AdminClient
from e2e.harness import archived, eventually, fetched, typed

from scanledger.ledger.audit.checkpoints import Checkpoint
from scanledger.ledger.check import Checker
from scanledger.ledger.journal import Subject, claim
from scanledger.ledger.orphans import remove_orphans
from scanledger.log.admin import Admin
from scanledger.log.config import client_config
from scanledger.schemas import codec, events
from scanledger.schemas.denial import Denied
from scanledger.schemas.identity import document_hash
from scanledger.schemas.messages import Promotion
from scanledger.services import Outage


def lose_everything_but_the_store(plane):
    site, admin = plane.site, AdminClient(client_config(plane.site.kafka))
    plane.close()
    topics = lambda: [t for t in Admin(site.kafka).partitions() if t.startswith(site.topics.named(""))]  # noqa: E731
    for deleted in admin.delete_topics(topics()).values():
        deleted.result()
    eventually(lambda: not topics())
    with psycopg.connect(site.database.url, autocommit=True) as connection:
        connection.execute(f"DROP SCHEMA {site.database.schema} CASCADE")


def decide(plane, status, fact):
    event = claim(Subject("default", status.document, status.job), fact, "counsel", "court-order")
    return plane.inside(lambda inside: inside.journal.decide(event))


async def sweep(inside):
    faults = await Checker(inside, timedelta(hours=1), rehash=False).faults()
    return await remove_orphans(inside, faults, timedelta(0), "sweep")


def test_an_export_restores_and_nothing_is_served_or_deleted_until_it_is_reconciled(deploy, tmp_path):
    old, backup, source = deploy().up(), tmp_path / "backup", typed()
    client = old.operator("default")
    kept, erased = archived(client, source), archived(client)
    old.run("audit", "rotate-key")
    old.run("audit", "export", backup)
    promotions = lambda plane: {  # noqa: E731
        (p.id, p.job)
        for m in plane.records(plane.site.topics.promoted("default"))
        if (p := codec.decode(m.value(), Promotion))
    }

    later = archived(client)
    decide(old, erased, events.ErasureRequested())
    assert client.wait(erased.job, 60).state == "erased"
    published = eventually(lambda: found if len(found := promotions(old)) == 4 else None)
    lose_everything_but_the_store(old)
    stored = old.objects(document_hash("default", later.document))

    new = deploy(region=old.region)
    for name in ("master.key", "audit.key", "audit.pub"):
        shutil.copy(old.folder / name, new.folder)
    origin = new.json("audit", "restore", backup)["origin"]
    assert "needs one that has none" in new.run("audit", "restore", backup, status=2).stderr
    client = new.up().operator("default")

    assert client.status(kept.job).state == "archived"
    with pytest.raises(Denied, match="reconcile"):
        fetched(client, kept.job)
    for fact in (events.ErasureBegun(), events.DisposalBegun(()), events.Abandoned(stored[0])):
        with pytest.raises(Outage, match="reconcile"):
            decide(new, kept, fact)
    assert decide(new, kept, events.HoldPlaced("lost-with-the-log")).applied

    found = new.json("audit", "reconcile", "--confirm")
    assert found["erased_since"] == [erased.job]
    assert [stray["document"] for stray in found["accepted_since"]] == [later.document]
    assert fetched(client, kept.job, "source") == source
    assert client.wait(erased.job, 60).state == "erased"
    assert {fault.repaired for fault in new.inside(sweep)} == {False}
    assert new.objects(document_hash("default", later.document)) == stored

    again = eventually(lambda: found if len(found := promotions(new)) == 3 else None)
    assert {job for _, job in again & published} == {kept.job, erased.job}
    cited = Checkpoint.parse((backup / "checkpoint.txt").read_text())
    verified = new.json("audit", "verify", "--since", backup / "checkpoint.txt")
    assert (verified["origin"], verified["cites"]) == (origin, cited.citation) and origin != cited.origin
