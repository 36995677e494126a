"""Disposes of each JOB in a process that is killed one step later than the last, and prints how it ended."""

import asyncio
import itertools
import os
import signal
import sys

from scanledger.home import Home
from scanledger.ledger import disposal, journal, store
from scanledger.ledger.plane import open_plane

steps = itertools.count()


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


async def dispose(job):
    async with open_plane(Home.load().site()) as plane:
        await disposal.Disposer(plane, "test", 1).dispose(job)


for survived, job in enumerate(sys.argv[1:]):  # noqa: B007 (the steps read it)
    if not (child := os.fork()):
        asyncio.run(dispose(job))
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
