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

MAX_BANDS = 16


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
    sides = [validation.count(side, "Each side of patch_shape") for side in np.ravel(given)]
    if len(sides) != 2 or math.prod(sides) != shape[1]:
        raise InputError(
            f"patch_shape={given} must be a height and a width whose product is the number of "
            f"features, {shape[1]}."
        )
    return sides[0], sides[1]


def image_shaped(image: Any) -> Array:
    """The image as an array, if its shape and size are allowed. No value is read."""
    array = validation.real_array(image, "image", values=False)
    if (
        array.ndim not in (2, 3)
        or not array.size
        or np.atleast_3d(array).shape[2] > max(min(MAX_BANDS, *array.shape[:2]), 4)
    ):
        raise InputError(
            f"image must have shape (height, width) or (height, width, 1 to {MAX_BANDS} bands), "
            f"not {array.shape}."
        )
    if array.shape[0] * array.shape[1] > validation.MAX_PIXELS:
        raise InputError(
            f"image has shape {array.shape}, and the limit is {validation.MAX_PIXELS:,} pixels."
        )
    return array
