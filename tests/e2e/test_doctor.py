import socket

import httpx
from e2e.harness import Running, eventually
from msgspec.structs import replace


def statuses(found):
    return {one["check"]: one["status"] for one in found}


def test_a_healthy_plane_passes_every_check(plane, client):
    def healthy():
        found = statuses(plane.json("doctor", status=None))
        return "failed" not in found.values() and found

    found = eventually(healthy)
    services = (
        "settings",
        "kafka",
        "postgres",
        "s3",
        "api",
        "topics",
        "master-key",
        "clocks",
        "workers",
        "lag",
    )
    assert {found[check] for check in services} == {"ok"}
    assert {"disk", "models", "confinement"} <= found.keys()
    assert httpx.get(f"{plane.url}/healthz", trust_env=False).json() == "alive"
    plane.run("probe")


def test_a_mistake_in_the_settings_is_a_finding_that_names_the_key(tmp_path):
    (tmp_path / "scanledger.toml").write_text("[work]\ncoers = 2\n")
    printed = Running(tmp_path).run("doctor", status=1).stdout
    assert printed.startswith("failed") and "work.coers" in printed and "Fix:" in printed


def test_a_dead_service_stops_no_other_check_and_each_failure_has_a_fix(deploy, services):
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        plane = deploy(s3=replace(services.s3, endpoint=f"127.0.0.1:{dead.getsockname()[1]}"))
        done = plane.json("doctor", status=1)
    found = statuses(done)
    expected = {"kafka": "ok", "postgres": "failed", "s3": "failed", "api": "failed", "master-key": "skipped"}
    assert expected.items() <= found.items()
    assert all(one["fix"] for one in done if one["status"] == "failed")
    assert services.s3.secret_key not in str(done)
