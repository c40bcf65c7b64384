"""The machine and the software that a result came from. It holds no path and no host name."""

from __future__ import annotations

import importlib.metadata
import json
import os
import platform
import re
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from dlbench.core import digests
from dlbench.kernels.blas import best_environment
from dlbench.plugin import fingerprint

LIBRARIES = ("dlbench", "numpy", "scipy", "numba", "llvmlite", "scikit-image")
CHECKOUT = Path(__file__).parents[2]


def environment(threads: int, jobs: int, gpu_name: str | None) -> dict[str, Any]:
    """Describe this machine and its software, as a record stores them."""
    blas = np.show_config(mode="dicts")["Build Dependencies"]["blas"]
    return {
        "cpu": _cpu(),
        "cores": os.cpu_count(),
        "system": f"{platform.system()} {platform.machine()}",
        "threads": threads,
        "jobs": jobs,
        "python": platform.python_version(),
        "versions": {name: fingerprint.version(name) for name in LIBRARIES},
        "blas": f"{blas.get('name')} {blas.get('version')}",
        "blas_kernel": (os.environ | best_environment()).get("OPENBLAS_CORETYPE"),
        "core_source": fingerprint.Sources().core(),
        "commit": _commit(),
        "gpu": gpu_name,
    }


def environment_id(found: dict[str, Any], device: str) -> str:
    """Return a digest of the parts of an environment that must match for a record to be reused.

    The commit is left out, because the digest of the source already covers the code.
    """
    ignored = ("commit",) if device == "gpu" else ("commit", "gpu")
    return digests.digest({k: v for k, v in found.items() if k not in ignored})[:10]


def _cpu() -> str:
    from llvmlite.binding import get_host_cpu_name

    model = platform.processor()
    with suppress(OSError, IndexError):
        model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    return f"{model} ({get_host_cpu_name()})".strip()  # virtual machines blur the model


def _commit() -> str | None:
    """Return dlbench's Git commit, from its checkout or from pip's record, or None."""
    if (CHECKOUT / ".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            command = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
            return subprocess.check_output(
                command, cwd=CHECKOUT, text=True, stderr=subprocess.DEVNULL
            ).strip()
    origin = importlib.metadata.distribution("dlbench").read_text("direct_url.json")
    return json.loads(origin or "{}").get("vcs_info", {}).get("commit_id")
