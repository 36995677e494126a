import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from confluent_kafka import Producer
from e2e.harness import Deployment, eventually, typed, unique

from scanledger.log.config import client_config
from scanledger.schemas import codec
from scanledger.schemas.messages import Task

SETTINGS = "[intake]\ntenant_queue_seconds = 2\nuploads = 3\nspool_megabytes = 10\n[work]\nslots = 4\n"


@pytest.fixture(scope="module")
def plane(services, tmp_path_factory):
    """With no workers, so that what is queued stays queued."""
    with closing(Deployment(tmp_path_factory.mktemp("capacity"), services, SETTINGS)) as own:
        yield own.up("api", "core")


def put(http, content=None, document=None, **terms):
    return http.put(
        f"/v1/documents/{document or unique('doc')}/revisions/1", content=content or typed(), params=terms
    )


def test_the_dispatcher_sends_a_bounded_number_of_tasks_and_keeps_room_beside_a_backfill(plane, tenant):
    http, topic = plane.http(tenant), plane.site.topics.named("validate")
    backfill = {put(http, bulk=True).json()["job"] for _ in range(8)}
    urgent = put(http).json()["job"]

    def sent():
        return {codec.decode(message.value(), Task).job for message in plane.records(topic)}

    eventually(lambda: urgent in sent())
    assert len(sent() & backfill) <= 4


def test_a_tenant_with_too_old_a_queue_is_told_how_long_to_wait_and_no_one_else_is(plane, tenant):
    http, source = plane.http(tenant), typed()
    put(http, source, "first")
    answers = [put(http) for _ in range(8)]
    refused = answers[-1]
    assert (answers[0].status_code, refused.status_code, refused.json()["reason"]) == (202, 429, "queue-full")
    assert 1 <= int(refused.headers["Retry-After"]) <= 2
    assert put(http, source, "first").status_code == 200
    assert put(http, bulk=True).status_code == 202
    assert put(plane.http(plane.add_tenant())).status_code == 202


def test_queue_age_goes_by_pages_not_by_jobs(plane, tenant):
    http = plane.http(tenant)
    assert put(http, typed() + b"\n" * 4_000_000).status_code == 202
    eventually(lambda: put(http, b"not a document").status_code == 429)


def test_submissions_that_wait_in_the_topic_count_toward_queue_age(plane, tenant):
    http, producer = plane.http(tenant), Producer(client_config(plane.site.kafka))
    for _ in range(10):
        producer.produce(plane.site.topics.submissions(tenant), b"waiting")
    assert producer.flush(30) == 0
    eventually(lambda: put(http, b"not a document").status_code == 429)


@pytest.mark.parametrize(
    ("uploads", "size", "for_others"), [(3, 1000, 429), (1, 4_999_900, 429), (2, 1_874_950, 202)]
)
def test_concurrent_uploads_and_spool_space_are_bounded(plane, tenant, uploads, size, for_others):
    http, begun, go_on = plane.http(tenant), threading.Semaphore(0), threading.Event()

    def slowly():
        yield b"x"
        begun.release()
        go_on.wait(60)
        yield b"x" * (size - 1)

    def upload():
        path = f"/v1/documents/{unique('doc')}/revisions/1?bulk=true"
        return http.put(path, content=slowly(), headers={"Content-Length": str(size)}).status_code

    with ThreadPoolExecutor() as pool:
        slow = [pool.submit(upload) for _ in range(uploads)]
        assert all(begun.acquire(timeout=60) for _ in slow)
        http.get("/v1/jobs")  # by its answer, the uploads have been taken up
        eventually(lambda: put(http, b"x" * 200, bulk=True).json()["reason"] == "busy")
        assert put(plane.http(plane.add_tenant())).status_code == for_others
        go_on.set()
    assert [one.result() for one in slow] == [415] * uploads
    assert put(http, bulk=True).status_code == 202
