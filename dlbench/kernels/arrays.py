"""Arrays on either device: telling where they lie, moving them, and normalising their rows."""

from __future__ import annotations

import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
"""A NumPy array, or a CuPy array on the GPU."""

_SINGLE, _DOUBLE = np.dtype(np.float32), np.dtype(np.float64)


def on_gpu(array: object) -> bool:
    """Whether `array` is a CuPy array. Asking never imports CuPy."""
    if type(array) is np.ndarray:
        return False
    return isinstance(array, getattr(sys.modules.get("cupy"), "ndarray", ()))


def namespace(array: object) -> Any:
    """The module, `numpy` or `cupy`, whose functions act on `array`."""
    return sys.modules["cupy"] if on_gpu(array) else np


def to_host(array: Any) -> Array:
    """`array` as a NumPy array."""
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
