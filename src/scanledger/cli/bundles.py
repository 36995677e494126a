"""Merging and splitting."""

import re
from argparse import Namespace

from scanledger.cli.connect import awaited, connect, job_id
from scanledger.cli.output import print_json, print_table
from scanledger.home import Home
from scanledger.producers.client import Client
from scanledger.schemas.fold.state import State
from scanledger.schemas.views import Status
from scanledger.services import SetupError


def merge(arguments: Namespace) -> int:
    named = (piece.partition(":") for piece in arguments.pieces)
    pieces = [{"job": job_id(job), "pages": _range(pages) if pages else None} for job, _, pages in named]
    client = connect(Home.load())
    return _report(
        client, [client.call("POST", "/v1/bundles", Status, body=_body(arguments, pieces=pieces))], arguments
    )


def split(arguments: Namespace) -> int:
    ranges = [_range(pages) for pages in arguments.ranges.split(",")] if arguments.ranges else []
    body, client = _body(arguments, ranges=ranges, separator=arguments.separator), connect(Home.load())
    return _report(
        client,
        client.call("POST", f"/v1/jobs/{job_id(arguments.job)}/split", list[Status], body=body),
        arguments,
    )


def _range(text: str) -> tuple[int, int]:
    if found := re.fullmatch(r"\s*([0-9]+)\s*(?:-\s*([0-9]+)\s*)?", text):
        return int(found[1]), int(found[2] or found[1])
    raise SetupError(f"{text!r} is not a page or a range of pages, such as 4 or 2-7.")


def _body(arguments: Namespace, **recipe: object) -> dict[str, object]:
    return {**recipe, "profile": arguments.profile, "policy": arguments.policy}


def _report(client: Client, accepted: list[Status], arguments: Namespace) -> int:
    made = awaited(client, accepted)
    if arguments.json:
        for status in made:
            print_json(status)
    else:
        pages = (", ".join(f"{e.pages.first}-{e.pages.last}" for e in status.made_from) for status in made)
        rows = (
            (status.job, status.state, status.reason, taken)
            for status, taken in zip(made, pages, strict=True)
        )
        print_table(rows, ("JOB", "STATE", "REASON", "PAGES"))
    return int(any(status.state is not State.ARCHIVED for status in made))
