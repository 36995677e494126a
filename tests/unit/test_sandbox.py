import asyncio
import json
import os
import socket
import tempfile
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

from scanledger.processors.child import LENGTH_BYTES, Done, framed
from scanledger.processors.confinement import Confines
from scanledger.processors.sandbox import Sandbox, Step, StepFailed, receive
from scanledger.schemas.reasons import Refusal


@pytest.fixture
def run(monkeypatch, tmp_path):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))
    monkeypatch.setenv("SCANLEDGER__S3__SECRET_KEY", "hush")
    sandbox = Sandbox(1, 500, 60, Confines(str(tmp_path), (), ()))
    with asyncio.Runner() as runner, closing(sandbox), tempfile.TemporaryFile() as blank:

        def run(name, file=blank):
            # Only the endless steps get a short limit: on a busy machine a child may take seconds to start.
            monkeypatch.setattr(sandbox, "_seconds", 1 if name in ("spin", "hang") else 60)
            return runner.run(sandbox.run(Step(f"unit.steps:{name}", str), [file], "Zephyr"))

        yield run


def test_a_warm_child_is_used_again_and_works_on_the_files_it_is_handed(run):
    with tempfile.TemporaryFile(buffering=0) as file:
        first = run("write", file)
        assert run("write", file) == first != str(os.getpid())
        assert os.pread(file.fileno(), 99, 0) == b"Zephyr"


def test_a_child_has_no_credentials_and_needs_no_passwd_entry_to_name_a_home(run):
    environment = json.loads(run("environment"))
    assert not [name for name in environment if "SCANLEDGER" in name]
    assert environment["HOME"] != str(Path.home())


def test_a_child_gets_both_limits_on_the_instruction_set(run, monkeypatch):
    limits = {"ONEDNN_MAX_CPU_ISA": "AVX2", "OV_CPU_MAX_ISA": "AVX2"}
    for name, value in limits.items():
        monkeypatch.setenv(name, value)
    assert limits.items() <= json.loads(run("environment")).items()


@pytest.mark.parametrize("body", [msgspec.msgpack.encode(Done(7)), b"\x81\xa4type\xa2\xff\xff"])
def test_a_reply_of_another_type_or_with_broken_text_is_garbled(body):
    ours, theirs = socket.socketpair()
    with ours, theirs, pytest.raises(ConnectionError, match="garbled"):
        theirs.sendall(len(body).to_bytes(LENGTH_BYTES) + body)
        receive(ours, str, 1)


def test_a_reply_that_stops_half_way_is_not_waited_for_past_the_time_limit():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        theirs.sendall(framed(Done("Zephyr"))[:-1])
        assert receive(ours, str, 0.01) is None


def test_bad_input_is_a_refusal(run):
    with pytest.raises(Refusal, match="truncated"):
        run("refuse")


@pytest.mark.parametrize(
    ("step", "fault", "reason"),
    [
        ("stumble", "transient", "processing-error"),
        ("die", "crash", "worker-crashed"),
        ("swell", "crash", "worker-crashed"),
        ("spin", "crash", "timed-out"),
        ("hang", "crash", "timed-out"),
    ],
)
def test_each_failure_is_typed_quotes_nothing_and_leaves_the_sandbox_usable(run, step, fault, reason):
    with pytest.raises(StepFailed) as caught:
        run(step)
    assert (caught.value.fault, caught.value.reason) == (fault, reason)
    assert "Zephyr" not in caught.value.detail
    assert run("environment")
