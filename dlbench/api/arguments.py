"""Checks on the arguments that `encode`, `learn` and `denoise` share."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np

from dlbench.core import devices, validation
from dlbench.core.errors import InputError
from dlbench.core.interfaces import Shape
from dlbench.kernels.arrays import Array, on_gpu
from dlbench.kernels.threads import MAX_THREADS, BlasLimit, use_threads


def checked_threads(threads: int | None) -> Any:
    """A context in which the kernels use this many threads. None keeps the default."""
    if threads is None:
        return nullcontext()
    return use_threads(validation.count(threads, "threads", high=MAX_THREADS))


@contextmanager
def all_threads(threads: int | None) -> Iterator[None]:
    """As `checked_threads`, but it also limits BLAS, which a plugin may call directly."""
    with checked_threads(threads), nullcontext() if threads is None else BlasLimit(int(threads)):
        yield


def device_for(array: Array, device: str) -> str:
    """The device to work on. "auto" leaves the work where the array is."""
    devices.check_device(device, devices.gpu_problem)
    return device if device != "auto" else "gpu" if on_gpu(array) else "cpu"


def patch_shape_for(given: Any, shape: tuple[int, ...]) -> Shape | None:
    """`given`, checked against signals of this shape; by default a square, if one fits."""
    if given is None:
        side = math.isqrt(shape[1])
        return (side, side) if side * side == shape[1] else None
    sides = patch_sides(given)
    if math.prod(sides) != shape[1]:
        raise InputError(
            f"The product of patch_shape={given} must be the number of features, {shape[1]}."
        )
    return sides


def patch_sides(given: Any) -> Shape:
    """The sides of a patch, from one number or several. They are empty if none is given."""
    listed = np.ravel([] if given is None else given)
    return tuple(validation.count(side, "Each side of patch_shape") for side in listed)
