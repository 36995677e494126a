"""Each feature through each interface that has it, at a usual size and at ten times that.

Each size has a fresh stack, so whatever covers the whole plane has about ten times as much to cover. The
documents are seeded and born-digital, so that OCR does not hide the rest. A ratio over 10 means that time
outgrows the input.
"""

import io
import json
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import count, islice
from pathlib import Path
from typing import NamedTuple, TypeVar

from benchmarks import administration
from benchmarks.figures import duration, row, table
from benchmarks.inputs import Given, born_digital
from benchmarks.local import PATIENCE, caught_up, local_stack, settled, submit
from benchmarks.trial import CLI, CLIENT, HTTP, KAFKA, TENANT, Reading, Trial, trial_on
from scanledger.corpus.texts import PORTS
from scanledger.schemas.checks import Check

T = TypeVar("T")
R = TypeVar("R")

_SETTINGS = """
[profiles.strict]
required_fields = [{ name = "stamp", pattern = "STAMP-[0-9]+" }]

[policies.other]

[policies.open]
evaluation = true
"""
_SENDERS = 4
_seeds = count()


class Sizes(NamedTuple):
    pages: int
    """Of a long document."""
    batch: int
    """One-page documents that are handled together."""
    pieces: int
    """Sources of a merge, results of a split, and revisions of a document."""


def run(given: Given) -> None:
    usual = Sizes(given.size(30, 2), given.size(20, 2), given.size(5, 2))
    small, large = measure(usual), measure(Sizes(*(10 * size for size in usual)))
    table("Feature", "Through", "Usual", "Takes", "Ten times", "Takes", "Ratio", "CPU then", "Ratio of CPU")
    for (feature, interface), one in sorted(small.items(), key=lambda item: item[0][0]):
        ten = large[feature, interface]
        times = (one.size, duration(one.seconds), ten.size, duration(ten.seconds), ten.seconds / one.seconds)
        row(feature, interface, *times, duration(ten.cpu), ten.cpu / one.cpu if one.cpu >= 0.05 else "")


def measure(sizes: Sizes) -> dict[tuple[str, str], Reading]:
    with local_stack(_SETTINGS) as local:
        with trial_on(local) as trial:
            among = _use(trial, sizes)
            administration.govern(trial, sizes.pieces)
        local.run("audit", "export", backup := local.folder / "backup")
        administration.restore(trial, backup, among)
        return trial.readings


def _use(trial: Trial, sizes: Sizes) -> str:
    """Says how large the plane has become."""
    for send in _SENDING.values():  # to warm the children, and the Kafka client
        send(trial, _written(trial, _SENDERS))
    long = _send_and_repeat(trial, "a document", f"{sizes.pages} pages", 1, sizes.pages)
    batches = _send_and_repeat(trial, "a folder", f"{sizes.batch} files", sizes.batch, 1)
    backfill = _backfill(trial, sizes.batch)
    reviewed = _review(trial, sizes.batch)
    _remake(trial, long, batches, sizes)
    _read_a_job(trial, long[CLIENT][0], sizes.pages)
    _revise(trial, sizes.pieces)
    _hold(trial, backfill)
    among = _read_the_plane(trial, backfill[-1])
    _erase(trial, [job for jobs in batches.values() for job in jobs] + backfill, reviewed)
    return among


def _at_once(action: Callable[[T], R], items: Iterable[T]) -> list[R]:
    with ThreadPoolExecutor(_SENDERS) as pool:
        return list(pool.map(action, items))


def _written(trial: Trial, files: int, pages: int = 1) -> list[Path]:
    """New documents, in a folder of their own, each named for its id."""
    (folder := trial.local.folder / f"in-{next(_seeds)}").mkdir()
    paths = {folder / f"doc-{seed}.pdf": seed for seed in islice(_seeds, files)}
    for path, seed in paths.items():
        path.write_bytes(born_digital(pages, seed, lines=45 if pages > 1 else 10))
    return list(paths)


def _jobs_in(output: str) -> list[str]:
    return [json.loads(line)["job"] for line in output.splitlines()]


def _by_cli(trial: Trial, files: list[Path]) -> list[str]:
    return _jobs_in(trial.local.run("ingest", files[0].parent, "--json"))


def _by_http(trial: Trial, files: list[Path]) -> list[str]:
    def put(file: Path) -> str:
        path = f"/v1/documents/{file.stem}/revisions/1"
        return str(trial.http("PUT", path, params=TENANT, content=file.read_bytes())["job"])

    _at_once(trial.await_state, jobs := _at_once(put, files))
    return jobs


def _by_client(trial: Trial, files: list[Path]) -> list[str]:
    jobs = _at_once(lambda file: trial.client.submit(file, file.stem).job, files)
    return _at_once(lambda job: settled(trial.client, job).job, jobs)


def _by_kafka(trial: Trial, files: list[Path]) -> list[str]:
    tickets = [trial.kafka.send(file, file.stem, profile="default", policy="keep") for file in files]
    assert all(trial.kafka.wait(ticket, PATIENCE).state == "archived" for ticket in tickets)
    return [ticket.job for ticket in tickets]


_SENDING = {CLI: _by_cli, HTTP: _by_http, CLIENT: _by_client, KAFKA: _by_kafka}


def _send_and_repeat(trial: Trial, what: str, size: str, files: int, pages: int) -> dict[str, list[str]]:
    jobs = {}
    for interface, send in _SENDING.items():
        paths = _written(trial, files, pages)
        with trial.timing(f"Archive {what}", interface, size):
            jobs[interface] = send(trial, paths)
        caught_up(trial.client)
        with trial.timing(f"Repeat {what}", interface, size):
            assert sorted(send(trial, paths)) == sorted(jobs[interface])
    return jobs


def _backfill(trial: Trial, files: int) -> list[str]:
    paths, size = _written(trial, files), f"{files} lines"
    lines = (f"{path.name},{path.stem},{PORTS[n % len(PORTS)]},2015-03-24" for n, path in enumerate(paths))
    manifest = paths[0].with_name("manifest.csv")
    manifest.write_text("\n".join(["file,id,metadata.port,original_date", *lines]))
    with trial.timing("Backfill, dry run", CLI, size):
        trial.local.run("ingest", "--manifest", manifest, "--dry-run")
    with trial.timing("Backfill", CLI, size):
        return _jobs_in(trial.local.run("ingest", "--manifest", manifest, "--json"))


def _review(trial: Trial, files: int) -> list[str]:
    terms = {"because": Check.FIELD_MISSING, "reason": "seen"}
    releases: dict[str, Callable[[], object]] = {
        CLI: lambda: trial.local.run("review", "release", *(f"--{k}={v}" for k, v in terms.items())),
        HTTP: lambda: trial.http("POST", "/v1/reviews/release", json=terms | TENANT),
    }
    released = []
    for interface, release in releases.items():
        jobs = _at_once(lambda file: submit(trial.client, file, profile="strict"), _written(trial, files))
        _at_once(lambda job: settled(trial.client, job, "review"), jobs)
        with trial.timing("Review: release", interface, f"{files} jobs"):
            release()
        released += _at_once(lambda job: settled(trial.client, job).job, jobs)
    return released


def _remake(trial: Trial, long: dict[str, list[str]], batches: dict[str, list[str]], sizes: Sizes) -> None:
    pages, pieces, each = f"{sizes.pages} pages", sizes.pieces, sizes.pages // sizes.pieces
    ranges = [(n * each + 1, (n + 1) * each) for n in range(pieces)]
    with trial.timing("Reprocess", CLI, pages):
        trial.local.run("reprocess", long[CLI][0])
    with trial.timing("Reprocess", HTTP, pages):
        trial.await_state(trial.http("POST", f"/v1/jobs/{long[HTTP][0]}/reprocess")["job"])
    with trial.timing("Reprocess", CLIENT, pages):
        settled(trial.client, trial.client.reprocess(long[KAFKA][0]).job)
    with trial.timing("Split", CLI, f"{pages} in {pieces}"):
        trial.local.run("split", long[CLI][0], "--ranges", ",".join(f"{a}-{b}" for a, b in ranges))
    with trial.timing("Split", HTTP, f"{pages} in {pieces}"):
        made = trial.http("POST", f"/v1/jobs/{long[HTTP][0]}/split", json={"ranges": ranges})
        _at_once(trial.await_state, [status["job"] for status in made])
    with trial.timing("Merge", CLI, f"{pieces} jobs"):
        trial.local.run("merge", *batches[CLI][:pieces])
    with trial.timing("Merge", HTTP, f"{pieces} jobs"):
        wanted = {"pieces": [{"job": job} for job in batches[HTTP][:pieces]]}
        trial.await_state(trial.http("POST", "/v1/bundles", json=wanted)["job"])


def _read_a_job(trial: Trial, job: str, pages: int) -> None:
    client, path, size, out = trial.client, f"/v1/jobs/{job}", f"{pages} pages", trial.local.folder / "out"
    caught_up(client, [job])
    trial.read("Status", size, ["status", job], path, lambda: client.status(job))
    then = datetime.now(UTC).strftime("%FT%T.%fZ")
    trial.read("Status at a time", size, ["status", job, "--at", then], f"{path}/at?time={then}")
    trial.read("History", size, ["history", job], f"{path}/history", lambda: client.history(job))
    trial.read("Ledger", size, ["ledger", job], f"{path}/ledger", lambda: client.ledger(job))
    trial.read("Receipt", size, ["audit", "receipt", job], f"{path}/receipt")
    fetch = ["fetch", job, "--out", out]
    trial.read("Fetch", size, fetch, f"{path}/artifacts/pdf", lambda: client.download(job, out))
    (file,) = _written(trial, 1, pages)
    preview = ["preview", file, "--page", pages, "--out", out]
    trial.read("Preview a file", size, preview, client=lambda: client.preview(file, pages))
    with trial.timing("Fetch a page's image", CLIENT, size):
        client.fetch(job, io.BytesIO(), "page-image", page=pages)
    with trial.timing("Fetch one job often", CLIENT, f"{pages} times"):
        for _ in range(pages):
            client.fetch(job, io.BytesIO(), "evidence")


def _revise(trial: Trial, revisions: int) -> None:
    files, size = _written(trial, revisions), f"{revisions} revisions"
    with trial.timing("Revise a document", CLIENT, size):
        sent = (trial.client.submit(file, "revised", number) for number, file in enumerate(files, 1))
        jobs = [settled(trial.client, status.job).job for status in sent]
    trial.read("List revisions", size, http="/v1/documents/revised?tenant=default")
    administration.move_and_score(trial, "revised", jobs)


def _listed(trial: Trial, jobs: list[str]) -> Path:
    (path := trial.local.folder / "list").write_text("\n".join(jobs))
    return path


def _hold(trial: Trial, jobs: list[str]) -> None:
    for action in ("place", "release"):
        with trial.timing(f"Hold: {action}", CLI, f"{len(jobs)} jobs"):
            trial.local.run("hold", action, "--list", _listed(trial, jobs), "--reason", "first")
        with trial.timing(f"Hold: {action}", HTTP, f"{len(jobs)} jobs"):
            answers = trial.http("POST", f"/v1/holds/second/{action}", json={"jobs": jobs} | TENANT)
        assert not any(answer["problem"] for answer in answers["answers"])


def _read_the_plane(trial: Trial, last: str) -> str:
    caught_up(trial.client, [last])
    jobs = len(trial.http("GET", "/v1/audit/report", params=TENANT))
    size, page, export = f"among {jobs:,} jobs", jobs // 2, trial.local.folder / "export"
    trial.read("List jobs", f"{page} jobs", ["jobs", "--limit", page], f"/v1/jobs?limit={page}")
    trial.read("Search", size, ["search", PORTS[0]], f"/v1/search?tenant=default&q={PORTS[0]}")
    trial.read("Stats", size, ["stats"], "/v1/stats")
    trial.read("Metrics", size, http="/metrics")
    trial.read("Audit: report", size, ["audit", "report"], "/v1/audit/report?tenant=default&format=csv")
    trial.read("Audit: checkpoint", size, ["audit", "checkpoint"], "/v1/audit/checkpoint")
    trial.read("Audit: export", size, http="/v1/audit/export")
    trial.read("Help", size, ["--help"])
    _subscribe(trial, jobs)
    for feature, command in {
        "Audit: export and verify": ("audit", "export", export),
        "Audit: verify an export": ("audit", "verify", export),
        "Audit: verify the plane": ("audit", "verify"),
        "Ledger check": ("ledger", "check"),
        "Doctor": ("doctor",),
        "Drill": ("drill",),
        "Rotate the master key": ("keys", "rotate"),
        "Replay": ("replay",),
    }.items():
        with trial.timing(feature, CLI, size):
            trial.local.run(*command)
    return size


def _subscribe(trial: Trial, promotions: int) -> None:
    size = f"{promotions:,} promotions"
    with trial.timing("Subscribe", HTTP, size):
        feed = trial.http("GET", "/v1/promotions", params=TENANT)
        while feed["more"]:
            feed = trial.http("GET", "/v1/promotions", params=TENANT | {"after": feed["next"]})
    with trial.timing("Subscribe", CLIENT, size):
        assert len(list(trial.client.subscribe(trial.local.folder / "cursor", idle=0))) == promotions
    with trial.timing("Subscribe", KAFKA, size):
        assert len(list(islice(trial.kafka.subscribe("trial", idle=30), promotions))) == promotions


def _erase(trial: Trial, some: list[str], others: list[str]) -> None:
    with trial.timing("Erase", CLI, f"{len(some):,} jobs"):
        trial.local.run("erase", "--list", _listed(trial, some), "--reason", "test")
    with trial.timing("Erase", HTTP, f"{len(others):,} jobs"):
        trial.http("POST", "/v1/erasures", json={"jobs": others} | TENANT)
        _at_once(lambda job: trial.await_state(job, "erased"), others)
    trial.read("Certificate", "1 job", ["certificate", some[-1]], f"/v1/jobs/{some[-1]}/erasure")
