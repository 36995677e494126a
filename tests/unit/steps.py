"""Steps that go wrong in each way that document work can."""

import json
import os
import signal
import time

from scanledger.schemas.reasons import Reason, Refusal


def write(file, request: str):
    file.write(request.encode())
    return str(os.getpid())


def environment(file, request: str):
    return json.dumps(dict(os.environ))


def refuse(file, request: str):
    raise Refusal(Reason.TRUNCATED)


def stumble(file, request: str):
    raise ValueError(request)


def die(file, request: str):
    os.kill(os.getpid(), signal.SIGSEGV)


def swell(file, request: str):
    return bytearray(600 * 1024 * 1024)


def spin(file, request: str):
    while True:
        pass


def hang(file, request: str):
    time.sleep(60)
