"""Whatever a publisher sends is read as it was meant, or refused with a cause. No reader crashes."""

import asyncio
import base64
import hashlib
import io
import json
import re
import tempfile
import time
from contextlib import closing, suppress
from datetime import UTC, date, datetime
from pathlib import Path

import fastavro
import jwt
import msgspec
import pytest
from cryptography.hazmat.primitives.asymmetric import ed25519
from e2e.clients import FakeRegistry, serving
from hypothesis import example, given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError
from starlette.requests import Request

from scanledger.api.common import Time
from scanledger.api.feed import Paging, _Place
from scanledger.api.upload import receive
from scanledger.ledger.oidc import Issuer
from scanledger.log.framing import Framing
from scanledger.producers.admission import checked_date
from scanledger.producers.inbox import fault_of
from scanledger.producers.spool import Spool
from scanledger.schemas import codec
from scanledger.schemas.denial import Denied
from scanledger.schemas.identity import DOCUMENT_PATTERN, NAME_PATTERN
from scanledger.schemas.limits import Limits
from scanledger.schemas.messages import Submission
from scanledger.schemas.metadata import canonical, parse_metadata
from scanledger.schemas.scopes import Scope
from scanledger.services import Oidc, SchemaRegistry

ANY_TEXT = st.text(st.characters(exclude_categories=()), max_size=12)  # lone surrogates too
HEADER = st.text(st.characters(min_codepoint=32, max_codepoint=255), max_size=40)


def json_of(text, floats):
    scalars = st.none() | st.booleans() | st.integers() | floats | text
    nested = lambda inner: st.lists(inner, max_size=3) | st.dictionaries(text, inner, max_size=3)  # noqa: E731
    return st.recursive(scalars, nested, max_leaves=6)


ANY_JSON = json_of(ANY_TEXT, st.floats())
METADATA = st.dictionaries(
    st.text(max_size=8),
    json_of(st.text(max_size=8), st.floats(allow_nan=False, allow_infinity=False)),
    max_size=4,
)


@st.composite
def damaged(draw, whole):
    """With a few stretches cut out, or replaced."""
    data = draw(whole)
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(data)))
        patch = draw(st.binary(max_size=4) | st.sampled_from([b"\r\n", b"--", b'"', b";", b"\xff" * 9]))
        data = data[:start] + patch + data[start + draw(st.sampled_from([0, 1, 4, len(data)])) :]
    return data


def refusal_or(read, *arguments):
    """What it gives, or None for a refusal that blames the sender and can be sent to them."""
    try:
        return read(*arguments)
    except Denied as denied:
        assert 400 <= denied.problem.status < 500 and msgspec.json.encode(denied.problem)
        return None


# Metadata


@given(METADATA, st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"]), st.booleans())
def test_metadata_is_the_same_however_it_was_saved(metadata, encoding, escaped):
    text = json.dumps(metadata, indent=2, ensure_ascii=escaped).replace("\n", "\r\n") + "\r\n"
    assert canonical(parse_metadata(text.encode(encoding))) == canonical(metadata)


@given(damaged(METADATA.map(canonical)) | st.dictionaries(ANY_TEXT, ANY_JSON).map(json.dumps).map(str.encode))
@example(b"[" * 100_000)
@example(b'{"a": %b}' % (b"9" * 400))
@example(b'{"a": %b}' % (b"9" * 5000))
def test_metadata_that_is_taken_reads_back_from_the_vault_unchanged(data):
    if (metadata := refusal_or(parse_metadata, data)) is not None:
        assert canonical(msgspec.json.decode(canonical(metadata))) == canonical(metadata)


# Uploads


def uploaded(body, headers, piece):
    """The file and the metadata, from a body that arrives `piece` bytes at a time."""
    chunks = [body[start : start + piece] for start in range(0, len(body), piece)]

    async def arrive():
        return {"type": "http.request", "body": chunks.pop(0) if chunks else b"", "more_body": bool(chunks)}

    raw = [(name.encode(), value.encode("latin-1")) for name, value in headers.items()]
    with closing(Spool(Path(tempfile.gettempdir()), Limits())) as spool:
        metadata = asyncio.run(receive(Request({"type": "http", "headers": raw}, arrive), spool, Limits()))
        spool.file.seek(0)
        return spool.file.read(), metadata


BOUNDARY = "=_b0und'ary"
FORM = {"content-type": f'Multipart/Form-Data; charset=utf-8; Boundary="{BOUNDARY}"'}
DISPOSITIONS = [
    'Content-Disposition: form-data; name="%s"',
    "content-disposition:form-data;name=%s",
    "Content-Type: text/plain\r\nCONTENT-DISPOSITION: form-data; name=%s; filename*=utf-8''%%C3%%A9",
    'Content-Disposition: form-data; filename="a; name=\\"b\\".pdf"; name="%s"\r\nContent-Length: 1',
]
NEAR_MISSES = [b"\r\n", b"--", f"\r\n--{BOUNDARY[:-1]}~".encode(), f"x--{BOUNDARY}--".encode()]
FILES = st.lists(st.binary(max_size=20) | st.sampled_from(NEAR_MISSES), max_size=6).map(
    lambda parts: b"%PDF" + b"".join(parts)
)
PIECES = st.sampled_from([1, 2, 7, 64, 65536])


@st.composite
def forms(draw, file=FILES, metadata=METADATA):
    body = b""
    for name, content in draw(
        st.permutations([("file", draw(file)), ("metadata", canonical(draw(metadata)))])
    ):
        head = draw(st.sampled_from(DISPOSITIONS)) % name
        body += f"--{BOUNDARY}\r\n{head}\r\n\r\n".encode() + content + b"\r\n"
    return body + f"--{BOUNDARY}--".encode() + draw(st.sampled_from([b"", b"\r\n"]))


@given(FILES, METADATA, PIECES, st.data())
def test_a_form_gives_its_exact_file_however_it_is_spelt_and_cut_up(file, metadata, piece, data):
    body = data.draw(forms(st.just(file), st.just(metadata)))
    assert uploaded(body, FORM, piece) == (file, metadata)


@given(forms(), PIECES, st.data())
def test_a_form_that_was_cut_short_is_never_taken(body, piece, data):
    end = data.draw(st.integers(0, len(body.rstrip()) - 1))
    assert refusal_or(uploaded, body[:end], FORM, piece) is None


@given(damaged(forms()), PIECES)
def test_what_a_damaged_form_gives_does_not_depend_on_how_it_arrives(body, piece):
    assert refusal_or(uploaded, body, FORM, piece) == refusal_or(uploaded, body, FORM, 65536)


@given(forms(), HEADER | HEADER.map("multipart/form-data; boundary={}".format))
def test_under_any_other_content_type_a_body_is_the_file_or_is_refused(body, content_type):
    found = refusal_or(uploaded, body, {"content-type": content_type}, 64)
    assert found in (None, (body, {})) or BOUNDARY in content_type


@given(FILES, st.sampled_from(["sha-256", "sha-512"]), st.data())
def test_no_damage_to_a_content_digest_lets_other_bytes_through(file, algorithm, data):
    digest = base64.b64encode(hashlib.new(algorithm.replace("-", ""), file).digest())
    header = b"md5=:AAAA:, %b=:%b:" % (algorithm.encode(), digest)
    assert uploaded(file, {"content-digest": header.decode()}, 7) == (file, {})
    if claimed := data.draw(st.just(header) | damaged(st.just(header))).decode("latin-1"):
        assert refusal_or(uploaded, file + b"!", {"content-digest": claimed}, 7) is None


# Parameters

read_time = TypeAdapter(Time).validate_python


@given(st.dates(date(1000, 1, 1), date(2026, 1, 1)))
def test_a_day_is_its_first_moment_and_digits_alone_are_no_time(day):
    assert checked_date(read_time(day.isoformat())) == datetime(day.year, day.month, day.day, tzinfo=UTC)
    for digits in (f"{day:%Y%m%d}", f"{day:%Y}", f"{day:%Y.%m}"):
        with pytest.raises(ValidationError):
            read_time(digits)


@given(st.datetimes().map(datetime.isoformat), st.sampled_from(["", "Z", "+23:59", "-23:59", " 01:00"]))
def test_an_original_date_that_is_taken_can_be_logged(moment, zone):
    with suppress(ValidationError):
        made = refusal_or(checked_date, read_time(moment + zone))
        logged = msgspec.structs.replace(SUBMISSION, original_date=made)
        assert codec.decode(codec.encode(logged), Submission) == logged


CURSORS = st.from_regex(
    r"((0123456789abcdef|[0-9a-f]{16})-)?[0-9]{1,20}(\.[0-9]{1,20}){1,3}\n?", fullmatch=True
)


@given(CURSORS | st.text("0123456789.-\N{ARABIC-INDIC DIGIT ONE}"), st.sampled_from(["", "0123456789abcdef"]))
def test_a_cursor_that_is_taken_fits_the_database_and_comes_back_to_its_place(cursor, origin):
    with suppress(ValidationError):
        if place := refusal_or(_Place, origin, Paging(after=cursor).after, 3):
            assert list(place.done) == [0, 1, 2] and all(-1 <= n < 2**63 for n in place.done.values())
            assert _Place(origin, Paging(after=place.cursor).after, 3).done == place.done


# Tokens

KEY = ed25519.Ed25519PrivateKey.generate()
CLAIMS = {"iss": "http://127.0.0.1", "aud": "us", "sub": "u", "exp": time.time() + 86_400, "tenant": "acme"}
CLAIM_NAMES = st.sampled_from([*CLAIMS, "nbf", "iat", "jti", "scope", "profiles"])
HEADER_NAMES = st.sampled_from(["alg", "kid", "typ", "crit", "b64"])
WORDS = st.lists(st.sampled_from(["admin", "claim", "a\x00", "ES256", ""]) | ANY_TEXT, max_size=3)
CLAIM_VALUES = ANY_JSON | WORDS | WORDS.map(" ".join)


class Offline(Issuer):
    async def _key(self, name):
        return jwt.get_algorithm_by_name("EdDSA").to_jwk(KEY.public_key(), True)


ISSUER = Offline(Oidc(CLAIMS["iss"], CLAIMS["aud"]))


def signed(claims, header=None):
    parts = ({"alg": "EdDSA"} | (header or {}), CLAIMS | claims)
    text = b".".join(jwt.utils.base64url_encode(json.dumps(part).encode()) for part in parts)
    return text + b"." + jwt.utils.base64url_encode(KEY.sign(text))


def caller_of(token):
    return refusal_or(lambda: asyncio.run(ISSUER.caller(token.decode("latin-1"))))


@given(
    st.dictionaries(CLAIM_NAMES, CLAIM_VALUES, max_size=2),
    st.dictionaries(HEADER_NAMES, CLAIM_VALUES, max_size=1),
)
@example({"profiles": ["a\x00"]}, {})
@example({"profiles": "claim \ud800"}, {})
@example({"exp": float("inf")}, {})
def test_no_claim_makes_an_operator_widens_a_limit_or_carries_odd_text_inward(claims, header):
    if caller := caller_of(signed(claims, header)):
        assert caller.tenant and set(caller.scopes) <= set(Scope) and caller.principal.isascii()
        assert bool(caller.profiles) == ("profiles" in claims)
        assert all(re.fullmatch(NAME_PATTERN, name) for name in caller.profiles)


@given(damaged(st.just(signed({"scope": "observe"}))))
@example(jwt.utils.base64url_encode(b"[" * 20_000) + b".e30.")
def test_a_damaged_token_gains_nothing(token):
    intact = caller_of(signed({"scope": "observe"}))
    assert intact and caller_of(token) in (None, intact)


# Kafka submissions

SUBMISSION = Submission(
    "inbox", "doc", 1, "eu", "default", "keep", "0" * 64, True, datetime(2020, 1, 1, tzinfo=UTC)
)
SCHEMA = codec.versions(Submission)[-1]


@pytest.fixture(scope="module")
def framings():
    """The plane's two ways to read, each with the header that a publisher would write."""
    with serving(FakeRegistry()) as url:
        both = [Framing(None), Framing(SchemaRegistry(url))]
        yield [(one, one.encode("topic", SUBMISSION)[:size]) for one, size in zip(both, (10, 5), strict=True)]


def avro(changes):
    fastavro.schemaless_writer(body := io.BytesIO(), SCHEMA, msgspec.structs.asdict(SUBMISSION) | changes)
    return body.getvalue()


NAMES = st.text(max_size=10) | st.sampled_from(["a\n", "../a", "a/b", "a" * 129, "\x00"])
LONGS = st.integers(-(2**63), 2**63 - 1)
BODIES = st.one_of(
    *(st.fixed_dictionaries({name: NAMES}) for name in ("inbox", "document", "region", "profile", "policy")),
    *(st.fixed_dictionaries({name: LONGS}) for name in ("revision", "original_date")),
).map(avro)


@given(BODIES | damaged(BODIES))
def test_a_submission_is_undecodable_or_named_as_faulty_or_safe_to_act_on(framings, body):
    for framing, header in framings:
        with suppress(codec.Undecodable):
            found = framing.decode("topic", header + body, Submission)
            if fault_of(found) is None:
                assert all(re.fullmatch(DOCUMENT_PATTERN, name) for name in (found.inbox, found.document))
                assert all(re.fullmatch(NAME_PATTERN, name) for name in (found.profile, found.policy))
                assert 1 <= found.revision < 2**31
                assert codec.decode(codec.encode(found), Submission) == found


@given(st.data())
def test_no_damage_to_the_framing_passes_for_an_outage_and_holds_up_the_topic(framings, data):
    for framing, header in framings:
        with suppress(codec.Undecodable):
            record = data.draw(damaged(st.just(header))) + avro({})
            assert isinstance(framing.decode("topic", record, Submission), Submission)
