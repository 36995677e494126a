import json
import os
import subprocess
import sys
from itertools import pairwise

import pytest
from audit import sealed
from msgspec.structs import asdict, replace

from scanledger.ledger.audit import folder, replayer
from scanledger.ledger.audit import verify as verifying
from scanledger.ledger.audit.notes import PublicKey, hand_over
from scanledger.ledger.audit.signing import KeyFiles
from scanledger.ledger.audit.verify import verify
from scanledger.schemas import codec
from scanledger.schemas.events import Event

KEY = sealed.signer()
LOG = sealed.judged(700)
GOOD = LOG[1]
AT = 120


def reworded(entry):
    return replace(
        entry, record=codec.encode(replace(codec.decode(entry.record, Event), principal="mallory"))
    )


TAMPERINGS = {
    "bytes": ("changed", AT, [*GOOD[:AT], reworded(GOOD[AT]), *GOOD[AT + 1 :]]),
    "verdict": ("changed", AT, [*GOOD[:AT], replace(GOOD[AT], verdict="held"), *GOOD[AT + 1 :]]),
    "number": ("changed", AT, [*GOOD[:AT], replace(GOOD[AT], number=99), *GOOD[AT + 1 :]]),
    "removal": ("removed", AT, [*GOOD[:AT], *GOOD[AT + 1 :]]),
    "cut": ("removed", AT, GOOD[:AT]),
    "forgery": ("inserted", AT, [*GOOD[:AT], reworded(GOOD[AT]), *GOOD[AT:]]),
    "repeat": ("inserted", AT, [*GOOD[:AT], GOOD[3], *GOOD[AT:]]),
    "addition": ("inserted", len(GOOD), [*GOOD, reworded(GOOD[-1])]),
    "swap": ("moved", AT, [*GOOD[:AT], GOOD[AT + 1], GOOD[AT], *GOOD[AT + 2 :]]),
    "delay": ("moved", AT, [*GOOD[:AT], *GOOD[AT + 1 :], GOOD[AT]]),
}


@pytest.fixture
def export(tmp_path):
    return sealed.export(tmp_path / "export", LOG, KEY, earlier=[sealed.checkpoint(LOG, KEY, 100)])


def breaches(path, key=KEY, earlier=()):
    result = verify(path, key.public, earlier)
    assert result.ok == (not result.breaches)
    return [(breach.kind, breach.partition, breach.ordinal) for breach in result.breaches]


def test_an_honest_export_verifies(export):
    result = verify(export, KEY.public, [sealed.checkpoint(LOG, KEY, 7)])
    assert (result.ok, result.records) == (True, 701)


@pytest.mark.parametrize("renumber", [True, False])
@pytest.mark.parametrize("how", TAMPERINGS)
def test_the_first_record_at_fault_is_named(export, how, renumber):
    kind, ordinal, entries = TAMPERINGS[how]
    sealed.write_records(export, 1, entries, renumber=renumber)
    assert breaches(export) == [(kind, "1", ordinal)]


@pytest.mark.parametrize("how", TAMPERINGS)
def test_forging_the_leaves_too_only_blurs_the_place(export, how):
    _, ordinal, entries = TAMPERINGS[how]
    sealed.write_records(export, 1, entries)
    sealed.write_leaves(export, 1, entries)
    ((_, partition, first),) = breaches(export)
    assert partition == "1" and 100 <= first <= len(entries) and (first <= ordinal or how == "removal")


def test_the_control_log_is_audited_like_the_rest(export):
    sealed.write_records(export, -1, [])
    assert breaches(export) == [("removed", "control", 0)]


def test_no_file_can_be_lost_or_damaged_unnoticed(export):
    for path in [*export.rglob("*.avro")]:
        whole = path.read_bytes()
        for damaged in (whole[:-30], whole[:-20] + bytes([whole[-20] ^ 1]) + whole[-19:], b""):
            path.write_bytes(damaged)
            assert breaches(export), path
        path.unlink()
        assert breaches(export), path
        path.write_bytes(whole)


def test_a_signed_verdict_that_the_rules_do_not_give_is_caught(tmp_path):
    export = sealed.export(tmp_path, LOG | {1: TAMPERINGS["verdict"][2]}, KEY)
    assert breaches(export) == [("misjudged", "1", AT)]


def test_a_kept_checkpoint_catches_a_log_that_was_rewritten_and_signed_again(tmp_path):
    export = sealed.export(tmp_path, LOG | {1: TAMPERINGS["bytes"][2]}, KEY)
    assert not breaches(export)
    assert breaches(export, earlier=[sealed.checkpoint(LOG, KEY, 200)]) == [("rewritten", "1", 0)]


def test_a_kept_checkpoint_catches_a_log_that_was_shortened_and_signed_again(tmp_path):
    export = sealed.export(tmp_path, LOG | {1: GOOD[:AT]}, KEY)
    assert not breaches(export)
    assert breaches(export, earlier=[sealed.checkpoint(LOG, KEY)]) == [("shortened", "1", AT)]


def test_an_export_passes_as_limited_only_for_whoever_expects_that_limit(export):
    manifest = export / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"tenant": "acme", "records": 0}))
    for partition in LOG:
        sealed.write_records(export, partition, [])
        (export / folder.leaves_file(partition)).unlink()
    (export / folder.CHECKPOINTS).unlink()
    assert breaches(export) == [("unproven", None, None)]
    assert not verify(export, KEY.public, tenant="other").ok
    assert not verify(export, KEY.public, tenant="acme", document="claim").ok
    assert verify(export, KEY.public, tenant="acme").ok


@pytest.mark.parametrize("name", ["records/7.avro", f"artifacts/{'a' * 64}/text.txt", "notes.txt"])
def test_a_file_that_is_no_part_of_the_export_is_named(export, name):
    (export / ".DS_Store").touch()
    (export / name).parent.mkdir(parents=True, exist_ok=True)
    (export / name).write_text("forged")
    (breach,) = verify(export, KEY.public).breaches
    assert breach.kind == "inserted" and name in breach.detail


def test_the_header_that_outsiders_read_the_records_by_must_be_true(export):
    ((key, true),) = folder.records_header().items()
    for header, found in (
        ("[]", [("unreadable", "1", 0)]),
        (true.replace('"principal"', '"bystander"'), [("unreadable", "1", 0)]),
        (true.replace('"doc": "', '"doc": "Reworded. '), []),
    ):
        sealed.write(export / folder.records_file(1), folder.ENTRY, map(asdict, GOOD), {key: header})
        assert breaches(export) == found


def test_a_home_stops_trusting_the_key_that_it_retired(tmp_path):
    files = KeyFiles(tmp_path / "master.key")
    files.create("local")
    retired = files.read().signer
    files.rotate()
    trusted, key = PublicKey.parse(files.public.read_text()), files.read()
    assert not verify(sealed.export(tmp_path / "forged", LOG, retired), trusted).ok
    assert verify(sealed.export(tmp_path / "true", LOG, key.signer, key.handovers), trusted).ok


def test_another_key_proves_nothing(export):
    assert breaches(export, sealed.signer()) == [("unproven", None, None)]


def test_a_checkpoint_cannot_be_edited(export):
    manifest = export / "manifest.json"
    manifest.write_text(manifest.read_text().replace("time 2026", "time 2025"))
    assert breaches(export) == [("unproven", None, None)]


def test_the_copy_to_keep_is_the_checkpoint_that_was_verified(export):
    (export / "checkpoint.txt").write_text(sealed.checkpoint(LOG, KEY, 3))
    assert breaches(export) == [("unproven", None, None)]


def test_every_key_of_the_log_leads_to_the_newest(tmp_path):
    keys = [KEY, sealed.signer(), sealed.signer()]
    handovers = tuple(hand_over(*pair) for pair in pairwise(keys))
    export = sealed.export(tmp_path, LOG, keys[2], handovers, [sealed.checkpoint(LOG, KEY, 9)])
    assert [breaches(export, key) for key in keys] == [[], [], []]


def test_neither_a_stranger_nor_a_retired_key_can_sign(tmp_path):
    thief, heir = sealed.signer(), sealed.signer()
    forged = hand_over(thief, thief).replace(str(thief.public), str(KEY.public), 1)
    for key, handovers in (
        (thief, (forged,)),
        (thief, (hand_over(KEY, heir), hand_over(sealed.signer(), thief))),
        (KEY, (hand_over(KEY, heir),)),
    ):
        assert breaches(sealed.export(tmp_path, LOG, key, handovers)) == [("unproven", None, None)]


def test_notes_agree_with_the_example_of_the_specification():
    """From c2sp.org/signed-note."""
    key = PublicKey.parse("example.com/foo+530d903a+AekyeRrm56hApGFkyQR4ZCbV54Id2LKaANYcrnKv3U2k")
    signature = "Uw2QOkn8srV1yJGh2VYRlL1Tnagv1YEq6TfXppzi2ONncAlTgK7Ztg1ERYNZXsYjOBH3mFXmRKuwHjG1Yu72IneyaQM="
    assert key.signed(f"This is an example message.\n\n— example.com/foo {signature}\n")
    assert not key.signed(f"This is another message.\n\n— example.com/foo {signature}\n")


def test_documents_that_left_memory_are_judged_alike(export, monkeypatch):
    monkeypatch.setattr(replayer, "_IN_MEMORY", 2)
    assert not breaches(export)


def test_several_processes_find_the_same(export, monkeypatch):
    monkeypatch.setattr(verifying, "_WORTH_PROCESSES", 1)
    sealed.write_records(export, 1, TAMPERINGS["swap"][2])
    assert breaches(export) == [("moved", "1", AT)]


def test_the_command_needs_only_the_folder_and_the_key(export, tmp_path):
    key, kept = tmp_path / "key.txt", tmp_path / "kept.txt"
    key.write_text(f"{KEY.public}\r\n", encoding="utf-8-sig")
    kept.write_text(sealed.checkpoint(LOG, KEY, 5), encoding="utf-8-sig", newline="\r\n")
    sealed.write_records(export, 1, TAMPERINGS["removal"][2])
    command = ["audit", "verify", export, "--key", key, "--since", kept, "--json"]
    environment = os.environ | {"SCANLEDGER_HOME": str(tmp_path / "none")}
    done = subprocess.run(
        [sys.executable, "-P", "-m", "scanledger", *command], env=environment, capture_output=True
    )
    assert done.returncode == 1, done.stderr
    assert [(b["kind"], b["ordinal"]) for b in json.loads(done.stdout)["breaches"]] == [("removed", AT)]
    assert not (tmp_path / "none").exists()
