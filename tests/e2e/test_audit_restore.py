"""The backup procedure: an export, the buckets and the keys, brought back on a cluster that has nothing."""

import shutil
from argparse import Namespace
from contextlib import nullcontext
from datetime import timedelta

import psycopg
import pytest
from audit import sealed
from e2e.harness import archived, eventually, fetched, typed
from msgspec.structs import replace

from scanledger.cli import audit_operate
from scanledger.home import Home
from scanledger.ledger.audit import restore
from scanledger.ledger.audit.checkpoints import Checkpoint
from scanledger.ledger.check import Checker
from scanledger.ledger.journal import Subject, claim
from scanledger.ledger.mending import mend
from scanledger.ledger.store import Store
from scanledger.log.admin import Admin, plane_topics
from scanledger.schemas import codec, events
from scanledger.schemas.denial import Denied
from scanledger.schemas.identity import document_hash
from scanledger.schemas.messages import Promotion
from scanledger.schemas.views import Status
from scanledger.services import Outage, SetupError

LONG = '[policies.long]\nsource = { owner = "legal", minimum_days = 100 }\n'


def lose_everything_but_the_store(plane):
    site, admin = plane.site, Admin(plane.site.kafka)
    plane.close()
    admin.delete(topic for topic in admin.partitions() if topic.startswith(site.topics.named("")))
    with psycopg.connect(site.database.url, autocommit=True) as connection:
        connection.execute(f"DROP SCHEMA {site.database.schema} CASCADE")


def cut_short(*_):
    raise Outage("The power failed.")


def decide(plane, status, fact):
    event = claim(Subject("default", status.document, status.job), fact, "counsel", "court-order")
    return plane.inside(lambda inside: inside.journal.decide(event))


async def sweep(inside):
    faults = await Checker(inside, timedelta(hours=1), rehash=False).faults()
    return await mend(inside, faults, timedelta(0), "sweep")


def test_an_export_restores_and_nothing_is_served_or_deleted_until_it_is_reconciled(
    deploy, tmp_path, monkeypatch
):
    old, backup, source = deploy(LONG).up(), tmp_path / "backup", typed()
    client = old.operator("default")
    kept, erased = archived(client, source), archived(client)
    doomed = archived(client, policy="long")
    decide(old, doomed, events.ErasureRequested())
    expired = archived(client)
    bundle = client.wait(
        client.call("POST", "/v1/bundles", Status, body={"pieces": [{"job": expired.job}]}).job
    )
    old.run("audit", "rotate-key")
    old.stop("worker")
    redone = client.submit(typed(), "under-way")
    old.run("audit", "export", backup)
    promotions = lambda plane: {  # noqa: E731
        (p.id, p.job)
        for m in plane.records(plane.site.topics.promoted("default"))
        if (p := codec.decode(m.value(), Promotion))
    }

    old.start("worker")
    later = archived(client)
    decide(old, erased, events.ErasureRequested())
    assert client.wait(erased.job, 60).state == "erased"
    published = eventually(lambda: found if len(found := promotions(old)) == 8 else None)
    assert len(list(client.subscribe(tmp_path / "mark", idle=0))) == 8
    lose_everything_but_the_store(old)
    Store(old.site.s3).destroy(old.site.buckets.keys, document_hash("default", expired.document))
    stored = old.objects(document_hash("default", later.document))

    new = deploy(LONG, region=old.region)
    for name in ("master.key", "audit.key", "audit.pub"):
        shutil.copy(old.folder / name, new.folder)
    with monkeypatch.context() as patch, pytest.raises(Outage):
        patch.setattr(restore, "_project", cut_short)
        restore.restore(new.site, backup, "operator")
    with pytest.raises(SetupError, match="restore has not finished"):
        Admin(new.site.kafka).check(plane_topics(new.site.topics, 3, 1))
    origin = new.json("audit", "restore", backup)["origin"]
    assert "needs one that has none" in new.run("audit", "restore", backup, status=2).stderr
    with psycopg.connect(new.site.database.url) as database:
        assert database.execute(
            "SELECT to_regnamespace(%s)", [new.site.database.search_schema]
        ).fetchone() == (None,)
    client = new.up().operator("default")

    assert client.status(kept.job).state == "archived"
    with pytest.raises(Denied, match="reconcile"):
        fetched(client, kept.job)
    for fact in (events.ErasureBegun(), events.DisposalBegun(()), events.Abandoned(stored[0])):
        with pytest.raises(Outage, match="reconcile"):
            decide(new, kept, fact)
    assert decide(new, kept, events.HoldPlaced("lost-with-the-log")).applied

    assert list(client.subscribe(tmp_path / "fresh", idle=1)) == [] and not promotions(new)

    found = new.json("audit", "reconcile", "--confirm")
    assert found["pending_erasures"] == [doomed.job]
    assert (found["erased_since"], found["incomplete"]) == ([erased.job], [expired.job])
    assert [stray["document"] for stray in found["accepted_since"]] == [later.document]
    assert fetched(client, kept.job, "source") == source
    assert client.wait(erased.job, 60).state == "erased"
    assert {fault.repaired for fault in new.inside(sweep)} == {False}
    assert new.objects(document_hash("default", later.document)) == stored

    assert client.wait(redone.job, 60).state == client.status(bundle.job).state == "archived"
    again = eventually(lambda: found if len(found := promotions(new)) == 7 else None)
    assert again == {(id, job) for id, job in published if job != later.job}
    assert {(p.id, p.job) for p in client.subscribe(tmp_path / "mark", idle=0)} == again
    assert list(client.subscribe(tmp_path / "mark", idle=0)) == []
    cited = Checkpoint.parse((backup / "checkpoint.txt").read_text())
    verified = new.json("audit", "verify", "--since", backup / "checkpoint.txt")
    assert (verified["origin"], verified["cites"]) == (origin, cited.citation) and origin != cited.origin


@pytest.mark.parametrize(("forge_seals", "status"), [(True, 0), (False, 1)])
def test_a_sealed_verdict_that_is_wrong_bars_no_restore_but_a_changed_one_does(
    tmp_path, monkeypatch, forge_seals, status
):
    key, log, restored = sealed.signer(), sealed.judged(40), []
    wrong = [*log[1][:-1], replace(log[1][-1], verdict="held")]
    export = sealed.export(tmp_path / "export", log | {1: wrong} if forge_seals else log, key)
    sealed.write_records(export, 1, wrong)
    monkeypatch.setenv("SCANLEDGER_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(audit_operate, "_services", nullcontext)
    monkeypatch.setattr(Home, "site", lambda _: None)
    monkeypatch.setattr(restore, "restore", lambda _, path, __: restored.append(path))
    assert audit_operate.restore(Namespace(folder=export, key=str(key.public), json=True)) == status
    assert restored == ([export] if forge_seals else [])
