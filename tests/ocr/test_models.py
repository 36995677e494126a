import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from ocr.sheets import Sheet, prose

READ = """
import json, resource, sys, pathlib, cv2
from concurrent.futures import ThreadPoolExecutor
from scanledger.processors.contract import Tools
from scanledger.processors.ocr import engine, models
with ThreadPoolExecutor() as pool:
    (folder,) = set(pool.map(models.prepare, [pathlib.Path(sys.argv[1])] * 2))
tools = Tools(str(folder))
resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
reading = engine.read(cv2.imread(sys.argv[2], 0), ["eng"], tools)
words = [word for line in reading.lines for word in line.words]
telemetry = [name for name in sys.modules if "telemetry" in name]
print(json.dumps([tools.models, [w.text for w in words], min(w.confidence for w in words), telemetry]))
"""


def read_in_a_new_process(cache, folder, **environment):
    sheet = Sheet().write(prose(10, 6))
    sheet.image.save(folder / "page.png")
    # OpenVINO's telemetry stays quiet where it finds CI set, which would prove nothing.
    inherited = {name: value for name, value in os.environ.items() if name != "CI"}
    command = [sys.executable, "-c", READ, cache, folder / "page.png"]
    done = subprocess.run(command, env=inherited | environment, stdout=subprocess.PIPE, check=True)
    used, words, confidence, telemetry = json.loads(done.stdout)
    assert words == sheet.words
    assert confidence > 0.9
    return Path(used), telemetry


def test_a_cpu_with_only_avx2_reads_correctly(model_cache, tmp_path):
    # With only one of the two, OpenVINO and oneDNN disagree about the CPU and crash.
    used, _ = read_in_a_new_process(model_cache, tmp_path, ONEDNN_MAX_CPU_ISA="AVX2", OV_CPU_MAX_ISA="AVX2")
    assert used.name.endswith("int7")


@pytest.fixture(scope="module")
def derived(tools, tmp_path_factory):
    """One derivation, asked for by two callers at once, after an interrupted one, with an empty home."""
    cache, home, scratch = map(tmp_path_factory.mktemp, ("cache", "home", "scratch"))
    leftover = cache / f"{Path(tools.models).name}.partial"
    leftover.mkdir()
    (leftover / "half.bin").touch()
    return *read_in_a_new_process(cache, scratch, HOME=str(home)), home


def test_deriving_and_reading_load_no_telemetry_and_write_nothing_at_home(derived):
    _, telemetry, home = derived
    assert (telemetry, list(home.iterdir())) == ([], [])


def test_two_callers_share_one_derivation_after_an_interrupted_one(tools, derived):
    finished, (first, _, _) = Path(tools.models), derived
    assert [first] == [path for path in first.parent.iterdir() if path.is_dir()]
    assert sorted(path.name for path in first.iterdir()) == sorted(path.name for path in finished.iterdir())
    assert (first / "quick.bin").read_bytes() == (finished / "quick.bin").read_bytes()


def test_the_light_modules_do_not_load_the_runtime():
    imports = "import sys, scanledger.processors.ocr.models, scanledger.processors.ocr.languages"
    listed = subprocess.check_output([sys.executable, "-c", f"{imports}; print(*sys.modules)"], text=True)
    assert {"openvino", "cv2", "numpy"}.isdisjoint(listed.split())
