import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scanledger.ledger.search_sources import Hasher, passages
from scanledger.ledger.search_words import clauses_of, snippet_of, words_of
from scanledger.processors import indexer
from scanledger.processors.indexer import places_of
from scanledger.projections.search import PLACE, pack, source_of
from scanledger.schemas.fold.custody import readers
from scanledger.schemas.fold.state import State
from scanledger.schemas.search import ARTIFACT_OF, READERS, Source

quick = settings(derandomize=True, max_examples=100, deadline=None, database=None)


def finds(query, text):
    clauses, words = clauses_of(query), words_of(text)
    return bool(clauses) and all(clause & words for clause in clauses)


def marked(query, text):
    snippet, marks = snippet_of(text, clauses_of(query))
    return [snippet[mark.start : mark.end] for mark in marks]


@pytest.mark.parametrize(
    ("query", "text", "shown"),
    [
        ("MULLER", "Herr Müller kam", ["Müller"]),
        ("müller", "Herr Mu\u0308ller kam", ["Müller"]),
        ("strasse 5", "Große Straße 5", ["Straße 5"]),
        ("lodz oeuvre soren", "Łódź, Œuvre; Søren", ["Łódź", "Œuvre", "Søren"]),
        ("istanbul", "İSTANBUL", ["İSTANBUL"]),
        ("οδοσ", "ΟΔΌΣ", ["ΟΔΌΣ"]),
        ("office", "the o\ufb03ce", ["o\ufb03ce"]),
        ("acme", "Acme™ crates", ["Acme"]),
        ("shipment", "one ship-\nment lost", ["ship- ment"]),
        ("shipment", "one ship\u00adment lost", ["ship\u00adment"]),
        ("12.50", "total RM12.50 paid", ["12.50"]),
        ("2024", "on 2024/01/15", ["2024"]),
        ("clm12345", "claim CLM\u201312345.", ["CLM\u201312345"]),
        ("smith 1Z 999 AA1 0123456784", "1Z999AA10123456784 for Smith", ["1Z999AA10123456784", "Smith"]),
        ("003061414112", "(00) 3 0614141 12", ["00) 3 0614141 12"]),
        ("123", "\u0661\u0662\u0663", ["\u0661\u0662\u0663"]),
        ("東京都", "住所は東京都港区です", ["東京都"]),
        ("東京都", "東 京\n都", ["東 京 都"]),
        ("港", "東京都港区", ["港"]),
        ("ガス", "\uff76\uff9e\uff7d料金", ["ガス"]),
        ("서울", "서울에서 왔다", ["서울"]),
        ("ab12", "单号\uff21\uff22\uff11\uff12已到", ["\uff21\uff22\uff11\uff12"]),
        ("भारत", "यह भारत है", ["भारत"]),
    ],
)
def test_a_match_ignores_how_it_is_written_and_is_marked_as_written(query, text, shown):
    assert finds(query, text)
    assert marked(query, text) == shown


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("crate lost", "one crate arrived"),
        ("rate", "one crate"),
        ("CLM-12345", "CLM-99999 and 12345"),
        ("12.50", "12 crates at 50"),
        ("1Z999AA10123456785", "1Z 999 AA1 01 2345 6784"),
        ("東京都庁", "東京の都庁"),
        ("バス", "パス"),
        ("-- %", "-- %"),
    ],
)
def test_a_near_miss_is_no_match(query, text):
    assert not finds(query, text)


@st.composite
def spacings(draw, code):
    gaps = st.sampled_from(["", "", "", " ", "-", " - ", "\n", "\u00a0", "\u2011"])
    return code[0] + "".join(draw(gaps) + character for character in code[1:])


CODES = [
    "1Z999AA10123456784",
    "9400100000000000000001",
    "RR123456789CN",
    "GB29NWBK60161331926819",
    "MSKU1234565",
]


@quick
@given(st.sampled_from(CODES).flatmap(lambda code: st.tuples(spacings(code), spacings(code.lower()))))
def test_a_tracking_number_is_found_however_either_side_spaces_it(pair):
    printed, typed = pair
    text = f"Qty 2 {printed} 14 kg"
    assert finds(typed, text)
    assert finds(f"kg {typed}", text)
    assert any(" ".join(printed.split()) in shown for shown in marked(typed, text))


def test_a_snippet_is_short_and_shows_where_the_words_meet():
    text = "crate " + "filler words " * 100 + "the lost crate " + "more filler " * 100
    snippet, _ = snippet_of(text, clauses_of("crate lost"))
    assert "the lost crate" in snippet and len(snippet) <= 200
    assert set(snippet.split()) <= set(text.split())


def test_pages_are_counted_across_chunks():
    chunks = [b"one\f\fthr", b"\xc3", b"\xa9e\f", b"four"]
    assert list(passages(Source.TEXT, chunks)) == [(1, "one"), (2, ""), (3, "thrée"), (4, "four")]


def test_metadata_is_searched_by_its_values():
    metadata = b'{"party": {"names": ["Ada", null, true]}, "claim": 1042}'
    assert list(passages(Source.METADATA, [metadata])) == [(1, "Ada"), (2, "1042")]


def test_a_term_depends_on_the_tenant_and_the_source():
    terms = [Hasher(key * 32).terms(source, ["crate"]).item() for key in (b"a", b"b") for source in Source]
    assert len({term % 2**60 for term in terms}) == 6
    assert [source_of(term) for term in terms] == [*Source, *Source]


def test_all_of_a_terms_pages_are_in_one_run():
    pages = [(n, f"common word{n}x") for n in range(1, 2001)]
    packed = pack([places_of(Hasher(b"k" * 32), Source.TEXT, pages)])
    runs = [np.frombuffer(run, PLACE)["term"].tolist() for run in packed.places]
    assert len(runs) > 2 and [run[-1] for run in runs] == packed.lasts
    assert sum(len(set(run)) for run in runs) == len({term for run in runs for term in run})


def test_a_query_of_lone_digits_stays_small_and_still_finds_its_number():
    number = "4209021094001000000000000000001234"
    assert finds(" ".join(number), f"IMpb: {number}")
    assert sum(map(len, clauses_of(" ".join(str(3**209))))) < 4000


def test_a_document_of_endless_words_takes_bounded_room(monkeypatch):
    monkeypatch.setattr(indexer, "_MOST_PLACES", 1000)
    pages = ((n, " ".join(map(str, range(100 * n, 100 * n + 30)))) for n in itertools.count(1))
    assert len(places_of(Hasher(b"k" * 32), Source.TEXT, pages)) == 1000


@pytest.mark.parametrize("source", Source)
def test_a_source_is_searched_by_just_those_who_can_retrieve_it(source):
    archived = SimpleNamespace(state=State.ARCHIVED, promoted=True)
    assert READERS[source] == readers(archived, ARTIFACT_OF[source])
