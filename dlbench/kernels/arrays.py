"""Arrays on either device: telling where they lie, moving them, and normalising their rows."""

from __future__ import annotations

import sys
from importlib import import_module
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .errors import InputError

Array: TypeAlias = NDArray[Any]
"""A NumPy array, or a CuPy array on the GPU."""

_SINGLE, _DOUBLE = np.dtype(np.float32), np.dtype(np.float64)
_SHARED_FLOATS = "float16", "float32", "float64"


def on_gpu(array: object) -> bool:
    """Whether `array` is a CuPy array. Asking never imports CuPy."""
    if type(array) is np.ndarray:
        return False
    return isinstance(array, getattr(sys.modules.get("cupy"), "ndarray", ()))


def namespace(array: object) -> Any:
    """The module, `numpy` or `cupy`, whose functions act on `array`."""
    return sys.modules["cupy"] if on_gpu(array) else np


def is_tensor(value: object) -> bool:
    """Whether `value` is a PyTorch tensor. Asking never imports PyTorch."""
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def from_tensor(value: Any) -> Any:
    """A tensor as a NumPy or CuPy array of the same memory. Any other value is returned as it is.

    Neither library has bfloat16, so that is widened to float32.
    """
    if not is_tensor(value):
        return value
    if value.device.type not in ("cpu", "cuda") or value.layout != sys.modules["torch"].strided:
        raise InputError(
            f"A tensor must be dense, and on the CPU or a CUDA device. This one is {value.layout}, "
            f"on {value.device}; use .to_dense() or .cpu()."
        )
    if value.is_floating_point() and str(value.dtype).removeprefix("torch.") not in _SHARED_FLOATS:
        value = value.float()
    return (import_module("cupy") if value.is_cuda else np).from_dlpack(value.detach())


def to_tensor(array: Array) -> Any:
    """An array as a PyTorch tensor on its device, which shares its memory if it is contiguous."""
    return sys.modules["torch"].from_dlpack(namespace(array).ascontiguousarray(array))


def to_host(array: Any) -> Array:
    """`array` as a NumPy array."""
    if type(array) is np.ndarray:
        return array
    array = from_tensor(array)
    return np.asarray(array.get() if on_gpu(array) else array)


def like(array: Array, model: Array) -> Array:
    """`array`, contiguous, on the device of `model` and in its working precision."""
    if not on_gpu(model):
        return np.ascontiguousarray(to_host(array), precision(model))
    xp = namespace(model)
    return xp.ascontiguousarray(xp.asarray(array), dtype=precision(model))


def precision(array: Array) -> np.dtype[Any]:
    """The type to compute on `array` in: float32 for float16 and float32, and otherwise float64."""
    return _SINGLE if array.dtype.char in "ef" else _DOUBLE


def unit_rows(rows: Array) -> tuple[Array, Array]:
    """Each row at unit norm, and the factor that took it there. Zero rows stay zero."""
    xp = namespace(rows)
    norms = xp.sqrt(xp.square(rows, dtype=np.float64).sum(axis=-1))
    factors = (1 / xp.where(norms > 0, norms, np.inf)).astype(precision(rows))
    return rows * factors[..., None], factors


def unit_rows_or(rows: Array, fallback: Array) -> Array:
    """Each row at unit norm, or the same row of `fallback` where it is zero."""
    unit, factors = unit_rows(rows)
    return namespace(rows).where(factors[..., None] > 0, unit, fallback)


def read_only(array: Array) -> Array:
    """A view that cannot be written to. CuPy has no such flag, so a GPU array is not changed."""
    if on_gpu(array):
        return array
    view = array.view()
    view.flags.writeable = False
    return view


def joined(*halves: Array) -> Array:
    """Stack the halves of a composite dictionary, each 2D atoms or 3D bases, as rows of atoms."""
    return np.concatenate([half.reshape(-1, half.shape[-1]) for half in halves])


def worst_rows(errors: Array, count: int) -> Array:
    """The rows of up to `count` signals with the largest errors above zero, worst first."""
    # Copies of one signal have the same error, so this also keeps the choices distinct.
    distinct, rows = namespace(errors).unique(errors, return_index=True)
    return rows[distinct > 0][::-1][:count]
