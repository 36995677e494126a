"""The one-page preview: bounded, and without a trace."""

import asyncio
import io
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pikepdf
import pytest
from e2e.harness import eventually, typed
from fastapi import Request
from PIL import Image

from scanledger.api import preview
from scanledger.ledger.access import authenticate
from scanledger.schemas.denial import Denied


def tiff(*shades):
    first, *rest = (Image.new("L", (300, 200), shade) for shade in shades)
    first.save(out := io.BytesIO(), "TIFF", save_all=True, append_images=rest, dpi=(100, 100))
    return out.getvalue()


def locked():
    with pikepdf.open(io.BytesIO(typed())) as pdf:
        pdf.save(out := io.BytesIO(), encryption=pikepdf.Encryption(user="secret", owner="secret"))
    return out.getvalue()


def drawn(response):
    assert response.status_code == 200, response.text
    return Image.open(io.BytesIO(response.content), formats=["PNG"]).convert("L")


def unnamed_files(plane):
    """What the API has open in the spool, which no listing shows."""
    found = []
    for descriptor in Path(f"/proc/{plane.processes['api'].pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            found.append(descriptor.readlink())
    return [path for path in found if path.parent == plane.site.spool]


@pytest.fixture(scope="module")
def http(plane):
    with plane.http(plane.add_tenant(), "submit") as connected:
        yield connected


def test_the_page_that_is_asked_for_is_drawn(http):
    shades = range(10, 250, 10)
    for page in (1, 23):
        response = http.post("/v1/preview", params={"page": page}, content=tiff(*shades))
        assert drawn(response).getextrema() == (shades[page - 1],) * 2
    assert (response.headers["Page-Count"], response.headers["Cache-Control"]) == ("24", "no-store")
    pdf = typed(*[" "] * 29, "Only the last page has print")
    blank, last = (drawn(http.post("/v1/preview", params={"page": n}, content=pdf)) for n in (29, 30))
    assert blank.getextrema() == (255, 255) and last.getextrema()[0] < 100


def test_a_preview_leaves_the_log_the_buckets_and_the_spool_as_they_were(plane, tenant, tmp_path):
    site, s3 = plane.site, plane.s3()

    def everything():
        log = [len(plane.records(topic)) for topic in (site.topics.events, site.topics.control)]
        inbox = [found.object_name for found in s3.list_objects(site.buckets.inbox, recursive=True)]
        return log, plane.objects(), inbox, list(site.spool.iterdir()), unnamed_files(plane)

    (source := tmp_path / "note.pdf").write_bytes(typed())
    # Earlier tests' jobs may still be clearing their temporary files away.
    before = eventually(lambda: (seen := everything()) == everything() and seen)
    plane.run("preview", source, "--out", tmp_path / "note.png", "--tenant", tenant)
    assert Image.open(tmp_path / "note.png").format == "PNG"
    assert everything() == before


@pytest.mark.parametrize(
    ("file", "page", "status", "reason"),
    [
        (bytes, 1, 422, "empty"),
        (lambda: b"just some words", 1, 415, "not-a-document"),
        (lambda: typed()[:400], 1, 422, "truncated"),
        (locked, 1, 422, "password-protected"),
        (typed, 2, 422, "no-preview"),
        (lambda: bytes(preview.MEGABYTES * 1_000_000 + 1), 1, 413, "too-large"),
        (lambda: iter([bytes(1_000_000)] * (preview.MEGABYTES + 1)), 1, 413, "too-large"),
    ],
)
def test_bad_input_gets_the_validators_reason(http, file, page, status, reason):
    response = http.post("/v1/preview", params={"page": page}, content=file())
    assert (response.status_code, response.json()["reason"]) == (status, reason)


def test_a_preview_needs_the_scope_submit(plane, tenant):
    assert plane.http(tenant, "retrieve").post("/v1/preview", content=typed()).status_code == 403


def test_past_the_bound_a_preview_is_told_when_to_come_back(plane, http):
    bound, go_on = plane.home.settings.work.cores, threading.Event()

    def slowly():
        yield b"not a"
        go_on.wait(60)
        yield b" document"

    def post(content):
        return http.post("/v1/preview", content=content)

    with ThreadPoolExecutor(bound) as pool:
        sent = [pool.submit(post, slowly()) for _ in range(bound)]
        try:
            eventually(lambda: len(unnamed_files(plane)) >= bound)
            busy = post(typed())
        finally:
            go_on.set()
    assert (busy.status_code, busy.headers["Retry-After"]) == (429, "1")
    assert [future.result().status_code for future in sent] == [415] * bound
    assert drawn(post(typed()))


def test_a_preview_that_takes_too_long_is_ended_and_frees_its_turn(plane, tenant, monkeypatch):
    monkeypatch.setattr(preview, "SECONDS", 0.01)

    async def never():
        await asyncio.Event().wait()

    async def stalled(inside):
        caller = await authenticate(inside, plane.token(tenant, "submit"))
        call = SimpleNamespace(settings=plane.home.settings, plane=inside, caller=caller)
        for _ in range(call.settings.work.cores + 1):
            with pytest.raises(Denied) as denied:
                await preview.preview(Request({"type": "http", "headers": []}, never), preview.Wanted(), call)
            assert denied.value.problem.reason == "timed-out"

    plane.inside(stalled)
