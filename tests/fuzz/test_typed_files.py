"""What people type or save gives a result or a message, and the same result however it was saved."""

import csv
import io
import json
import os
from argparse import Namespace
from contextlib import suppress
from datetime import date, timedelta
from typing import get_args
from unittest.mock import patch

import httpx
import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from minio import Minio

from scanledger.cli import custody, stats
from scanledger.cli.audit_verify import kept_checkpoint, read_receipt, trusted_key
from scanledger.cli.connect import read_token
from scanledger.cli.dates import parse_date
from scanledger.cli.manifest import Manifest
from scanledger.cli.sources import read_metadata
from scanledger.cli.table import COLUMNS
from scanledger.home import Home
from scanledger.ledger.audit.notes import PublicKey
from scanledger.producers.client import moment
from scanledger.schemas.identity import DOCUMENT_PATTERN
from scanledger.schemas.policy import Policy, Schedule
from scanledger.schemas.profile import Profile, Thresholds
from scanledger.services import SetupError
from scanledger.settings import Peer, Settings, load_settings
from scanledger.stack import StackError
from scanledger.stack import services as saved_services

SERVICES = {
    "kafka": {"servers": "localhost:1"},
    "postgres": {"url": "postgresql://localhost/a"},
    "s3": {"endpoint": "localhost:2", "access_key": "a", "secret_key": "b"},
    "oidc": {"issuer": "https://localhost", "audience": "a"},
    "schema_registry": {"url": "https://localhost"},
    "regions.eu": {"url": "https://localhost", "token_file": "a"},
}
SETTINGS = {f"{table}.{key}": value for table, keys in SERVICES.items() for key, value in keys.items()}
KEY = PublicKey("scanledger/eu", bytes(range(32)))
MANIFEST = 'file,id,revision,metadata,original_date\na.pdf,claim-1,2,"{""a"": 1}",2015-03-24\n'
JSON_LINES = '{"file": "a.pdf", "id": "claim-1", "metadata": {"a": 1}, "original_date": "2015-03-24"}\n'
ODD = [
    "",
    "\0",
    "~nobody-known/a",
    "a:99999",
    "http://[",
    "http://a:b",
    "A B",
    "../a",
    "inf",
    "nan",
    "-1",
    "²",
]


def _keys():
    tables = {
        field.name: (*get_args(field.type), field.type)[0] for field in msgspec.structs.fields(Settings)
    }
    named = {"profiles.a": Profile, "profiles.a.thresholds": Thresholds, "regions.eu": Peer}
    named |= {"policies.a": Policy, "policies.a.source": Schedule}
    inner = (
        f"{t}.{key}" for t, kind in (tables | named).items() for key in getattr(kind, "__struct_fields__", ())
    )
    return [*(tables.keys() - SERVICES.keys()), *inner]


keys = st.sampled_from(sorted(_keys()))
words = st.sampled_from(ODD) | st.text(max_size=12)
scalars = words | st.integers() | st.booleans()
toml_values = (
    (scalars | st.lists(scalars, max_size=2)).map(lambda value: json.dumps(value, ensure_ascii=False))
    | st.floats().map(repr)
    | st.sampled_from(["2024-02-01", "{}", "{a = 1}", "[{}]", "[{name = 'a', pattern = '('}]", "9" * 5000])
)
documents = st.from_regex(DOCUMENT_PATTERN, fullmatch=True)
days = st.dates(date(1000, 1, 1))
date_pieces = st.sampled_from([*"0129-/.,:T Z+", "13", "31", "2024", "0001", "9999", "Feb", "PM", "e99", "²"])
date_like = st.lists(date_pieces, max_size=12).map("".join)


@st.composite
def savers(draw, encodings=("utf-8", "utf-8-sig", "utf-16", "utf-16-be")):
    """Turns clean text into the bytes that some editor would write."""
    encoding, ending = draw(st.sampled_from(encodings)), draw(st.sampled_from(["\n", "\r\n"]))
    mark, last = "\ufeff" * encoding.endswith("-be"), draw(st.sampled_from(["", "\n", "\n\n"]))
    return lambda text: (mark + text.removesuffix("\n") + last).replace("\n", ending).encode(encoding)


@st.composite
def damaged(draw, *samples):
    data = draw(savers())(draw(st.sampled_from(samples)))
    marks = st.sampled_from([bytes([mark]) for mark in b'",;\t\r\n\0\\{}[]=.'] + [b"[" * 5000, b"\\ud800"])
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(data)))
        data = data[:at] + draw(marks | st.binary(max_size=4)) + data[at + draw(st.integers(0, 6)) :]
    return data


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    folder = tmp_path_factory.mktemp("typed")

    def saved(data, name="file"):
        (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        return folder / name

    return saved


def toml(values):
    return "".join(f"{key} = {value}\n" for key, value in values.items())


CLEAN_SETTINGS = {key: json.dumps(value) for key, value in SETTINGS.items()}


def use_settings(path):
    """As far as a command gets before it opens a connection."""
    with suppress(SetupError):
        home = Home(path.parent, load_settings(path.parent))
        home.api_url, timedelta(seconds=home.settings.work.lease_seconds)
        if s3 := home.settings.s3:
            client = Minio(s3.endpoint, s3.access_key, s3.secret_key or "b", region=s3.region)
            client.presigned_get_object(home.site().buckets.documents, "a")


@given(st.dictionaries(keys, toml_values, min_size=1, max_size=2))
def test_any_value_of_any_setting_is_usable_or_explained(save, changes):
    use_settings(save(toml(CLEAN_SETTINGS | changes), "scanledger.toml"))


@given(damaged(toml(CLEAN_SETTINGS)))
def test_damaged_settings_are_usable_or_explained(save, data):
    use_settings(save(data, "scanledger.toml"))


@given(keys | st.text("AB_.", max_size=6), words.map(str.encode) | st.binary(max_size=6))
def test_any_override_is_usable_or_explained(save, key, value):
    variable = {f"SCANLEDGER__{key.replace('.', '__').upper()}": os.fsdecode(value.replace(b"\0", b""))}
    with patch.dict(os.environ, variable):
        use_settings(save(toml(CLEAN_SETTINGS), "scanledger.toml"))


@given(savers())
def test_settings_read_the_same_however_saved_or_name_the_encoding(save, saver):
    clean = load_settings(save(toml(CLEAN_SETTINGS), "scanledger.toml").parent)
    data = saver(toml(CLEAN_SETTINGS))
    folder = save(data, "scanledger.toml").parent
    if b"\0" in data:  # TOML is UTF-8 by its standard
        with pytest.raises(SetupError, match="not UTF-8"):
            load_settings(folder)
    else:
        assert load_settings(folder) == clean


def use_manifest(path):
    with suppress(SetupError):
        manifest = Manifest(path, 1, {}, None)
        entries = list(manifest)
        assert len(entries) == len(manifest)
        for entry in (entry for entry in entries if not entry.fault):
            assert not entry.source.relative.is_absolute() and ".." not in entry.source.relative.parts
            with suppress(OSError):
                entry.source.path.stat()
            moment(entry.terms.get("original_date", date.min)).isoformat()


@given(damaged(MANIFEST, JSON_LINES))
def test_a_damaged_manifest_is_usable_or_explained(save, data):
    use_manifest(save(data))


@given(st.dictionaries(st.sampled_from([*COLUMNS, "metadata.a"]), scalars | date_like | st.lists(scalars)))
def test_any_cell_of_a_manifest_is_usable_or_explained(save, cells):
    use_manifest(save(json.dumps({"file": "a.pdf"} | cells)))


@given(
    st.lists(
        st.tuples(documents, st.text('aë ,;|\t"', min_size=1).map("x{}x".format), days),
        min_size=1,
        max_size=3,
        unique_by=lambda row: row[0],
    ),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["", "Box 12\n\n", "sep=;\n"]),
    savers(),
)
def test_a_table_reads_the_same_however_a_spreadsheet_saved_it(save, rows, delimiter, quoting, title, saver):
    writer = csv.writer(text := io.StringIO(), delimiter=delimiter, quoting=quoting, lineterminator="\n")
    writer.writerows([("File", "ID", "metadata.a", "Original Date"), *(("a.pdf", *row) for row in rows)])
    entries = Manifest(save(saver(title + text.getvalue())), 1, {}, None)
    assert [(e.document, e.terms["metadata"]["a"], e.terms["original_date"].date()) for e in entries] == rows


@given(date_like | st.text(max_size=20), st.sampled_from([None, "dmy", "mdy"]))
def test_any_text_is_a_date_or_is_told_how_to_be_one(text, order):
    try:
        parse_date(text, order)
    except ValueError as error:
        assert "YYYY-MM-DD" in str(error) or "--date-order" in str(error)
    with suppress(SetupError):
        stats._since(text)


@given(days, st.sampled_from(["%d/%m/%Y", "%-d.%-m.%Y", "%m/%d/%Y", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y"]))
def test_a_date_is_never_read_as_another(day, form):
    text = day.strftime(form)
    assert parse_date(text, "mdy" if form.startswith("%m") else "dmy").date() == day
    with suppress(ValueError):
        assert parse_date(text, None).date() == day


@given(st.dictionaries(st.text(max_size=5), scalars, max_size=3), savers())
def test_metadata_reads_the_same_however_it_was_saved(save, metadata, saver):
    assert read_metadata(save(saver(json.dumps(metadata, ensure_ascii=False, indent=1)))) == metadata


def targets(path):
    return custody._targets(Namespace(list=path, targets=[], document=True))


@given(
    st.lists(documents, min_size=1, max_size=3, unique=True),
    st.sampled_from(["{}", '"{}"', "{};;", " {} "]),
    savers(),
)
def test_an_erase_list_reads_the_same_however_it_was_saved(save, ids, form, saver):
    assert targets(save(saver("\n".join(map(form.format, ids))))) == ids


@given(documents, st.sampled_from(" \t,;"), documents)
def test_a_line_of_an_erase_list_never_becomes_two_documents(save, one, between, other):
    with pytest.raises(SetupError, match="line 2"):
        targets(save(f"first\n{one}{between}{other}\n"))


@given(savers())
def test_a_key_and_a_token_read_the_same_however_they_were_saved(save, saver):
    assert trusted_key(str(save(saver(str(KEY))))) == KEY
    assert read_token(save(saver("sl_a-B_9"))) == "sl_a-B_9"


@given(st.binary(max_size=20) | damaged(str(KEY), "sl_a-B_9", '{"ports": {"kafka": 1}, "a": ["é"]}', "a\nb"))
def test_any_other_file_is_usable_or_named_in_a_message(save, data):
    path = save(data, "services.json")
    for read in (
        read_metadata,
        read_receipt,
        kept_checkpoint,
        targets,
        lambda path: trusted_key(str(path)),
        lambda path: httpx.Headers({"Authorization": read_token(path)}),
        lambda path: saved_services(path.parent),
    ):
        try:
            read(path)
        except (SetupError, StackError) as error:
            assert path.name in str(error) or "--list" in str(error)
