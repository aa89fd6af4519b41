"""The tests use the installed wheel, on the simulated ROCm."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]

# A recording must start before the GPU runtime, once in a process, so each test has its own.
PRELUDE = """
import ctypes, functools, json, os, sys
import rooftrace

@functools.cache
def hip():
    return ctypes.CDLL(os.environ["TEST_HIP"])

@functools.cache
def function(name):
    module, found = ctypes.c_void_p(), ctypes.c_void_p()
    assert hip().hipModuleLoadData(ctypes.byref(module), b"image") == 0
    assert hip().hipModuleGetFunction(ctypes.byref(found), module, name.encode()) == 0
    return found

def launch(name="kernel", stream=None):
    status = hip().hipModuleLaunchKernel(function(name), 1, 1, 1, 64, 1, 1, 0, stream, None, None)
    assert status == 0

def sync():
    assert hip().hipDeviceSynchronize() == 0

def by_name(report):
    return {row["name"]: row for row in report["ops"]}
"""


@pytest.fixture(scope="session")
def rocm(tmp_path_factory):
    root = tmp_path_factory.mktemp("rocm") / "install"
    install = ["cargo", "run", "-q", "-p", "rooftrace-sim", "--example", "install", root]
    subprocess.run(install, cwd=CHECKOUT, check=True, stdout=subprocess.DEVNULL)
    return root


@pytest.fixture
def run(rocm, tmp_path):
    """Runs a command in the test's folder. Gives its output, once it has ended with `status`."""

    def run(*command, status=0, **variables):
        inherited = {key: value for key, value in os.environ.items() if "ROOFTRACE_" not in key}
        own = {
            "ROCM_PATH": str(rocm),
            "ROOFTRACE_CEILINGS": "vendor",
            "TEST_HIP": str(rocm / "lib/libamdhip64.so"),
            "XDG_CACHE_HOME": str(tmp_path / "cache"),
        }
        done = subprocess.run(
            command,
            cwd=tmp_path,
            env=inherited | own | variables,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run


@pytest.fixture
def script(run, tmp_path):
    """Runs Python source, whose assertions are the test's, perhaps under `rooftrace run`."""

    def script(source, *, launched=False, **options):
        path = tmp_path / "script.py"
        path.write_text(PRELUDE + textwrap.dedent(source))
        launcher = [sys.executable, "-m", "rooftrace", "run", "-o", "launched", "--"]
        return run(*(launcher if launched else []), sys.executable, path, **options)

    return script
