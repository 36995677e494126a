"""Requests that schemathesis makes from the OpenAPI document, sent to the real API.

A run sends the same few on every operation. `FUZZ_EXAMPLES=N` sends every boundary case, and N fresh valid
and N fresh invalid requests for each operation; `FUZZ_SEED` repeats such a run, and `-s` shows the tally.
Only the library is used, with no settings file: it has no telemetry, and writes no report.
"""

import os
import random
import re
from collections import Counter, defaultdict
from contextlib import suppress

import httpx
import msgspec
import requests
import schemathesis
from e2e.harness import archived, typed, unique
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis.errors import Unsatisfiable
from schemathesis.core.failures import FailureGroup

from scanledger.schemas.identity import DOCUMENT_PATTERN
from scanledger.schemas.views import Health, Problem

ASKED = int(os.environ.get("FUZZ_EXAMPLES", 0))
SEED = int(os.environ.get("FUZZ_SEED") or (random.randrange(2**32) if ASKED else 0))
EXAMPLES = ASKED or 3
BOUNDARY_CASES = None if ASKED else 2
DRAWING = settings(
    max_examples=EXAMPLES,
    phases=[Phase.generate],
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
THE_PLANES_OWN = {"default", "operator", "metrics"}  # which other tests need unpaused and unrevoked
PROBLEM = "application/problem+json"

TIMES = ["0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "1000-01-01", "2020-02-01T00:00:00Z"]
NUMBERS = [1, 2, 2**31 - 1, 2**31, 2**63, 10**30, -1, "NaN", "inf", "1e400"]
TEXTS = ["crate", "crate\x00", "\x00", "%_\\'", "\N{PILE OF POO}" * 200]
AWKWARD = {
    **dict.fromkeys(["time", "since", "until", "original_date"], TIMES),
    **dict.fromkeys(["revision", "page", "limit", "buckets"], NUMBERS),
    **dict.fromkeys(["q", "separator"], TEXTS),
    "format": ["csv"],
    "size": [[size] * 4 for size in (0, 1, 2**63, 10**30)],
    "ranges": [[[1, 1]], [[1, 2], [2, 2]], [[0, 2**63]]],
    "pages": [[1, 1], [-(2**63), 10**30]],
    "metadata": [{"period": "\x00"}, {"period": 10**30, "expected_pages": 2**63}],
}


CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
]


class Stock:
    """A tenant with an archived, a review and an erased job, and the words that reach them."""

    def __init__(self, plane):
        self.plane, self.tenant = plane, plane.add_tenant()
        self.operator, self.kept = plane.operator(self.tenant), {}
        self.erased = archived(self.operator)
        self.operator.call("POST", f"/v1/jobs/{self.erased.job}/erasure", dict)
        assert self.operator.wait(self.erased.job, 120).state == "erased"
        self.refill()

    def refill(self):
        """Undoes what requests did, so that the next operation finds something to act on."""
        operator, path = self.operator, f"/v1/tenants/{self.tenant}"
        operator.call("DELETE", f"{path}/pause", dict)
        operator.call("PUT", path, dict, body={"regions": []})
        for state, profile in {"archived": "default", "review": "claim"}.items():
            now = self.kept.get(state) and operator.status(self.kept[state].job)
            if not now or now.state != state or now.erasure:
                sent = operator.submit(typed("One crate", "Two crates"), unique("doc"), profile=profile)
                now = self.kept[state] = operator.wait(sent.job, 120)
                assert now.state == state
        operator.call("PUT", f"/v1/documents/{now.document}/holds/case", dict, {"tenant": self.tenant})

    def real(self):
        jobs = [*self.kept.values(), *self.kept.values(), self.erased]
        named = {
            "job jobs after": [one.job for one in jobs],
            "document documents": [one.document for one in jobs],
            "source_sha256": [one.source_sha256 for one in jobs],
            "output_sha256": [self.kept["review"].output_sha256],
            "because waive": ["field-missing"],
            "profile profiles": ["default", "claim", "report"],
            "policy": ["keep", "open", "seven-years"],
            "region regions": [self.plane.region],
            "tenant": [self.tenant],
            "principal": [f"{self.tenant}-{n}" for n in range(3)],
            "hold": ["case"],
            "file": ["asyncapi.json", "Submission.v1.avsc"],
        }
        return {name: values for names, values in named.items() for name in names.split()}


def steered(value, name, real, chance):
    """Most well-formed ids become real ones, and some other values awkward ones. Malformed ids stay."""
    if name == "wait":
        with suppress(TypeError, ValueError):
            return 0.01 if 0 < float(value) <= 60 else value
    if name == "upload" and chance.random() < 0.8 and not isinstance(value, dict):
        return typed()
    if name in AWKWARD and chance.random() < 0.5:
        return chance.choice(AWKWARD[name])
    if isinstance(value, dict):
        inner = lambda key: "upload" if (name, key) == ("upload", "file") else key  # noqa: E731
        return {key: steered(value[key], inner(key), real, chance) for key in value}
    if isinstance(value, list):
        return [steered(item, name, real, chance) for item in value]
    if name in real and isinstance(value, str) and re.fullmatch(f"-+|-*{DOCUMENT_PATTERN}", value):
        return chance.choice(real[name]) if chance.random() < 0.9 or value in THE_PLANES_OWN else value
    return value


def cases_of(operation, chance):
    modes, schema = list(schemathesis.GenerationMode), operation.schema
    edges = list(
        schema.iter_coverage_cases(
            operation, generation_modes=modes, generation_config=schema.config.generation
        )
    )
    if not ASKED:  # methods that the path lacks would be many of so few
        edges = [case for case in edges if case.method.upper() == operation.method.upper()]
    plainest, rest = edges[:1], edges[1:]
    found = plainest + chance.sample(rest, min(len(rest), BOUNDARY_CASES or len(rest)))
    for mode in modes:

        @seed(chance.getrandbits(32))
        @DRAWING
        @given(operation.as_strategy(mode))
        def draw(case):
            found.append(case)

        with suppress(Unsatisfiable):  # an operation with no input cannot be given a wrong one
            draw()
    return found


def aimed(case, real, chance):
    parts = {part: steered(getattr(case, part), part, real, chance) for part in ("path_parameters", "query")}
    is_file = case.media_type in ("application/octet-stream", "multipart/form-data")
    body = steered(case.body, "upload" if is_file else "body", real, chance)
    return case.operation.Case(method=case.method, body=body, media_type=case.media_type, **parts)


def fault_of(case, response):
    try:
        case.validate_response(response, [getattr(schemathesis.checks, name) for name in CHECKS])
    except FailureGroup as failures:
        return "; ".join(f"{failure.title}: {failure.message[:300]}" for failure in failures.exceptions)
    if response.status_code >= 400:
        problem = msgspec.json.decode(response.content, type=Problem)
        if (response.headers["content-type"], problem.status) != ([PROBLEM], response.status_code):
            return "Not an RFC 9457 problem"
    return None


def test_every_answer_is_as_documented_and_no_request_harms_the_plane(plane):
    document = httpx.get(f"{plane.url}/openapi.json", verify=False, trust_env=False).json()
    schema = schemathesis.openapi.from_dict(document, config=schemathesis.Config())
    schema.validate()
    operations = [found.ok() for found in schema.get_all_operations()]
    stock, chance, session = Stock(plane), random.Random(SEED), requests.Session()
    session.trust_env = False
    tokens = [plane.token(stock.tenant), plane.home.token_file.read_text().strip()]
    logged = {part: len(plane.log(part)) for part in plane.processes}
    statuses, faults = defaultdict(Counter), {}

    for operation in operations:
        for number, case in enumerate(cases_of(operation, chance)):
            for token in tokens if ASKED or not number else [tokens[number % 2]]:
                sent, headers = aimed(case, stock.real(), chance), {"Authorization": f"Bearer {token}"}
                response = sent.call(plane.url, session, headers, timeout=90, allow_redirects=False)
                statuses[operation.label][response.status_code] += 1
                if fault := fault_of(sent, response):
                    faults[operation.label, fault] = f"{response.request.url[:300]} {sent.body!r:.300}"
        if operation.method.upper() != "GET":
            stock.refill()

    unreached = [label for label, counts in statuses.items() if min(counts) >= 300]
    total = sum(statuses.values(), Counter())
    print(f"Seed {SEED}: {len(statuses)} operations, {total.total()} requests, {sorted(total.items())}")
    print(f"Never a success: {unreached}")
    assert not faults, "\n".join(f"{key}: {request}" for key, request in faults.items())
    assert len(unreached) <= len(operations) / 5, "the requests are refused too early to prove much"
    assert stock.operator.call("GET", "/v1/health", Health).halted == {}
    archived(stock.operator)
    for part, before in logged.items():
        assert plane.processes[part].poll() is None
        assert not re.findall(r'"level":"error","part":"(?:scanledger|uvicorn).*', plane.log(part)[before:])
