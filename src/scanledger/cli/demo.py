"""A first run on sample scans."""

import shlex
import sys
from argparse import Namespace

from scanledger.cli.ingest import ingest
from scanledger.cli.parser import build_parser
from scanledger.corpus.examination import write_samples


def demo(arguments: Namespace) -> int:
    scans, out = arguments.folder.resolve() / "scans", arguments.folder.resolve() / "searchable"
    write_samples(scans)
    status = ingest(build_parser().parse_args(["ingest", str(scans), "--out", str(out)]))
    program = shlex.quote(sys.argv[0])
    print(f"\nThe searchable PDFs are in {out}")
    print(f"Look at a job with `{program} status JOB`, and stop the stack with `{program} down`.")
    return status
