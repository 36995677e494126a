import hashlib
import io
import json
import os
import subprocess
from pathlib import Path

import pytest
from e2e.clients import Relay, serving
from e2e.harness import COMMAND, archived, fetched, typed

from scanledger.schemas.denial import Denied
from scanledger.schemas.identity import document_hash


@pytest.fixture
def remote(plane, tenant, tmp_path):
    """The environment of a machine that has a token, and no home."""
    yield {"SCANLEDGER_HOME": str(tmp_path / "no-home"), "SCANLEDGER_TOKEN": plane.token(tenant)}
    assert not (tmp_path / "no-home").exists()


def lines_of(done):
    return {line["file"]: line for line in map(json.loads, done.stdout.splitlines())}


def names_in(folder):
    return sorted(file.name for file in folder.iterdir())


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def test_every_scan_gets_a_pdf_of_its_own_and_a_second_run_changes_nothing(plane, client, remote, tmp_path):
    scans, out = tmp_path / "scans", tmp_path / "out"
    names = ["a.pdf", "a.PDF", "deep/a.pdf", "no ending", "-r $(ü)\n\x1b[2J.pdf", os.fsdecode(b"caf\xe9.pdf")]
    files = [write(scans / name, typed()) for name in [*names, "x" * 250 + ".pdf"]]
    write(scans / "notes.txt", b"not a scan")
    write(scans / "._a.pdf", b"a resource fork")
    mine = write(out / "a.pdf", b"what was here before")

    with serving(relay := Relay(plane.url)) as url:
        done = plane.run("ingest", scans, "--out", out, "--json", "--url", url, env=remote)
        first, listing = lines_of(done), sorted(out.rglob("*"))
        again = plane.run("ingest", scans, "--out", out, "--url", url, env=remote)

    assert first.keys() == set(map(str, files)) and "Left out 1 " in done.stderr
    for file in files:
        line = first[str(file)]
        assert list(line) == ["file", "job", "state", "reason", "pages", "pdf"]
        assert (line["state"], line["reason"], line["pages"]) == ("archived", None, 1)
        status = client.status(line["job"])
        assert status.source_sha256 == hashlib.sha256(file.read_bytes()).hexdigest()
        assert status.output_sha256 == hashlib.sha256(Path(line["pdf"]).read_bytes()).hexdigest()
    assert first[str(scans / "deep/a.pdf")]["pdf"] == str(out / "deep/a.pdf")
    assert mine.read_bytes() == b"what was here before"
    assert len(relay.uploads) == len(client.call("GET", "/v1/jobs", dict)["jobs"]) == len(files)
    assert not any("bulk" in path for path in relay.uploads)
    assert sorted(out.rglob("*")) == listing
    assert all(line["job"] in again.stdout for line in first.values()) and "\x1b" not in again.stdout


def test_pdfs_written_among_the_scans_are_not_taken_for_scans_by_the_next_run(plane, tenant, tmp_path):
    sources = {str(write(tmp_path / name, typed())) for name in ("a.tif", "a.pdf", "deep/b.tif", "c.pdf")}
    command = ("ingest", tmp_path, "--out", tmp_path, "--tenant", tenant, "--json")
    first, listing = lines_of(plane.run(*command)), sorted(tmp_path.rglob("*"))
    assert first.keys() == sources
    assert (lines_of(plane.run(*command)), sorted(tmp_path.rglob("*"))) == (first, listing)
    assert lines_of(plane.run(*command, "--dry-run")).keys() == sources


def test_the_pdf_of_a_scan_that_is_erased_or_in_conflict_is_named_and_not_sent(plane, tenant, tmp_path):
    scans = [str(write(tmp_path / name, typed())) for name in ("a.tif", "b" * 200 + ".tif")]
    command = ("ingest", tmp_path, "--out", tmp_path, "--tenant", tenant, "--json")
    first = lines_of(plane.run(*command))
    plane.run("erase", first[scans[0]]["job"], "--reason", "gdpr")
    done = plane.run(*command, "--profile", "plain", status=1)
    reasons = {file: line["reason"] for file, line in lines_of(done).items()}
    assert reasons == {scans[0]: "erased", scans[1]: "conflict"}
    assert all(f"Left out {line['pdf']}," in done.stderr for line in first.values())


def test_linked_folders_are_read_once_and_their_pdfs_are_known_again(plane, tenant, tmp_path):
    write(tmp_path / "share/a.tif", typed())
    (scans := tmp_path / "scans").mkdir()
    (scans / "linked").symlink_to(tmp_path / "share")
    (scans / "linked/loop").symlink_to(scans)
    (scans / "up").symlink_to(write(tmp_path / "outside.pdf", typed()).parent)
    for _ in range(2):
        line = plane.json("ingest", scans, "--out", scans, "--tenant", tenant)
        assert (line["file"], line["pdf"]) == (str(scans / "linked/a.tif"), str(scans / "linked/a.pdf"))


def test_bad_files_are_named_and_the_good_ones_still_archived(plane, tenant, tmp_path):
    contents = {"good.pdf": typed(), "empty.pdf": b"", "text.jpg": b"hello", "cut.pdf": typed()[:100]}
    files = [write(tmp_path / name, content) for name, content in contents.items()]
    done = plane.run("ingest", *files, "--tenant", tenant, "--out", tmp_path / "out", "--json", status=1)
    good, empty, text, cut = (lines_of(done)[str(file)] for file in files)
    assert (good["state"], names_in(tmp_path / "out")) == ("archived", ["good.pdf"])
    assert (empty["state"], empty["reason"], empty["job"], empty["pdf"]) == ("rejected", "empty", None, None)
    assert (text["state"], text["reason"]) == ("rejected", "not-a-document")
    assert cut["state"] == "rejected" and cut["reason"] and cut["job"]


def test_what_cannot_run_says_why_and_exits_with_2(plane, remote, tmp_path):
    scan, url = write(tmp_path / "a.pdf", typed()), {"SCANLEDGER_URL": plane.url}
    for arguments, env, cause in (
        (["ingest", tmp_path / "missing.pdf"], remote | url, "is not a file or folder"),
        (["ingest", scan, scan, "--document", "d"], remote | url, "several files"),
        (["ingest", scan, "--profile", "nonesuch"], remote | url, "no such profile"),
        (["ingest", scan], remote | url | {"SCANLEDGER_TOKEN": "wrong"}, "token"),
        (["jobs", "--url", plane.url], {}, "Set SCANLEDGER_TOKEN"),
        (["ledger", "check"], url, "own services"),
        (["doctor"], remote | url, "own services"),
        (["audit", "restore", tmp_path], remote | url, "own services"),
    ):
        done = plane.run(*arguments, env=env, status=2)
        assert cause in done.stderr and not done.stdout


def test_ingest_says_that_it_waits_for_a_paused_tenant_and_then_goes_on(plane, tenant, remote, tmp_path):
    def resume_once_refused(method, path, forward):
        response = forward()
        if response.status_code == 429:
            plane.operator().call("DELETE", f"/v1/tenants/{tenant}/pause", object)
            response.headers["Retry-After"] = "1"
        return response

    plane.operator().call("PUT", f"/v1/tenants/{tenant}/pause", object)
    with serving(Relay(plane.url, resume_once_refused)) as url:
        scan = write(tmp_path / "a.pdf", typed())
        done = plane.run("ingest", scan, "--no-wait", "--json", "--url", url, env=remote)
    assert "Waiting 1 s" in done.stderr and json.loads(done.stdout)["job"]


def test_reprocess_makes_the_next_revision_from_the_stored_source(plane, client, remote, tmp_path):
    first = archived(client, metadata={"period": "wrong"})
    metadata = write(tmp_path / "m.json", '{"period": "2026"}'.encode("utf-16"))
    terms = ("--profile", "report", "--metadata", metadata, "--url", plane.url)
    second = plane.json("reprocess", first.job, *terms, env=remote)
    assert (second["state"], second["revision"], second["profile"]) == ("archived", 2, "report@1")
    assert second["source_sha256"] == first.source_sha256
    assert json.loads(fetched(client, second["job"], "metadata")) == {"period": "2026"}
    assert plane.json("status", first.job, "--url", plane.url, env=remote)["superseded_by"] == 2


def test_a_job_that_is_to_be_erased_is_not_reprocessed(client):
    held = archived(client)
    client.call("PUT", f"/v1/documents/{held.document}/holds/court", object, {"reason": "court"})
    client.call("POST", f"/v1/jobs/{held.job}/erasure", object, {"reason": "gdpr"})
    with pytest.raises(Denied, match="is erased, or is to be"):
        client.reprocess(held.job)


def test_a_token_that_cannot_wait_is_told_what_it_has_done(plane, tenant, client):
    job = archived(client).job
    env = {"SCANLEDGER_TOKEN": plane.token(tenant, "submit", "retrieve", "retrieve-source", "erase")}
    for command, *options in (("merge",), ("reprocess", "--revision", 2), ("erase", "--reason", "gdpr")):
        done = plane.run(command, job, *options, "--json", env=env, status=1)
        assert "was accepted" in done.stderr and "observe" in done.stderr
        assert client.status(json.loads(done.stdout)["job"])


def test_a_manifest_has_a_dry_run_resumes_without_uploading_and_reports_by_line(
    plane, client, remote, tmp_path
):
    for name in "abcd":
        write(tmp_path / "box" / f"{name}.pdf", typed())
    header = "file,id,revision,metadata.branch,original_date,policy\n"
    done_before = "box/a.pdf,claim-1,2,Köln,2015-03-04,seven-years\n"
    faulty = "box/gone.pdf,claim-3\nbox/c.pdf,claim-4,,,03/04/2015\nbox/d.pdf,claim-5,,,,nonesuch\n"
    manifest = tmp_path / "backfill.csv"

    with serving(relay := Relay(plane.url)) as url:

        def run(text, *options, status):
            manifest.write_text(text)
            done = plane.run(
                "ingest", "--manifest", manifest, "--json", "--url", url, *options, env=remote, status=status
            )
            lines = sorted(map(json.loads, done.stdout.splitlines()), key=lambda line: line["line"])
            return lines, [(line["line"], line["reason"] or line["state"]) for line in lines]

        (first,), _ = run(header + done_before, status=0)
        whole = header + done_before + "box/b.pdf,claim-2\n" + faulty
        faults = [(4, "unreadable"), (5, "invalid-line"), (6, "unknown-policy")]
        _, foreseen = run(whole, "--dry-run", "--out", tmp_path / "out", status=1)
        assert foreseen == [(2, "archived"), (3, "new"), *faults]
        assert len(relay.uploads) == 1 and not (tmp_path / "out").exists()

        lines, results = run(whole, "--out", tmp_path / "out", status=1)
        assert (
            results == [(2, "archived"), (3, "archived"), *faults] and "--date-order" in lines[3]["message"]
        )
        assert names_in(tmp_path / "out/box") == ["a.pdf", "b.pdf"]

        (changed,), _ = run(header + done_before.replace("Köln", "Bonn"), status=1)
        assert changed["reason"] == "conflict" and "metadata" in changed["message"]

    assert len(relay.uploads) == 2 and all("bulk=true" in path for path in relay.uploads)
    status = client.status(first["job"])
    assert (status.document, status.revision, status.policy) == ("claim-1", 2, "seven-years@1")
    assert json.loads(fetched(client, status.job, "metadata")) == {"branch": "Köln"}
    (source,) = (copy for copy in client.ledger(status.job).copies if copy.kind == "source")
    assert f"{source.keep_until:%F}" == "2022-03-04"


def test_a_lost_artifact_fails_its_own_line_and_no_other(plane, tenant, client, tmp_path):
    archived(client, write(tmp_path / "a.pdf", typed()), "lost", metadata={"branch": "Leeds"})
    write(tmp_path / "b.pdf", typed())
    (key,) = (key for key in plane.objects(document_hash(tenant, "lost")) if "metadata" in key)
    s3, bucket = plane.s3(), plane.site.buckets.documents
    stored = s3.get_object(bucket, key).read()
    manifest = write(tmp_path / "m.csv", b"file,id,metadata.branch\na.pdf,lost,Leeds\nb.pdf,sound,York\n")
    s3.remove_object(bucket, key)
    try:
        done = plane.run(
            "ingest", "--manifest", manifest, "--tenant", tenant, "--no-wait", "--json", status=1
        )
    finally:
        s3.put_object(bucket, key, io.BytesIO(stored), len(stored))
    lost, sound = (lines_of(done)[str(tmp_path / name)] for name in ("a.pdf", "b.pdf"))
    assert lost["reason"] == "artifact-lost" and sound["job"]


def test_the_drill_of_a_remote_plane_uses_its_region_and_the_tokens_tenant(plane, client, remote):
    (report,) = plane.json("drill", "--url", plane.url, env=remote)
    assert (report["region"], client.status(report["job"]).state) == (plane.region, "erased")


def test_credentials_that_are_sent_to_a_file_make_it_private(plane, tenant, tmp_path):
    command = [
        "principal",
        "issue",
        tenant,
        "--tenant",
        tenant,
        "--scopes",
        "observe",
        "--token-only",
        "--json",
    ]
    (saved := write(tmp_path / "client.json", b"")).chmod(0o644)
    with saved.open("wb") as file:
        subprocess.run([*COMMAND, *command], env=plane.environment, stdout=file, check=True)
    assert json.loads(saved.read_text())["token"] and saved.stat().st_mode & 0o777 == 0o600


def test_a_dry_run_starts_and_creates_nothing(tmp_path):
    files = [write(tmp_path / "a.pdf", typed()), write(tmp_path / "b.pdf", b"")]
    environment = os.environ | {"SCANLEDGER_HOME": str(tmp_path / "home")}
    command = [*COMMAND, "ingest", *files, "--dry-run", "--json"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert [lines_of(done)[str(file)]["state"] for file in files] == ["new", "rejected"]
    assert done.returncode == 1 and not (tmp_path / "home").exists()
