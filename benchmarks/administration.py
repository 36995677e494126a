"""The part of `features` that operators use: tenants, principals, policies, scoring and restoring."""

import shutil
from dataclasses import replace
from pathlib import Path

from benchmarks.local import empty_home
from benchmarks.trial import CLI, HTTP, Trial
from scanledger import stack

_BACKUP = ("master.key", "audit.key", "audit.pub", "services.json")


def govern(trial: Trial, count: int) -> None:
    """Each is timed once there are `count` of its kind."""
    terms = {"tenant": "default", "scopes": ["submit", "observe"]}
    for number in range(count):
        trial.http("PUT", f"/v1/tenants/tenant-{number}", json={})
        trial.http("POST", f"/v1/principals/principal-{number}", json=terms)
    issue = ["principal", "issue", "cli", "--scopes", *terms["scopes"]]
    for feature, command, (method, path, body) in (
        ("Tenant: add", ["tenant", "add", "cli"], ("PUT", "/v1/tenants/http", {})),
        ("Tenant: pause", ["tenant", "pause", "cli"], ("PUT", "/v1/tenants/http/pause", None)),
        ("Principal: issue", issue, ("POST", "/v1/principals/http", terms)),
        ("Principal: revoke", ["principal", "revoke", "cli"], ("DELETE", "/v1/principals/http", None)),
    ):
        with trial.timing(feature, CLI, f"among {count}"):
            trial.local.run(*command)
        with trial.timing(feature, HTTP, f"among {count}"):
            trial.session.request(method, path, json=body).raise_for_status()
    trial.read("Tenant: list", f"among {count}", ["tenant", "list"], "/v1/tenants")
    trial.read("Principal: list", f"among {count}", ["principal", "list"], "/v1/principals")


def move_and_score(trial: Trial, document: str, jobs: list[str]) -> None:
    """`jobs` are the document's revisions."""
    with trial.timing("Policy: move", HTTP, f"{len(jobs)} revisions"):
        trial.http("PUT", f"/v1/documents/{document}/policy/other?tenant=default&confirm=true")
    with trial.timing("Policy: move", CLI, f"{len(jobs)} revisions"):
        trial.local.run("policy", "move", jobs[0], "open", "--yes")
    with trial.timing("Score", CLI, f"{len(jobs)} jobs"):
        trial.local.run("score", "--jobs", *jobs)


def restore(trial: Trial, export: Path, size: str) -> None:
    """Into a new home. The trial's own stack is stopped for good."""
    old = trial.local
    old.run("down")
    with empty_home(old.settings) as new:
        for name in _BACKUP:
            shutil.copy(old.folder / name, new.folder)
        (new.folder / "data").mkdir()
        (old.folder / "data/s3").rename(new.folder / "data/s3")
        restored = replace(trial, local=new)
        stack.start(new.folder)
        with restored.timing("Audit: restore", CLI, size):
            new.run("audit", "restore", export)
        new.run("down")
        new.run("up", "--detach")
        with restored.timing("Audit: reconcile", CLI, size):
            new.run("audit", "reconcile", "--confirm")
