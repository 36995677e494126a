import asyncio
import json
import os
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from scanledger.processors.confinement import Confines
from scanledger.processors.sandbox import Sandbox, Step, StepFailed
from scanledger.schemas.reasons import Refusal


@pytest.fixture
def run(monkeypatch, tmp_path):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))
    monkeypatch.setenv("SCANLEDGER__S3__SECRET_KEY", "hush")
    sandbox = Sandbox(1, 500, 2, Confines(str(tmp_path), (), ()))
    with asyncio.Runner() as runner, closing(sandbox), tempfile.TemporaryFile() as blank:
        yield lambda name, file=blank: runner.run(
            sandbox.run(Step(f"unit.steps:{name}", str), [file], "Zephyr")
        )


def test_a_warm_child_is_used_again_and_works_on_the_files_it_is_handed(run):
    with tempfile.TemporaryFile(buffering=0) as file:
        first = run("write", file)
        assert run("write", file) == first != str(os.getpid())
        assert os.pread(file.fileno(), 99, 0) == b"Zephyr"


def test_a_child_has_no_credentials(run):
    assert not [name for name in json.loads(run("environment")) if "SCANLEDGER" in name]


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
