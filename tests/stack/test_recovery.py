"""A stack comes back whole from whatever ended it, and leaves nothing behind."""

import os
import shutil
import signal
import socket
import subprocess
import sys

import psutil
import pytest
from msgspec.structs import replace
from stack.tools import TOY_PLAN, alive, eventually, family, query, save_everywhere, saved

from scanledger import stack
from scanledger.services import Postgres
from scanledger.stack.home import Home

SAVED = [b"record"], b"object"


@pytest.fixture(scope="module")
def used_home(tmp_path_factory):
    home = tmp_path_factory.mktemp("stack")
    Home(home).create()
    Home(home).renew_access()
    for service in ("kafka", "postgres"):  # as left by a first start that was cut short
        (home / f"data/{service}.new").mkdir()
        (home / f"data/{service}.new/meta.properties").write_text("cluster.id=half")
    try:
        save_everywhere(stack.start(home, **TOY_PLAN))
        yield home
    finally:
        stack.stop(home)


@pytest.fixture
def home(used_home):
    stack.start(used_home, **TOY_PLAN)
    return used_home


def test_a_part_that_dies_is_replaced_and_its_children_go_with_it(home):
    before = stack.pids(home)
    children = eventually(psutil.Process(before["worker"]).children)
    os.kill(before["worker"], signal.SIGKILL)
    assert not stack.running(home)
    eventually(lambda: stack.running(home))
    assert [name for name, pid in stack.pids(home).items() if pid != before[name]] == ["worker"]
    assert alive(children) == []


def test_start_waits_for_services_that_were_killed(home):
    before = stack.pids(home)
    for name in ("kafka", "postgres", "s3"):
        os.kill(before[name], signal.SIGKILL)
    services = stack.start(home)
    assert stack.pids(home)["supervisor"] == before["supervisor"]
    assert saved(services) == SAVED
    assert query(services.postgres, "SELECT 1") == [(1,)]


def test_a_deleted_postgres_folder_is_made_and_prepared_anew(home):
    postgres = stack.services(home).postgres
    query(postgres, "INSERT INTO notes VALUES ('old')")
    shutil.rmtree(home / "data/postgres", ignore_errors=True)
    os.kill(stack.pids(home)["postgres"], signal.SIGKILL)
    eventually(lambda: stack.running(home))
    assert query(postgres, "SELECT * FROM notes") == []


def test_start_after_a_killed_supervisor_copes_with_orphans_a_taken_port_and_reused_pids(home):
    before, pids, processes = stack.services(home), stack.pids(home), family(home)
    query(Postgres(before.postgres.url + "?dbname=postgres"), "DROP DATABASE scanledger (FORCE)")
    killed = [psutil.Process(pids[name]) for name in ("supervisor", "kafka")]
    for process in killed:
        process.kill()
    eventually(lambda: not alive(killed))
    assert {pids[name] for name in ("postgres", "s3", "worker")} <= {each.pid for each in alive(processes)}
    port = int(before.kafka.servers.rpartition(":")[2])
    with socket.create_server(("127.0.0.1", port)), subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
        for record in (home / "run/report.json", home / "data/postgres/postmaster.pid"):
            record.write_text(record.read_text().replace(str(pids["postgres"]), str(other.pid)))
        after = stack.start(home, **TOY_PLAN)
        assert other.poll() is None
    assert alive(processes) == []
    assert after.kafka.servers != before.kafka.servers
    assert after == replace(before, kafka=replace(before.kafka, servers=after.kafka.servers))
    assert saved(after) == SAVED
    assert query(after.postgres, "SELECT * FROM notes") == []


def test_stop_leaves_no_process(home):
    eventually(psutil.Process(stack.pids(home)["worker"]).children)
    processes = family(home)
    stack.stop(home)
    assert alive(processes) == []
    assert (stack.running(home), stack.pids(home)) == (False, {})


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_foreground_stack_ends_with_its_command(used_home, ending):
    stack.stop(used_home)
    script = (
        "import pathlib, sys; from scanledger import stack;"
        "stack.start(pathlib.Path(sys.argv[1]), detach=False, on_ready=lambda _: print('up', flush=True))"
    )
    with subprocess.Popen([sys.executable, "-c", script, used_home], stdout=subprocess.PIPE) as command:
        try:
            assert command.stdout.readline() == b"up\n"
            processes = family(used_home)
        finally:
            command.send_signal(ending)
    if ending == signal.SIGKILL:
        eventually(lambda: not alive(processes))
    else:
        assert (command.returncode, alive(processes)) == (0, [])


def test_data_whose_passwords_are_lost_is_refused_and_left_alone(tmp_path):
    segment = tmp_path / "data/kafka/events-0/0.log"
    segment.parent.mkdir(parents=True)
    segment.write_bytes(b"events")
    with pytest.raises(stack.StackError, match=r"services\.json is missing"):
        stack.start(tmp_path)
    assert segment.read_bytes() == b"events"


def test_a_home_that_is_a_file_is_explained(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(stack.StackError, match=r"Could not use .*file"):
        stack.start(tmp_path / "file")
