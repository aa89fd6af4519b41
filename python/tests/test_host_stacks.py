"""`run --cpu` on Python programs."""

import json
import sys
from pathlib import Path

import pytest

import rooftrace

pytestmark = pytest.mark.skipif(sys.version_info < (3, 12), reason="CPython has no trampolines")

# The work is in a forked child, whose outer frames are still its parent's.
APP = """
import ctypes, os, time

class Tokenizer:
    def encode(self):
        end = time.thread_time() + 0.03
        while time.thread_time() < end:
            sum(range(2000))

def serve():
    hip, memory = ctypes.CDLL(os.environ["TEST_HIP"]), ctypes.c_void_p()
    assert hip.hipMalloc(ctypes.byref(memory), ctypes.c_size_t(64)) == 0
    for _ in range(10):
        Tokenizer().encode()
        assert hip.hipMemset(memory, 0, ctypes.c_size_t(64)) == hip.hipDeviceSynchronize() == 0

def main():
    print(os.getpid(), flush=True)
    if child := os.fork():
        print(child)
        assert os.wait()[1] == 0
    else:
        serve()

main()
"""


@pytest.fixture
def sampled(run, tmp_path):
    """Gives the finished run, and the perf maps that it left."""
    command = [rooftrace.command_path(), "run", "--cpu", "-o", "out", "--on-error", "continue"]

    def sampled(**variables):
        (tmp_path / "app.py").write_text(APP)
        done = run(*command, "--", sys.executable, "app.py", ROCSIM_QUIRKS="real-time", **variables)
        maps = [Path(f"/tmp/perf-{pid}.map") for pid in done.stdout.split()]
        assert len(maps) == 2
        left = [path for path in maps if path.exists()]
        for path in left:
            path.unlink()
        if "--cpu cannot sample" in done.stderr:
            pytest.skip("this machine forbids perf_event_open")
        return done, left

    return sampled


def test_a_function_that_spins_is_named_as_a_cause_of_idle_time(sampled, run):
    done, left = sampled(PYTHONPERFSUPPORT="")
    assert left == [] and "no Python function" not in done.stderr
    report = run(rooftrace.command_path(), "report", "out", "--format", "json")
    # On a busy machine, the time that the thread waited for a CPU may rank above every function.
    causes = json.loads(report.stdout)["idle"]["causes"]
    functions = [cause for cause in causes if cause["kind"] == "function"]
    assert functions[0]["name"] == "Tokenizer.encode"
    assert functions[0]["duration_ns"] > 0.75 * sum(cause["duration_ns"] for cause in functions)


def test_the_users_own_setting_holds(sampled):
    assert len(sampled(PYTHONPERFSUPPORT="1")[1]) == 2
    assert "name no Python function" in sampled(PYTHONPERFSUPPORT="0")[0].stderr
