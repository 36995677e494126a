"""The manual's fenced examples, and a reader who types them in.

| Fence | Is |
|---|---|
| `sh` | Commands, one to a line, in one shell for each page. `JOB` is the job id that was printed last. |
| `python` | A program. |
| `output` | Lines that the example before it prints, in any order. `...` stands for anything. |
| any, with a file's name after it | Saved under that name. |
"""

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from e2e.harness import eventually

from scanledger.stack.programs import cache_folder

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^( *)```(\S*) ?(\S*)\n(.*?)^\1```$", re.S | re.M)

CANNOT_RUN = {
    "make ": "CI itself runs it",
    ". .venv/bin/activate": "the tests run in that environment",
    "pip ": "it needs the network",
    "docker ": "it needs a Docker engine",
    "pytest ": "it is these tests",
    "python -m ": "a benchmark takes minutes",
}
"""An example with a command that starts so is only parsed."""


class Example(NamedTuple):
    place: str
    language: str
    file: str
    text: str

    @property
    def commands(self):
        lines = [line.strip() for line in self.text.replace("\\\n", "").splitlines()]
        if self.language == "console":
            return [line[2:] for line in lines if line.startswith("$ ")]
        return [line for line in lines if line and not line.startswith("#")] if self.language == "sh" else []

    @property
    def can_run(self):
        return not any(command.startswith(tuple(CANNOT_RUN)) for command in self.commands)


def examples(page):
    text = page.read_text()
    return [
        Example(f"{page.name}:{len(text[: found.start()].splitlines()) + 1}", *found.groups()[1:])
        for found in FENCE.finditer(text)
    ]


def prose(page):
    return FENCE.sub("", page.read_text())


class Reader:
    """A new user, whose folder is both their home and where they work."""

    def __init__(self, folder):
        self.folder, self.job = folder, "JOB"
        inherited = {name: value for name, value in os.environ.items() if name != "XDG_DATA_HOME"}
        self._environment = inherited | {
            "HOME": str(folder),
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "SCANLEDGER_HOME": "",
            "SCANLEDGER_CACHE": str(cache_folder()),
        }

    def follow(self, page):
        """All that the page's examples print."""
        (self.folder / ".shell").write_text("")
        printed = []
        for example in examples(ROOT / page):
            if example.file:
                (self.folder / example.file).write_text(example.text)
            elif example.language == "output":
                _expect(example, printed[-1])
            elif example.language == "python":
                printed.append(self._run(example, "python", "-c", example.text))
            elif example.commands and example.can_run:
                printed.append("".join(self._type(example, command) for command in example.commands))
        return "".join(printed)

    def _type(self, example, command):
        typed = re.sub(r"\bJOB\b", self.job, command)
        script = f"set -aeo pipefail; . ./.shell\n{typed}\nexport -p > .shell"
        printed = self._run(example, "bash", "-c", script)
        if found := re.search(r"\b[0-9a-f]{64}\b(?![/\w])", printed):
            self.job = found[0]
        return printed

    def _run(self, example, *command):
        def attempt():
            options = {"cwd": self.folder, "env": self._environment, "text": True, "timeout": 300}
            done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options)
            return "index is still catching up" not in done.stdout and done  # a person types more slowly

        done = eventually(attempt)
        assert done.returncode == 0, f"{example.place}\n{command[-1]}\n{done.stdout}"
        return done.stdout


def _expect(example, printed):
    for line in example.text.splitlines():
        pattern = ".*".join(map(re.escape, line.split("...")))
        assert re.search(f"^{pattern}$", printed, re.M), f"{example.place}: no `{line}` in\n{printed}"
