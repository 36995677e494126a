"""Scoring and comparing profiles. The work runs here, in the sandbox, and nothing is stored or published."""

import io
import tempfile
from argparse import Namespace
from contextlib import closing

import msgspec

from scanledger.cli.connect import connect, job_id
from scanledger.cli.output import print_json
from scanledger.corpus import scoring
from scanledger.home import Home
from scanledger.processors.contract import Context
from scanledger.processors.sandbox import Sandbox, StepFailed
from scanledger.producers.client import Client
from scanledger.runtime.tools import sandbox_for, tools_for
from scanledger.schemas.artifacts import Kind
from scanledger.services import SetupError


def score(arguments: Namespace) -> int:
    home = Home.load()
    contexts = [
        _context(home, name)
        for name in (arguments.profile or home.settings.default_profile, arguments.against)
        if name
    ]
    with closing(sandbox_for(home, 1)) as sandbox:
        try:
            scores = [_score(home, arguments, context, sandbox) for context in contexts]
        except (ValueError, StepFailed) as error:
            raise SetupError(str(error)) from None
    result = scoring.compare(*scores) if arguments.against else scores[0]
    print_json(result) if arguments.json else print(scoring.format_table(result))
    return int(not all(one.passed for one in scores))


def _context(home: Home, name: str) -> Context:
    profile = home.settings.profiles.get(name)
    if profile is None:
        raise SetupError(f"There is no profile {name!r}. Choose from: {', '.join(home.settings.profiles)}.")
    return Context(profile, name, home.settings.limits, tools_for(profile))


def _score(home: Home, arguments: Namespace, context: Context, sandbox: Sandbox) -> scoring.Score:
    if arguments.jobs:
        client = connect(home)
        stored = (_score_stored(client, job_id(job), context, sandbox) for job in arguments.jobs)
        return scoring.Score(context.profile_version, tuple(stored))
    if arguments.folder:
        return scoring.score_folder(arguments.folder, context, sandbox)
    return scoring.score_examination(context, sandbox, arguments.bundle_pages)


def _score_stored(client: Client, job: str, context: Context, sandbox: Sandbox) -> scoring.DocumentScore:
    """With no true text to go by, words are counted against the text that was archived."""
    kept = {copy.kind for copy in client.ledger(job).copies if copy.disposition == "present"}

    def read(kind: Kind) -> bytes:
        buffer = io.BytesIO()
        if kind in kept:
            client.fetch(job, buffer, kind, evaluation=True)
        return buffer.getvalue()

    with tempfile.TemporaryFile() as source:
        client.fetch(job, source, Kind.SOURCE, evaluation=True)
        metadata = msgspec.json.decode(read(Kind.METADATA) or b"{}")
        return scoring.score_document(job[:12], source, read(Kind.TEXT).decode(), context, metadata, sandbox)[
            0
        ]
