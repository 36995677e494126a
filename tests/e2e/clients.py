"""What tests of the clients need: issued settings, and small HTTP servers on loopback."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import msgspec
from e2e.harness import unique

from scanledger.client_settings import Issued

KAFKA_TERMS = {"profile": "default", "policy": "keep"}


def issued(plane, tenant, folder, scopes=("submit", "observe", "retrieve")):
    """The file that `principal issue --json` would be saved to."""
    body = {"tenant": tenant, "scopes": scopes, "credentials": "all"}
    settings = plane.operator().call("POST", f"/v1/principals/{unique('p')}", Issued, body=body)
    (folder / "client.json").write_bytes(msgspec.json.encode(settings))
    return folder / "client.json"


@contextmanager
def serving(respond):
    """The URL of a server whose answers are `respond(method, path, headers, body)`."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            response = respond(self.command, self.path, self.headers, body)
            if response is not None:  # otherwise the connection is cut
                self.send_response(response.status_code)
                for name, value in response.headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(response.content)

        do_GET = do_PUT = do_POST = answer

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class Relay:
    """Stands before a real API and notes each request. `meddle(method, path, forward)` may answer for it."""

    def __init__(self, url, meddle=lambda method, path, forward: forward()):
        self.url, self.meddle, self.requests = url, meddle, []

    def __call__(self, method, path, headers, body):
        self.requests.append((method, path))
        options = {"headers": dict(headers), "content": body, "timeout": 90, "verify": False}
        return self.meddle(
            method, path, lambda: httpx.request(method, self.url + path, trust_env=False, **options)
        )

    @property
    def uploads(self):
        return [path for method, path in self.requests if method == "PUT"]


class FakeRegistry:
    """The two routes of a Schema Registry that Confluent's serializers use."""

    def __init__(self):
        self.schemas, self.subjects, self.statuses = [], set(), {}

    def __call__(self, method, path, headers, body):
        kind, name, *rest = path.partition("?")[0].strip("/").split("/")
        if status := self.statuses.get(name):
            return httpx.Response(status, json={"error_code": status, "message": "no"})
        if (method, kind) == ("POST", "subjects"):
            schema = json.loads(body)["schema"]
            if schema not in self.schemas:
                self.schemas.append(schema)
            self.subjects.add(name)
            return httpx.Response(200, json={"id": self.schemas.index(schema) + 1})
        if name == "ids" and 0 < int(rest[0]) <= len(self.schemas):
            return httpx.Response(200, json={"schema": self.schemas[int(rest[0]) - 1]})
        return httpx.Response(404, json={"error_code": 40403, "message": "Schema not found"})
