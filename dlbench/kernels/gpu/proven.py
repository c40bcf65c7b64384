"""The GPU's primitives, each of which is proved on the user's card before its first use.

A verdict is a file in the user's cache, in a folder that stands for the card, its driver, CuPy and
the kernels' source. It says that the proof passed, or what went wrong.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import cupy as cp
import platformdirs

from dlbench.kernels import gpu
from dlbench.kernels.arrays import precision, to_host
from dlbench.kernels.codes import Codes
from dlbench.kernels.errors import Unavailable

from . import proofs

PASSED = "passed"


def card() -> dict[str, str]:
    """The current card and its software, as a report shows them."""
    runtime = cp.cuda.runtime
    found = runtime.getDeviceProperties(runtime.getDevice())
    return {
        "card": found["name"].decode(),
        "compute capability": f"{found['major']}.{found['minor']}",
        "driver's CUDA": str(runtime.driverGetVersion()),
        "CUDA runtime": str(runtime.runtimeGetVersion()),
        "NVRTC": ".".join(map(str, cp.cuda.nvrtc.getVersion())),
        "CuPy": cp.__version__,
        "kernels": _source_digest(),
    }


def _source_digest() -> str:
    here = Path(__file__).parent
    files = sorted([*here.glob("*.py"), *here.parent.glob("*.py")])
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:12]


class Verdicts:
    """What is known of one card's primitives, by names such as "omp-float32"."""

    def __init__(self, device: int) -> None:
        identity = card(), cp.cuda.runtime.getDeviceProperties(device)["uuid"]
        name = hashlib.sha256(repr(identity).encode()).hexdigest()[:16]
        self._folder = platformdirs.user_cache_path("dlbench") / "gpu-proofs" / name
        self._faults: dict[str, str] = {}
        with suppress(OSError):
            stored = {x.stem: x.read_text("utf-8", "replace") for x in self._folder.glob("*.txt")}
            self._faults = {k: "" if text == PASSED else text for k, text in stored.items() if text}

    def fault(self) -> str:
        """Why the card cannot be trusted, with the remedy. Empty if no proof has failed."""
        cause = next(filter(None, self._faults.values()), "")
        return cause and f"{cause}; `dlbench check --device gpu` tries again, and prints a report"

    def prove(self, name: str, dtype: str) -> float:
        """Run a proof, remember its verdict, and return the difference that it found."""
        difference = proofs.difference(name, dtype)
        fault = f"in {dtype}, its {name} differs from the CPU's by {difference:.2g} of the result"
        fault = "" if difference <= proofs.TOLERANCE[dtype] else fault
        self._faults[f"{name}-{dtype}"] = fault
        with suppress(OSError):  # a cache that cannot be written costs only time
            self._folder.mkdir(parents=True, exist_ok=True)
            (self._folder / f"{name}-{dtype}.txt").write_text(fault or PASSED, "utf-8")
        return difference

    def require(self, name: str, dtype: str) -> None:
        """Raise `Unavailable` unless this proof has passed, and none has failed."""
        if f"{name}-{dtype}" not in self._faults:
            self.prove(name, dtype)
        if any(self._faults.values()):
            raise Unavailable(f"The GPU cannot be used: {self.fault()}.")


@cache
def _verdicts(device: int) -> Verdicts:
    return Verdicts(device)


def verdicts() -> Verdicts:
    """The verdicts on the current card."""
    return _verdicts(cp.cuda.runtime.getDevice())


class ProvenKernels:
    """The GPU's back end. Each primitive runs on the card that holds its first array."""

    def __init__(self) -> None:
        for name in proofs.NAMES:
            setattr(self, name, _after_proof(name))


def _after_proof(name: str) -> Callable[..., Any]:
    def call(first: Any, *others: Any) -> Any:
        array: Any = first.values if isinstance(first, Codes) else first
        with array.device:
            verdicts().require(name, "float32" if precision(array).itemsize == 4 else "float64")
            return getattr(gpu, name)(first, *others)

    return call


def self_test() -> None:
    """Run a matrix product and a kernel of ours, to see that CUDA's libraries are all there."""
    rows = cp.full((1, 2), 3, "f")
    if (found := to_host(gpu.energies(rows.dot(rows.T))).tolist()) != [324]:
        raise RuntimeError(f"a test kernel gave {found}")
