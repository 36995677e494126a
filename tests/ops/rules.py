import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
FILE = ROOT / "ops/alerts.yml"
RULES = [rule for group in yaml.safe_load(FILE.read_text())["groups"] for rule in group["rules"]]
ALERTS = {(rule["alert"], rule["labels"]["severity"]) for rule in RULES if "alert" in rule}


def selectors():
    """Each served metric that a rule reads, with the labels that it matches on and groups by."""
    for rule in RULES:
        pattern = r"(?:by \(([^)]*)\) [(\s]*(?:\w+\()?)?(?<![:\w])(scanledger_\w+)(?:\{(.*?)\})?"
        for grouped, name, matched in re.findall(pattern, rule["expr"]):
            yield name, dict(re.findall(r'(\w+)="(.*?)"', matched)), set(re.findall(r"\w+", grouped))


def promtool(*arguments):
    if not shutil.which("promtool"):
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("promtool is not on the PATH; Debian's package `prometheus` has it")
    done = subprocess.run(["promtool", *arguments], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
