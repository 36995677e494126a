"""Clients that work on the same documents at once. None retries unseen, so each outcome is what it says."""

import hashlib
import itertools
import json
import random
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import httpx
from faults import papers
from faults.history import FAILED, OK, UNKNOWN, Call
from faults.papers import METADATA, SECRET, TENANT
from minio.error import MinioException
from urllib3.exceptions import HTTPError

from scanledger.client_settings import Issued
from scanledger.producers.kafka_client import KafkaClient
from scanledger.schemas.artifacts import Kind
from scanledger.schemas.denial import Denied
from scanledger.services import Outage

PATIENCE = 90
_CLIENTS = 4
_RECENT = 30
_ACTS = {"status": 20, "read": 30, "repeat": 14, "hold": 8, "release": 7, "erase": 5, "waive": 12, "pry": 4}
_AS_STATUS = {"erased": 410, "conflict": 409, "internal-error": 500}
_WRITTEN_ONCE = (Kind.SOURCE, Kind.DATA_KEY)
_SCOPES = ("submit", "observe", "retrieve", "retrieve-source", "hold", "erase")


class Clients:
    def __init__(self, fleet, seed, think):
        plane = fleet.plane
        self.calls, self.accepted, self.allowance = [], {}, 0
        self._urls, self.region, self._seed, self._think = (
            list(fleet.urls.values()),
            plane.region,
            seed,
            think,
        )
        self._numbers, self._holds = itertools.count(1), []
        self._http = httpx.Client(timeout=PATIENCE, verify=False, trust_env=False)
        self._stop, self._pool, self._running = threading.Event(), ThreadPoolExecutor(2 * _CLIENTS + 1), []
        body = {"tenant": TENANT, "scopes": ("submit", "observe"), "credentials": "all"}
        self._direct = plane.operator().call("POST", "/v1/principals/publisher", Issued, body=body)
        self._objects, self.left, self.errors = plane.objects, [], []
        self.tokens = {
            "usual": plane.token(TENANT, *_SCOPES),
            "reviewer": plane.token(TENANT, "review", "observe"),
            "unentitled": plane.token(TENANT, "observe"),
            "stranger": plane.token(plane.add_tenant()),
        }

    @property
    def credentials(self):
        return [
            *self.tokens.values(),
            self._direct.token,
            self._direct.kafka.password,
            self._direct.s3.secret_key,
        ]

    def start(self):
        self._running = [self._pool.submit(self._work, number) for number in range(_CLIENTS + 1)]

    def stop(self):
        self._stop.set()
        for running in self._running:
            running.result()

    def _work(self, number):
        """The last client publishes on Kafka, and the others call the APIs."""
        chance, unsure = random.Random(f"{self._seed}/{number}"), None
        with ExitStack() as opened:
            direct = number == _CLIENTS and opened.enter_context(KafkaClient(self._direct, patience=10))
            while not self._stop.wait(chance.expovariate(1 / self._think)):
                try:
                    unsure = self._turn(chance, direct, unsure)
                except (
                    Exception
                ):  # it may be the product's client that failed, and the run is worth finishing
                    self.errors.append(traceback.format_exc())

    def _turn(self, chance, direct, unsure):
        """Gives the paper that is to be sent again. Now and then a client gives up, and never learns more."""
        paper = unsure or (len(self.accepted) < self.allowance and self._next_paper(chance))
        call = paper and (self._publish(direct, paper) if direct else self.submit(chance, paper))
        if self.accepted and not direct and not (call and call.outcome == OK and chance.random() < 0.7):
            self._act(chance)
        return paper if call and call.status not in (200, 202, 409, 410) and chance.random() < 0.9 else None

    def _next_paper(self, chance):
        """Mostly a new document. Else a new revision, or a rival to one that was just sent."""
        roll, sent = (
            chance.random(),
            [call.paper for call in self.calls[-_RECENT:] if call.action == "submit"],
        )
        if roll < 0.85 or not sent:
            return self.new_paper(chance)
        other = chance.choice(sent)
        return papers.make(chance, self.region, other.document, other.revision + (roll < 0.95))

    def new_paper(self, chance, **traits):
        return papers.make(chance, self.region, f"doc-{next(self._numbers)}", 1, **traits)

    def _act(self, chance):
        accepted, holds = list(self.accepted.values()), list(self._holds)
        paper = chance.choice(accepted[-_RECENT:] if chance.random() < 0.8 else accepted)
        match chance.choices(list(_ACTS), list(_ACTS.values()))[0]:
            case "status":
                self.status(chance, paper)
            case "read":
                self.read(chance, paper, chance.choice(("pdf", "source")))
            case "pry":
                self.pry(chance, paper, chance.choice(("unentitled", "stranger")))
            case "repeat":
                self.submit(chance, paper)
            case "hold":
                self.hold(chance, paper)
            case "release" if holds:
                held = chance.choice(holds)
                path = f"/v1/documents/{held.paper.document}/holds/{held.name}"
                if self._call(chance, Call("release", held.paper, held.name), "DELETE", path).outcome == OK:
                    self._holds = [other for other in self._holds if other is not held]
            case "erase" if self._erasures() < len(accepted) / 4:
                # Often of a held document, and often just as another client places a hold.
                held = holds and chance.random() < 0.4 and chance.choice(holds).paper
                if not held and chance.random() < 0.5:
                    self._running.append(self._pool.submit(self.hold, random.Random(paper.job), paper))
                    time.sleep(chance.uniform(0, 0.01))
                self.erase(chance, held or paper)
                self.look_again(chance, held or paper)
            case "waive":
                bare = [other for other in accepted if other.kind == "bare" and int(other.job, 16) % 2]
                if bare:
                    self.waive(chance, chance.choice(bare[-3:]))

    def _erasures(self):
        return len({call.paper.job for call in self.calls if call.action == "erase"})

    def submit(self, chance, paper, url=None):
        parts = {"metadata": (None, json.dumps(METADATA)), "file": (f"{SECRET}.pdf", paper.source)}
        path = f"/v1/documents/{paper.document}/revisions/{paper.revision}?profile={paper.profile}"
        return self._noted(
            self._call(chance, Call("submit", paper, "http"), "PUT", path, url=url, files=parts)
        )

    def _publish(self, direct, paper):
        self.calls.append(call := Call("submit", paper, "kafka"))
        terms = {"profile": paper.profile, "policy": "keep", "metadata": METADATA}
        try:
            ticket = direct.submit(paper.source, paper.document, paper.revision, timeout=5, **terms)
            call.outcome, call.status, call.answer = OK, 202, {"job": ticket.answer.job}
        except Denied as denied:
            call.status, call.answer = _AS_STATUS.get(denied.problem.reason, 422), str(denied)
            call.outcome = UNKNOWN if call.status == 500 else FAILED
        except (Outage, TimeoutError) as error:
            call.answer = str(error)
        call.ended = time.time()
        return self._noted(call)

    def _noted(self, call):
        if call.outcome == OK:
            self.accepted.setdefault(call.paper.job, call.paper)
        return call

    def status(self, chance, paper):
        return self._call(chance, Call("status", paper), "GET", f"/v1/jobs/{paper.job}")

    def read(self, chance, paper, artifact):
        return self._call(
            chance, Call("read", paper, artifact), "GET", f"/v1/jobs/{paper.job}/artifacts/{artifact}"
        )

    def pry(self, chance, paper, token):
        self._call(chance, Call("pry", paper, token), "GET", f"/v1/jobs/{paper.job}/artifacts/source", token)

    def hold(self, chance, paper):
        name = f"case-{next(self._numbers)}"
        call = self._call(
            chance, Call("hold", paper, name), "PUT", f"/v1/documents/{paper.document}/holds/{name}"
        )
        if call.outcome == OK and chance.random() < 0.7:  # the others stay to the end
            self._holds.append(call)
        return call

    def erase(self, chance, paper):
        return self._call(chance, Call("erase", paper), "POST", f"/v1/jobs/{paper.job}/erasure")

    def look_again(self, chance, paper):
        """At once, since the sweep of orphans would soon make up for an erasure that deleted nothing."""
        seen = self._call(chance, Call("status", paper), "GET", f"/v1/jobs/{paper.job}?wait=3")
        if seen.outcome == OK and seen.answer["state"] == "erased":
            ledger = self._call(chance, Call("ledger", paper), "GET", f"/v1/jobs/{paper.job}/ledger")
            for copy in ledger.answer["copies"] if ledger.outcome == OK else ():
                with suppress(HTTPError, MinioException):  # the store is down
                    if copy["kind"] in _WRITTEN_ONCE and self._objects(copy["placement"]["key"]):
                        self.left.append(f"{paper.job}: its {copy['kind']}")

    def waive(self, chance, paper):
        seen = self.status(chance, paper)
        if seen.outcome == OK and seen.answer["state"] == "review" and (gate := seen.answer["gate"]):
            waived = [finding["code"] for finding in gate["failed"]]
            query = {"reason": "seen", "output_sha256": seen.answer["output_sha256"], "waive": waived}
            path = f"/v1/jobs/{paper.job}/release"
            self._call(chance, Call("waive", paper), "POST", path, "reviewer", params=query)

    def _call(self, chance, call, method, path, token="usual", url=None, **request):
        self.calls.append(call)
        headers = {"Authorization": f"Bearer {self.tokens[token]}"}
        try:
            response = self._http.request(
                method, (url or chance.choice(self._urls)) + path, headers=headers, **request
            )
        except httpx.ConnectError:
            call.outcome = FAILED
        except httpx.TransportError as error:
            call.answer = type(error).__name__
        else:
            call.status = response.status_code
            if response.is_success:
                digest = hashlib.sha256(response.content).hexdigest()
                call.outcome, call.answer = OK, digest if "artifacts" in path else response.json()
            else:
                call.answer = response.text
                call.outcome = FAILED if response.is_client_error else call.outcome
        call.ended = time.time()
        return call
