"""`scanledger doctor` and `scanledger probe`."""

import asyncio
import http.client
import logging
import os
import ssl
import sys
from argparse import Namespace

from scanledger.cli.output import complain, plain, print_json
from scanledger.home import Home
from scanledger.schemas.operations import Diagnosis

_PROBE_SECONDS = 4


def doctor(arguments: Namespace) -> None:
    from scanledger.runtime.doctor import examine  # a probe runs often, and does without it

    logging.getLogger().addHandler(logging.NullHandler())  # failures are reported once, in words
    found: list[Diagnosis] = []

    def report(diagnosis: Diagnosis) -> None:
        found.append(diagnosis)
        if not arguments.json:
            print(f"{diagnosis.status:8} {diagnosis.check:12} {plain(diagnosis.detail)}", flush=True)
            if diagnosis.fix:
                print(f"{'':21} Fix: {plain(diagnosis.fix)}")

    asyncio.new_event_loop().run_until_complete(examine(report))
    if arguments.json:
        print_json(found)
    sys.stdout.flush()
    os._exit(any(one.status == "failed" for one in found))  # a thread may be waiting on a dead service


def probe(arguments: Namespace) -> int:
    """Exits 1 for any failure, since Docker reserves 2."""
    host, port, tls = "127.0.0.1", arguments.port, False
    if port is None:
        home = Home.load()
        host, port, tls = home.listener.host, home.api_port, bool(home.settings.api.cert_file)
    try:
        if (status := _status(host, port, tls=tls)) == 200:
            return 0
        complain(f"Port {port} answered with status {status}.")
    except (OSError, OverflowError, http.client.HTTPException) as error:
        complain(f"Port {port} did not answer: {error}.")
    return 1


def _status(host: str, port: int, *, tls: bool) -> int:
    connection = http.client.HTTPConnection(host, port, timeout=_PROBE_SECONDS)
    if tls:
        # The certificate is for the public name, not this machine's own, and nothing secret is sent.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        connection = http.client.HTTPSConnection(host, port, timeout=_PROBE_SECONDS, context=context)
    connection.request("GET", "/healthz")
    return connection.getresponse().status
