"""Whether there is a GPU that works, and moving arrays to it. Nothing falls back silently."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from importlib import import_module

from dlbench.kernels.arrays import Array, namespace, on_gpu, to_host

from .errors import Unavailable, describe, unknown

DEVICES = ("auto", "cpu", "gpu")


@cache
def gpu_problem() -> str:
    """Why the GPU cannot be used, with the remedy. Empty once a kernel has run on it."""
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
        import_module("dlbench.kernels.gpu").self_test()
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
    cuda = import_module("cupy").cuda
    return cuda.runtime.getDeviceProperties(cuda.runtime.getDevice())["name"].decode()


def to_device(array: Array, device: str) -> Array:
    return import_module("cupy").asarray(array) if device == "gpu" else to_host(array)


def synchronise(array: Array) -> None:
    """Wait for all work on the device that holds `array`."""
    if on_gpu(array):
        namespace(array).cuda.runtime.deviceSynchronize()
