"""Asking a short-lived process about the GPU.

A CUDA context holds hundreds of megabytes of the card, and in exclusive mode the whole of it. So
the process that only plans a run must never open one.
"""

from __future__ import annotations

import importlib.util
import json
import subprocess
import sys
from typing import NamedTuple

from dlbench.core import devices
from dlbench.plugin.plugin_file import program_path

_PROGRAM = (
    "import json, sys; sys.path[:] = sys.argv[1:]; from dlbench.harness import gpu_probe; "
    "print(); print(json.dumps(gpu_probe.in_this_process()))"
)


class Gpu(NamedTuple):
    name: str | None
    """The card and CuPy's version, if the card can be used."""
    problem: str
    """Otherwise why not, with the remedy."""


def in_this_process() -> Gpu:
    problem = devices.gpu_problem()
    return Gpu(None if problem else devices.gpu_name(), problem)


def probe() -> Gpu:
    """What a worker will find."""
    if not importlib.util.find_spec("cupy"):
        return in_this_process()
    done = subprocess.run([sys.executable, "-c", _PROGRAM, *program_path()], capture_output=True)
    if done.returncode:
        return Gpu(None, f"starting CUDA ended a process with code {done.returncode}")
    return Gpu(*json.loads(done.stdout.splitlines()[-1]))
