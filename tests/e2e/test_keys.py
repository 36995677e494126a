import itertools
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from e2e.conftest import SHARED_SETTINGS
from e2e.harness import fetched, typed

from scanledger.ledger import keys
from scanledger.ledger.keyring import Keyring, new_key, read_keyring, write_keyring
from scanledger.ledger.store import Store
from scanledger.schemas.control import TenantAdded
from scanledger.schemas.views import Status


class Interrupted(Exception):
    pass


def test_rotation_touches_no_document_and_is_safe_beside_an_erasure(deploy):
    plane = deploy().up("api", "core")
    plane.start("worker", "worker", "dispose")
    client, s3, buckets, source = plane.client("default"), plane.s3(), plane.site.buckets, typed()
    kept, *doomed = (client.submit(source, f"doc-{n}").job for n in range(9))
    places = [copy.placement for copy in client.ledger(kept).copies]
    stamps = lambda: [s3.stat_object(place.bucket, place.key).etag for place in places]  # noqa: E731
    before, old = stamps(), read_keyring(plane.site.master_key)
    with ThreadPoolExecutor() as pool:
        erased = pool.map(
            lambda job: client.call("POST", f"/v1/jobs/{job}/erasure", Status) and client.wait(job, 120),
            doomed,
        )
        plane.run("keys", "rotate")
        assert {status.state for status in erased} == {"erased"}
    new = read_keyring(plane.site.master_key)
    assert len(new.keys) == 1 and new != old and stamps() == before
    assert len(list(s3.list_objects(buckets.keys, recursive=True))) == 2  # one tenant key, one data key

    async def read_with_no_key_cached(inside):
        job = (await inside.reads.job(kept)).job
        return b"".join((await inside.open_box(job)).chunks(job.admission.source))

    assert plane.inside(read_with_no_key_cached) == fetched(client, kept, "source") == source


def test_a_rotation_can_be_interrupted_at_any_step(deploy, monkeypatch):
    site = deploy().site
    (store := Store(site.s3)).make_bucket(site.buckets.keys)
    fresh_keys = partial(keys.Keys, store, site.buckets.keys, site.master_key)
    fresh_keys().create_master()
    tenants = [TenantAdded(name, fresh_keys().new_tenant_key(name)) for name in ("acme", "other")]

    def tenant_keys():
        return list(map(fresh_keys().tenant_key, tenants))

    expected = tenant_keys()
    for survived in itertools.count():
        steps = itertools.count()

        def interruptible(real, steps=steps, survived=survived):
            def step(*arguments):
                if next(steps) == survived:
                    raise Interrupted
                return real(*arguments)

            return step

        with monkeypatch.context() as patch:
            for owner, name in ((keys, "write_keyring"), (Store, "put"), (Store, "destroy")):
                patch.setattr(owner, name, interruptible(getattr(owner, name)))
            try:
                fresh_keys().rotate()
                break
            except Interrupted:
                pass
        assert tenant_keys() == expected
        fresh_keys().rotate()
    assert (survived, tenant_keys()) == (6, expected)


@pytest.mark.parametrize("damage", ["missing", "wrong", "garbled"])
def test_a_missing_or_wrong_master_key_is_a_refusal_to_start_and_never_a_new_key(plane, deploy, damage):
    twin = deploy(SHARED_SETTINGS, region=plane.region)
    path = twin.site.master_key
    if damage == "wrong":
        write_keyring(path, Keyring((new_key(),)))
    elif damage == "garbled":
        path.write_text("hello")
    before = path.exists() and path.read_bytes()
    for command in [("setup",), ("api",), ("worker", "render")] if damage == "missing" else [("api",)]:
        assert "Restore" in twin.run(*command, status=2).stderr
    assert (path.exists() and path.read_bytes()) == before
