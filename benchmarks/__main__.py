"""Runs the benchmarks, each on a throwaway local stack, and prints their figures as Markdown."""

import argparse
import inspect
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.figures import duration, timed
from benchmarks.inputs import Given, draw_scans, scans_in

NAMES = ("reading", "renditions", "latency", "stages", "scale", "features", "search", "audit")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    text = "a folder of %s, each with its true text beside it as NAME.txt"
    parser.add_argument("receipts", metavar="RECEIPTS", type=Path, nargs="?", help=text % "receipts")
    parser.add_argument("pages", metavar="PAGES", type=Path, nargs="?", help=text % "scanned pages")
    parser.add_argument(
        "--only", metavar="NAME", nargs="+", choices=NAMES, default=NAMES, help=", ".join(NAMES)
    )
    parser.add_argument("--quick", action="store_true", help="at small sizes, only to see that they run")
    return parser


def _run(name: str, given: Given) -> None:
    module = import_module(f"benchmarks.{name}")
    print(f"\n## {name}\n\n{inspect.getdoc(module)}", flush=True)
    run = _renditions if name == "renditions" else module.run
    print(f"\nThis took {duration(timed(run, given))}.", flush=True)


def _renditions(given: Given) -> None:
    from benchmarks import renditions

    renditions.main([str(given.receipts), str(given.pages), *(["--most=1"] if given.quick else [])])


def main() -> None:
    parser = _parser()
    arguments = parser.parse_args()
    folders = [folder for folder in (arguments.receipts, arguments.pages) if folder]
    if len(folders) == 1:
        parser.error("name both folders, or neither")
    for folder in folders:
        if not (folder.is_dir() and scans_in(folder)):
            parser.error(
                f"{folder} is not a folder of scans that have their true text beside them as NAME.txt"
            )
    with tempfile.TemporaryDirectory(prefix="scanledger-scans-") as scratch:
        if not folders:
            print("With no folders named, the scans are generated: cleaner and quicker than real ones.")
        receipts, pages = folders or draw_scans(Path(scratch))
        for name in arguments.only:
            _run(name, Given(receipts.resolve(), pages.resolve(), arguments.quick))


if __name__ == "__main__":
    main()
