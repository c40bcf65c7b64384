"""Cached machine code is used while it is whole and current, and compiled again otherwise."""

import importlib
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from dlbench.kernels import compiling

FILES = {
    "cached_constants": "import numpy as np\nSCALE = 1\nTABLE = np.array([1])\n",
    "cached_routines": """
from dlbench.simd import kernel, routine
from cached_constants import SCALE

@routine
def inner(x):
    return x * SCALE + 0

@kernel
def other(x):
    return x - 0
""",
    "cached_kernels": """
import cached_constants
from cached_routines import inner, other
from dlbench.simd import kernel

@kernel
def outer(x):
    return other(inner(x)) * cached_constants.TABLE[0]
""",
}


@pytest.fixture
def call(tmp_path, monkeypatch):
    """Imports the kernel anew. Gives its result for 10, and whether that came from the cache."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("numba.core.config.CACHE_DIR", "")
    for name, source in FILES.items():
        (tmp_path / f"{name}.py").write_text(source)

    def fresh():
        try:
            outer = importlib.import_module("cached_kernels").outer
            return outer(10), bool(outer.stats.cache_hits)
        finally:
            for name in FILES:
                sys.modules.pop(name, None)

    assert fresh() == (10, False)
    return fresh


@pytest.mark.parametrize(
    ("module", "old", "new", "result"),
    [
        ("cached_routines", "+ 0", "+ 1", 11),
        ("cached_routines", "- 0", "- 1", 9),
        ("cached_constants", "SCALE = 1", "SCALE = 2", 20),
        ("cached_constants", "[1]", "[3]", 30),
    ],
    ids=["routine", "kernel", "constant", "array"],
)
def test_an_edit_in_another_file_is_compiled_in(call, tmp_path, module, old, new, result):
    (tmp_path / f"{module}.py").write_text(FILES[module].replace(old, new))
    assert [call(), call()] == [(result, False), (result, True)]


@pytest.mark.parametrize("share", [0, 0.5], ids=["emptied", "truncated"])
def test_a_damaged_file_is_compiled_again(call, tmp_path, share):
    for path in tmp_path.glob("__pycache__/*.nbc"):
        path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    assert [call(), call()] == [(10, False), (10, True)]


def test_a_folder_that_cannot_be_written_to_is_still_read(call, monkeypatch):
    monkeypatch.setattr("dlbench.kernels.simd.cache.writable_folder", lambda _: None)
    assert call() == (10, True)


@pytest.mark.parametrize("terminal", [False, True])
def test_only_a_terminal_is_told_of_compiling_and_only_once(
    call, tmp_path, monkeypatch, capsys, terminal
):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    compiling.announce.cache_clear()
    call()
    assert not capsys.readouterr().err  # loading is not compiling
    (tmp_path / "cached_routines.py").write_text(FILES["cached_routines"].replace("0", "1"))
    call()  # this compiles two kernels
    assert capsys.readouterr().err.count("dlbench is compiling") == terminal


@pytest.mark.slow
def test_one_command_compiles_every_kernel(tmp_path):
    def kernels_after(*command):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        line = [sys.executable, "-m", "dlbench", *command]
        subprocess.run(line, env=environment, cwd=tmp_path, check=True, capture_output=True)
        return {path.name: path.stat().st_mtime for path in tmp_path.glob("dlbench/*.nbc")}

    compiled = kernels_after("compile")
    root = Path(__file__).parents[1]
    sources = [*root.glob("dlbench/kernels/*/**/*.py"), *root.glob("plugins/**/*.py")]
    written = {
        name
        for path in sources
        if "gpu" not in path.parts
        for name in re.findall(r"@kernel\ndef (\w+)", path.read_text("utf-8"))
    }
    assert written == {name.split("-")[0] for name in compiled}
    assert kernels_after("run", "--quick") == compiled
