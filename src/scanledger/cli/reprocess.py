"""A new revision from a stored source."""

from argparse import Namespace

from scanledger.cli.connect import awaited, connect, job_id
from scanledger.cli.output import print_facts, print_json
from scanledger.cli.sources import read_metadata
from scanledger.home import Home
from scanledger.schemas.fold.state import LIVE, State


def reprocess(arguments: Namespace) -> int:
    job, metadata = job_id(arguments.job), read_metadata(arguments.metadata)
    terms = {name: getattr(arguments, name) for name in ("profile", "policy", "bulk")}
    with connect(Home.load()) as client:
        status = client.reprocess(job, arguments.revision, metadata=metadata, **terms)
        if not arguments.no_wait:
            (status,) = awaited(client, [status])
    if arguments.json:
        print_json(status)
    else:
        reason = status.reason and f"{status.reason}: {status.message}"
        print_facts({"job": status.job, "revision": status.revision, "state": status.state, "reason": reason})
    return 0 if status.state is State.ARCHIVED or (arguments.no_wait and status.state in LIVE) else 1
