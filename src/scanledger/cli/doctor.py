"""`scanledger doctor` and `scanledger probe`."""

import os
import sys
from argparse import Namespace
from http.client import HTTPException

from msgspec.structs import replace

from scanledger.cli.output import complain, plain, print_json
from scanledger.home import Home
from scanledger.schemas.operations import Diagnosis
from scanledger.stack import Listener
from scanledger.stack.probe import status_of

_PROBE_SECONDS = 4


def doctor(arguments: Namespace) -> None:
    import asyncio  # a probe runs often, and does without these

    from scanledger.cli.connect import refuse_remote
    from scanledger.runtime.doctor import examine

    refuse_remote()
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
    listener = Listener(port=arguments.port)
    if listener.port is None:
        home = Home.load()
        listener = replace(home.listener, port=home.api_port)
    try:
        if (status := status_of(listener, "/healthz", _PROBE_SECONDS)) == 200:
            return 0
        complain(f"Port {listener.port} answered with status {status}.")
    except (OSError, OverflowError, HTTPException) as error:
        complain(f"Port {listener.port} did not answer: {error}.")
    return 1
