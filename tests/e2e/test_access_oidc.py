"""JWTs from an issuer that the test runs on loopback."""

import asyncio
import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from scanledger.ledger.oidc import Issuer
from scanledger.schemas.denial import Denied
from scanledger.services import Oidc, Outage

KEYS = {
    "RS256": rsa.generate_private_key(65537, 2048),
    "ES256": ec.generate_private_key(ec.SECP256R1()),
    "EdDSA": ed25519.Ed25519PrivateKey.generate(),
}


class Pages(BaseHTTPRequestHandler):
    def do_GET(self):
        issuer = self.server
        issuer.fetches += self.path == "/keys"
        page = {"/.well-known/openid-configuration": issuer.discovery, "/keys": {"keys": issuer.keys}}
        self.send_response(500 if issuer.down else 200)
        self.end_headers()
        self.wfile.write(json.dumps(page[self.path]).encode())

    def log_message(self, *_):
        pass


class MockIssuer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Pages)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.discovery = {"issuer": self.url, "jwks_uri": f"{self.url}/keys"}
        self.fetches, self.down, self.now = 0, False, 0
        self.publish(*KEYS)

    def publish(self, *names):
        as_jwk = lambda name: jwt.get_algorithm_by_name(name).to_jwk(KEYS[name].public_key(), True)  # noqa: E731
        self.keys = [as_jwk(name) | {"kid": name} for name in names]

    def token(self, algorithm="ES256", key=None, kid=None, **claims):
        usual = {"iss": self.url, "aud": "scanledger", "sub": "u-1", "exp": time.time() + 600}
        usual |= {"tenant": "default", "scope": "openid submit observe", "email": "someone@example.invalid"}
        given = {name: value for name, value in (usual | claims).items() if value is not None}
        return jwt.encode(given, key or KEYS.get(algorithm), algorithm, {"kid": kid or algorithm})

    def checker(self, **settings):
        """Its clock moves only when the test says so."""
        start = time.monotonic()
        clock = lambda: self.now + (time.monotonic() - start)  # noqa: E731
        issuer = Issuer(Oidc(self.url, "scanledger", **settings), clock)

        async def check(tokens):
            return await asyncio.gather(*map(issuer.caller, tokens), return_exceptions=len(tokens) > 1)

        return lambda *tokens: self.loop.run(check(tokens))[0]


@contextmanager
def mock_issuer():
    with MockIssuer() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def issuer():
    with mock_issuer() as server, asyncio.Runner() as server.loop:
        yield server


def test_every_family_of_public_keys_is_accepted_from_one_fetch(issuer):
    check = issuer.checker()
    assert {check(issuer.token(algorithm)).scopes for algorithm in KEYS} == {("observe", "submit")}
    assert issuer.fetches == 1


@pytest.mark.parametrize(
    "fault",
    [
        {"exp": time.time() - 120},
        {"exp": None},
        {"nbf": time.time() + 7200},
        {"aud": "another"},
        {"aud": None},
        {"iss": "https://other.invalid"},
        {"iss": None},
        {"sub": None},
        {"sub": "two\nlines"},
        {"tenant": None},
        {"tenant": [""]},
        {"tenant": ["a", "b"]},
        {"profiles": []},
        {"profiles": 7},
        {"profiles": ["claim\x00"]},
        {"key": ec.generate_private_key(ec.SECP256R1())},
        {"kid": "RS256"},
        {"algorithm": "none", "kid": "ES256"},
        {"algorithm": "HS256", "key": "s" * 32, "kid": "shared"},
    ],
    ids=lambda fault: "-".join(fault),
)
def test_a_faulty_jwt_is_refused(issuer, fault):
    issuer.keys.append(jwt.get_algorithm_by_name("HS256").to_jwk("s" * 32, True) | {"kid": "shared"})
    with pytest.raises(Denied) as refused:
        issuer.checker()(issuer.token(**fault))
    assert refused.value.problem.status == 401


def test_what_is_no_jwt_is_refused_without_asking_the_issuer(issuer):
    for token in ("a.b.c", ".", "e30.e30.", "é.é.é"):
        with pytest.raises(Denied):
            issuer.checker()(token)
    assert issuer.fetches == 0


def test_the_settings_say_which_claims_count_and_who_is_an_operator(issuer):
    check = issuer.checker(
        tenant="acme", scopes_claim="access.roles", scope_prefix="sl:", operators=("boss",)
    )
    caller = check(issuer.token(access={"roles": ["sl:hold", "admin"]}, profiles="a b"))
    assert (caller.tenant, caller.scopes, caller.profiles) == ("acme", ("hold",), ("a", "b"))
    assert check(issuer.token(sub="boss")).tenant is None


def test_a_new_key_works_at_once_and_a_withdrawn_one_stops(issuer):
    issuer.publish("ES256")
    check = issuer.checker()
    check(issuer.token("ES256"))
    issuer.publish("ES256", "EdDSA")
    issuer.now += 2
    check(issuer.token("EdDSA"))
    issuer.publish("EdDSA")
    issuer.now += 301
    with pytest.raises(Denied, match="does not publish"):
        check(issuer.token("ES256"))


def test_unknown_keys_share_one_fetch(issuer):
    assert isinstance(issuer.checker()(*(issuer.token(kid=str(n)) for n in range(50))), Denied)
    assert issuer.fetches == 1


def test_known_keys_outlast_an_outage_of_the_issuer_for_an_hour(issuer):
    check = issuer.checker()
    check(issuer.token())
    issuer.down, issuer.now = True, 3000
    check(issuer.token())
    issuer.now = 3601
    with pytest.raises(Outage):
        check(issuer.token())


def test_keys_are_not_taken_from_an_issuer_of_another_name(issuer, caplog):
    issuer.discovery["issuer"] += "/other"
    with pytest.raises(Outage):
        issuer.checker()(issuer.token())
    assert issuer.fetches == 0
    assert "oidc.issuer must be exactly that" in caplog.text
