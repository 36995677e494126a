import sys
from datetime import UTC, datetime
from itertools import count, islice
from pathlib import Path

import pytest

from scanledger.cli import ingest
from scanledger.cli.dates import parse_date
from scanledger.cli.errand import Errand
from scanledger.cli.manifest import Manifest
from scanledger.cli.sources import Entry, Source
from scanledger.producers.client import moment
from scanledger.services import SetupError

CLEAN = 'file,id,revision,metadata,original_date\nbox/Zoë.pdf,007,2,"{""a"": ""x, y""}",2015-03-24\n'
JSON_LINE = (
    '{"file": "box/Zoë.pdf", "id": "007", "revision": 2, '
    '"metadata": {"a": "x, y"}, "original_date": "2015-03-24"}'
)


@pytest.fixture
def read(tmp_path):
    def entries(content, terms=None):
        (tmp_path / "m").write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(Manifest(tmp_path / "m", 1, terms or {}, None))

    return entries


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("date\n", "date,Remarks\n").replace("24\n", "24,torn\n"),
        "file\tid\trevision\tmetadata.a\toriginal_date\nbox/Zoë.pdf\t007\t2\tx, y\t24 Mar 2015".encode(
            "utf-16"
        ),
        "sep=;\nBox 12;;;;\n\nFile; ID ;Revision;Metadata.a;Original Date;\n;;\n"
        "box\\Zoë.pdf;007 ;2,0;x, y;24.03.2015;",
        '"original_date", "file", "id", "metadata.a", "revision"\n'
        '"3/24/2015 0:00", "box/Zoë.pdf", 007, "x, y", 2.0',
        f"\n{JSON_LINE}\r\n\r\n".encode("utf-8-sig"),
        JSON_LINE.encode("utf-16"),
    ],
)
def test_a_manifest_reads_the_same_however_it_was_saved(read, tmp_path, saved):
    (entry,) = read(saved)
    assert entry[:3] == (Source(tmp_path / "box/Zoë.pdf", Path("box/Zoë.pdf")), "007", 2) and not entry.fault
    assert entry.terms["metadata"] == {"a": "x, y"}
    assert moment(entry.terms["original_date"]) == datetime(2015, 3, 24, tzinfo=UTC)


def test_a_faulty_line_is_named_and_the_others_are_read(read):
    entries = read(
        'file,id,revision,metadata\na,one,,"{""two"":\n""lines""}"\n\n'
        "b,two words\nb,x,1.5\nb,x,1,[1]\n,x\nSmith, J.pdf,x,1,{}\nc,one\nc,one,2\nc,one,2\n"
    )
    causes = [None, "not a document id", "whole number", "JSON object", "no file", "no column", "Line 2 has"]
    assert [entry.line for entry in entries] == [2, *range(5, 13)]
    for entry, cause in zip(entries, [*causes, None, None], strict=True):
        assert cause in entry.fault if cause else entry.fault is None


def test_a_faulty_json_line_is_named_and_the_others_are_read(read):
    cut, unknown, wrong, good = read(
        '{"file": \n{"file": "a", "date": 1}\n{"file": "a", "id": 1.5}\n{"file": "a"}'
    )
    assert "not JSON" in cut.fault and "no column 'date'" in unknown.fault and "string" in wrong.fault
    assert (good.line, good.fault) == (4, None)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "header"),
        ("a.pdf,claim-1\n", "header"),
        ("file,id\n", "lists no files"),
        ("file,id,orignal date\na,b,2020-01-01", "no column 'orignal date'"),
        ("file,id,Scan date\na,b,2020-01-01", "no column 'Scan date'"),
        ("file,id,retention_policy\na,b,brief", "no column 'retention_policy'"),
        ("file,Claim No\na,b", "no column 'Claim No'"),
        ("file,id,document\na,b,c", "twice"),
        ('file,id\na,b\n"c,d\ne,f\n', "Line 3 has a stray quote"),
        (CLEAN.encode("cp1252"), "UTF-8"),
        pytest.param("file\n" + "x" * 3_000_000, "over 2 MB", id="endless"),
    ],
)
def test_a_manifest_that_cannot_be_trusted_is_refused_before_any_line_is_used(tmp_path, content, cause):
    (tmp_path / "m").write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(SetupError, match=cause):
        Manifest(tmp_path / "m", 1, {}, None)


def test_a_line_overrides_the_options_and_its_pdf_stays_under_the_output_folder(read):
    given = {"policy": "keep", "metadata": {"a": 1, "b": 1}}
    up, absolute = read("file,policy,metadata.b\n../x/a.pdf,brief,2\n/x/b.pdf", given)
    assert (up.terms, absolute.terms) == ({"policy": "brief", "metadata": {"a": 1, "b": "2"}}, given)
    assert (up.source.relative, absolute.source.relative) == (Path("a.pdf"), Path("b.pdf"))


@pytest.mark.parametrize(
    ("text", "order", "meant"),
    [
        ("2024-02-01", "dmy", "2024-02-01 00:00"),
        ("2024/02/01", "dmy", "2024-02-01 00:00"),
        ("20240201", None, "2024-02-01 00:00"),
        ("2024-02-01T01:30:00+02:00", None, "2024-01-31 23:30"),
        ("2024-02-01 01:30 UTC", None, "2024-02-01 01:30"),
        ("01/02/2024", "dmy", "2024-02-01 00:00"),
        ("01/02/2024", "mdy", "2024-01-02 00:00"),
        ("02/02/2024", None, "2024-02-02 00:00"),
        ("13.02.2024", None, "2024-02-13 00:00"),
        ("1-Feb-2024", None, "2024-02-01 00:00"),
        ("February 1, 2024 1:30 PM", None, "2024-02-01 13:30"),
    ],
)
def test_a_date_with_one_reading_is_taken(text, order, meant):
    assert f"{moment(parse_date(text, order)).astimezone(UTC):%F %R}" == meant


@pytest.mark.parametrize(
    "text",
    ["01/02/2024", "1.2.2024", "13/02/24", "45323", "2024", "March 2024", "2024-13-01", "30/02/2024", "soon"],
)
def test_any_other_date_is_refused(text):
    with pytest.raises(ValueError, match=r"YYYY-MM-DD|--date-order"):
        parse_date(text, None)


@pytest.mark.parametrize(("text", "order"), [("03/24/2015", "dmy"), ("24.3.2015", "mdy")])
def test_a_date_that_belies_the_given_order_is_refused(text, order):
    with pytest.raises(ValueError, match="not in the order"):
        parse_date(text, order)


def test_memory_does_not_grow_with_the_manifest(tmp_path):
    (tmp_path / "m").write_text("file,id\n" + "".join(f"{n}.pdf,claim-{n}\n" for n in range(5000)))
    held = [
        sys.getallocatedblocks() for entry in Manifest(tmp_path / "m", 1, {}, None) if entry.line % 2500 == 0
    ]
    assert held[1] - held[0] < 250  # the interpreter's own free lists have filled by the first


def test_only_so_many_lines_are_under_way():
    taken = count()
    endless = (Entry(Source(Path(), Path()), None, 1, {}, line, "faulty") for line in taken)
    assert len(list(islice(ingest._lines(Errand(None, None, False, True), endless), 10))) == 10
    assert next(taken) <= 10 + ingest._UNDER_WAY
