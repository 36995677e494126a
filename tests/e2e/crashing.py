"""Disposes of a job, and is killed before a given step: `crashing.py JOB STEPS_TO_SURVIVE`."""

import asyncio
import itertools
import os
import signal
import sys

from scanledger.home import Home
from scanledger.ledger import disposal, journal, store
from scanledger.ledger.plane import open_plane

job, survived, steps = sys.argv[1], int(sys.argv[2]), itertools.count()


def fatal_in_its_turn(real):
    def step(*arguments, **named):
        if next(steps) == survived:
            os.kill(os.getpid(), signal.SIGKILL)
        return real(*arguments, **named)

    return step


for owner, name in (
    (journal.Journal, "decide"),
    (store.Minio, "remove_objects"),
    (store.Minio, "_abort_multipart_upload"),
    (disposal, "forget"),
):
    setattr(owner, name, fatal_in_its_turn(getattr(owner, name)))


async def dispose():
    async with open_plane(Home.load().site()) as plane:
        await disposal.Disposer(plane, "test", 1).dispose(job)


asyncio.run(dispose())
