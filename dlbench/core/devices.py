"""Whether there is a GPU that works, and moving arrays to it. Nothing falls back silently."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from importlib import import_module
from typing import Any, cast

from dlbench.kernels.arrays import Array, on_gpu, to_host

from .errors import Unavailable, describe, unknown

DEVICES = ("auto", "cpu", "gpu")
_PROVEN = "dlbench.kernels.gpu.proven"


def gpu_problem() -> str:
    """Why the GPU cannot be used, with the remedy. Empty if it can."""
    return setup_problem() or import_module(_PROVEN).verdicts().fault()


@cache
def setup_problem() -> str:
    """What keeps kernels from running at all, with the remedy. Empty once one has run."""
    install = 'install the extra for your CUDA version: pip install ".[cuda12]" or ".[cuda13]"'
    try:
        cupy = import_module("cupy")
    except Exception as error:
        absent = isinstance(error, ModuleNotFoundError) and error.name == "cupy"
        cause = "is not installed" if absent else f"cannot be imported ({_brief(error)})"
        return f"CuPy {cause}; {install}"
    try:
        if cupy.cuda.runtime.getDeviceCount() == 0:
            raise RuntimeError("no device is visible")
    except Exception as error:
        return (
            f"CuPy finds no GPU ({_brief(error)}); check the driver with nvidia-smi, and "
            "CUDA_VISIBLE_DEVICES"
        )
    try:
        import_module(_PROVEN).self_test()
    except Exception as error:
        return f"CuPy cannot run a kernel ({_brief(error)}); {install}"
    return ""


def _brief(error: Exception) -> str:
    return " ".join(describe(error).split())[:200]


def check_device(device: str, problem: Callable[[], str]) -> None:
    """Raise if `device` is unknown, or if it is "gpu" and `problem()` gives a reason against it."""
    if device not in DEVICES:
        raise unknown("device", device, DEVICES)
    if device == "gpu" and problem():
        raise Unavailable(f"The GPU cannot be used: {problem()}.")


def gpu_name() -> str:
    return "{card}, CuPy {CuPy}".format_map(import_module(_PROVEN).card())


def card_of(array: object) -> AbstractContextManager[object]:
    """A context in which new GPU arrays lie on the same card as `array`, if that is on one."""
    return cast(Any, array).device if on_gpu(array) else nullcontext()


def to_device(array: Array, device: str) -> Array:
    return import_module("cupy").asarray(array) if device == "gpu" else to_host(array)


def synchronise(array: Array) -> None:
    """Wait for all work on the device that holds `array`."""
    if on_gpu(array):
        cast(Any, array).device.synchronize()
