"""Any bytes give a result or the parser's own error, and nothing that was damaged verifies."""

import io
import os
import shutil
import tracemalloc
import zlib
from contextlib import suppress
from types import SimpleNamespace

import fastavro
import msgspec
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from stored.sample import SAMPLES

from scanledger.ledger.audit import folder
from scanledger.ledger.audit.checkpoints import Checkpoint
from scanledger.ledger.audit.notes import PublicKey, Unproven, lineage, text_of
from scanledger.ledger.audit.receipts import check_receipt
from scanledger.ledger.audit.signing import KeyFiles
from scanledger.ledger.audit.verify import verify
from scanledger.ledger.keyring import read_keyring
from scanledger.ledger.keys import DATA_KEY, TENANTS, Keys, Lost
from scanledger.ledger.search_words import clauses_of, snippet_of, words_of
from scanledger.ledger.store import Missing
from scanledger.ledger.vault import Box
from scanledger.projections.batch import Batch, Record
from scanledger.schemas import codec
from scanledger.schemas.audit import Receipt
from scanledger.schemas.base import MALFORMED_JSON
from scanledger.schemas.control import ControlEvent, TenantAdded
from scanledger.schemas.events import Accepted, Event
from scanledger.schemas.fold.records import read_record, stream_of
from scanledger.schemas.messages import Outcome, Promotion, Submission, Task
from scanledger.schemas.search import LONGEST_QUERY
from scanledger.services import SetupError

SAMPLE = SAMPLES[-1]
HOME = SAMPLE.path / "home"
KEY = PublicKey.parse((HOME / "audit.pub").read_text())
SIGNED = SAMPLE.json("export/manifest")
RECEIPT = (SAMPLE.path / "receipt.json").read_bytes()
KINDS = {
    "events": Event,
    "control": ControlEvent,
    "render": Task,
    "submissions.acme": Submission,
    "promoted.acme": Promotion,
    "outcomes.acme": Outcome,
}
RECORDS = {topic: SAMPLE.records(topic) for topic in KINDS}
EVENTS = [codec.decode(record, Event) for record in RECORDS["events"]]
OBJECTS = {row["key"]: row["value"] for row in SAMPLE.rows("buckets")}
ACME = next(
    event.fact
    for event in (codec.decode(record, ControlEvent) for record in RECORDS["control"])
    if isinstance(event.fact, TenantAdded) and event.fact.tenant == "acme"
)
ADMITTED = next(e.fact for e in EVENTS if isinstance(e.fact, Accepted) and e.document == "held")
MEGABYTE = 1024 * 1024


def avro(kind, value):
    fastavro.schemaless_writer(written := io.BytesIO(), kind, value)
    return written.getvalue()


_SPLICES = st.one_of(
    st.binary(max_size=3),
    st.sampled_from([b"\n", b"\n\n", b" ", b"0", b"9" * 30, b"A", b"=", b"+", b"\xff", b"\\ud800", b"null"]),
    st.sampled_from([avro("long", n) for n in (-1, 2**31, 2**62, -(2**63), 253_402_300_000_000_000)]),
    st.just(b'"x":' + b"[" * 2000),
)
_EDIT = st.tuples(st.integers(0, 2**20), st.sampled_from([0, 1, 1, 1, 4, 8, 100, 2**20]), _SPLICES)
DAMAGE = st.lists(_EDIT, min_size=1, max_size=3)
PICK = st.integers(0, 2**16)


def damaged(data, edits):
    for place, length, splice in edits:
        place %= len(data) + 1
        data = data[:place] + splice + data[place + length :]
    return data


def damaged_text(text, edits):
    return damaged(text.encode(), edits).decode(errors="surrogateescape")


def picked(items, pick):
    return items[pick % len(items)]


@given(st.sampled_from(sorted(KINDS)), PICK, DAMAGE)
def test_a_damaged_record_is_undecodable_or_one_that_can_be_written_again(topic, pick, edits):
    with suppress(codec.Undecodable):
        record = codec.decode(damaged(picked(RECORDS[topic], pick), edits), KINDS[topic])
        assert codec.encode(record)


@given(st.sampled_from(codec.RECORDS), st.binary(max_size=200))
def test_any_body_is_undecodable_or_a_record(kind, body):
    with suppress(codec.Undecodable):
        assert isinstance(codec.decode(codec.header_of(codec.versions(kind)[-1]) + body, kind), kind)


def folded_with(number, record):
    """The document's whole log, with this record in place of the one that it had."""
    stream = stream_of(EVENTS[number])
    log = [read_record(record, 0, 1)[1] if n == number else event for n, event in enumerate(EVENTS)]
    own = [Record(0, n, stream, log[n], b"") for n, event in enumerate(EVENTS) if stream_of(event) == stream]
    return Batch({}, own)


@given(PICK, DAMAGE)
def test_whatever_can_be_read_can_be_judged(pick, edits):
    number = pick % len(EVENTS)
    with suppress(codec.Undecodable):
        assert folded_with(number, damaged(RECORDS["events"][number], edits)).after


@given(DAMAGE)
def test_a_damaged_note_is_unproven_or_says_the_same(edits):
    note = damaged_text(SIGNED["checkpoint"], edits)
    with suppress(Unproven):
        assert Checkpoint.parse(note).text == text_of(note)
        assert Checkpoint.open(note, [KEY]) == Checkpoint.parse(SIGNED["checkpoint"])


@given(DAMAGE)
def test_a_damaged_handover_is_unproven_or_names_the_same_keys(edits):
    with suppress(Unproven):
        assert lineage(KEY, [damaged_text(SIGNED["handovers"][0], edits)]) == lineage(
            KEY, SIGNED["handovers"]
        )


@given(DAMAGE)
def test_a_damaged_public_key_is_refused_or_the_same(edits):
    with suppress(Unproven):
        assert PublicKey.parse(damaged_text(str(KEY), edits)) == KEY


def proven_by(receipt):
    return check_receipt(msgspec.json.decode(receipt, type=Receipt), KEY)


@given(DAMAGE)
def test_a_damaged_receipt_is_refused_or_proves_the_same(edits):
    with suppress(Unproven, *MALFORMED_JSON):
        assert proven_by(damaged(RECEIPT, edits)) == proven_by(RECEIPT)


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    root = tmp_path_factory.mktemp("exports")
    return {name: shutil.copytree(SAMPLE.path / name, root / name) for name in ("export", "limited-export")}


def contents(path):
    return [list(folder.Folder(path).entries(partition)) for partition in range(-1, 3)]


def verified(path):
    return verify(path, KEY, **({"tenant": "acme", "document": "held"} if "limited" in path.name else {}))


@given(st.sampled_from(["export", "limited-export"]), PICK, DAMAGE)
def test_a_damaged_export_fails_or_holds_the_same_records(exports, name, pick, edits):
    file = picked(sorted(path for path in exports[name].rglob("*") if path.is_file()), pick)
    whole = file.read_bytes()
    file.write_bytes(damaged(whole, edits))
    try:
        assert not verified(exports[name]).ok or contents(exports[name]) == contents(SAMPLE.path / name)
    finally:
        file.write_bytes(whole)


def container(schema, codec_name, rows, data, size=None):
    sync = bytes(16)
    fastavro.writer(
        file := io.BytesIO(), schema, [], codec_name, metadata=folder.records_header(), sync_marker=sync
    )
    return file.getvalue() + avro("long", rows) + avro("long", size or len(data)) + data + sync


NOTHING = {"type": "record", "name": "Nothing", "fields": []}
COSTLY = {
    "endless rows": (folder.CHECKPOINTS, lambda: container(NOTHING, "null", 2**60, b"")),
    "a size of gigabytes": ("records/0.avro", lambda: container(folder.ENTRY, "null", 1, b"", 2**31)),
    "a block that swells": (
        "records/0.avro",
        lambda: container(folder.ENTRY, "deflate", 1, zlib.compress(bytes(40 * MEGABYTE), 1, -15)),
    ),
    "deep nesting": (folder.MANIFEST, lambda: b'{"x":' + b"[" * 100_000),
}


@pytest.mark.parametrize("kind", COSTLY)
def test_a_small_file_cannot_cost_the_verifier_much(tmp_path, kind):
    export, (name, content) = (
        shutil.copytree(SAMPLE.path / "limited-export", tmp_path / "limited"),
        COSTLY[kind],
    )
    if name == folder.CHECKPOINTS:
        export = shutil.copytree(SAMPLE.path / "export", tmp_path / "whole")
    (export / name).write_bytes(content())
    tracemalloc.start()
    try:
        assert not verified(export).ok
        assert tracemalloc.get_traced_memory()[1] < 20 * MEGABYTE
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", [folder.MANIFEST, folder.CHECKPOINT_COPY, "records/0.avro"])
def test_a_pipe_in_an_export_is_not_waited_for(tmp_path, name):
    export = shutil.copytree(SAMPLE.path / "limited-export", tmp_path / "limited")
    (export / name).unlink()
    os.mkfifo(export / name)
    (breach,) = verified(export).breaches
    assert "not a plain file" in breach.detail


def source_in(objects):
    def get(_, key):
        if key not in objects:
            raise Missing
        return objects[key]

    store = SimpleNamespace(get=get, chunks=lambda *place: [get(*place)])
    key = Keys(store, "keys", HOME / "master.key").data_key(ACME, ADMITTED.data_key.key)
    return b"".join(Box(store, "documents", key, HOME).chunks(ADMITTED.source))


CHAIN = [
    next(key for key in OBJECTS if key.startswith(f"{TENANTS}acme/")),
    ADMITTED.upload + DATA_KEY,
    ADMITTED.source.key,
]


@given(st.sampled_from(CHAIN), DAMAGE)
@example(CHAIN[1], [(12, 1, b"\xff")])
def test_a_damaged_key_or_object_is_reported_or_gives_the_same_bytes(key, edits):
    whole = source_in(OBJECTS)
    with suppress(Lost, SetupError):
        assert source_in(OBJECTS | {key: damaged(OBJECTS[key], edits)}) == whole


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@given(DAMAGE)
@example([(44, 4, b"")])
def test_a_damaged_key_file_is_refused_or_usable(home, edits):
    for name in ("master.key", "audit.key"):
        (home / name).write_bytes(damaged((HOME / name).read_bytes(), edits))
    with suppress(SetupError):
        assert len(read_keyring(home / "master.key").current) == 32
    with suppress(SetupError):
        assert KeyFiles(home / "master.key").read().signer.sign("text\n")


_AWKWARD = "aZ19 \n-.,/:()ßİ½⑴ﷺ™ｶﾞ東ก한\u0301\u200b\u00ad\u1100\u1161\x00\x1c\ud800"
TEXT = st.text(st.characters() | st.sampled_from(_AWKWARD), max_size=LONGEST_QUERY)


@given(TEXT, TEXT)
def test_any_query_finds_its_own_text_with_marks_inside_the_snippet(query, before):
    text = f"{before} ; {query}"
    words = words_of(text)
    assert all(word.encode() for word in words)
    if clauses := clauses_of(query):
        assert all(clause & words for clause in clauses)
        snippet, marks = snippet_of(text, clauses)
        edges = [edge for mark in marks for edge in (mark.start, mark.end)]
        assert edges and edges == sorted(set(edges)) and edges[0] >= 0 and edges[-1] <= len(snippet)
