"""A stand-in for the product's own commands, so that the supervisor is tested alone."""

import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from scanledger import stack

HOME = Path(os.environ["SCANLEDGER_HOME"])


class Ready(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200 if self.path == "/ready" and (HOME / "run/grandchild").exists() else 503)
        self.end_headers()


def prepare():
    import psycopg

    with psycopg.connect(stack.services(HOME).postgres.url) as database:
        database.execute("CREATE TABLE IF NOT EXISTS notes (note text)")


def api():
    HTTPServer(("127.0.0.1", stack.services(HOME).api_port), Ready).serve_forever()


def worker():
    """Its child does all that a process can to be overlooked."""
    child = subprocess.Popen(
        ["/bin/sh", "-c", "trap '' TERM; exec sleep 600"], env={}, start_new_session=True
    )
    (HOME / "run/grandchild").write_text(str(child.pid))
    child.wait()


globals()[sys.argv[1]]()
