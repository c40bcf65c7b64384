"""Checks on arrays and numbers, made once, where they enter."""

from __future__ import annotations

import math
import numbers
from typing import Any

import numpy as np

from dlbench.kernels import ranges
from dlbench.kernels.arrays import Array, on_gpu, precision

from .errors import InputError

MAX_FEATURES = 1 << 16
MAX_ATOMS = 1 << 20
MAX_WORKING_VALUES = 1 << 31
MAX_PIXELS = 150_000_000
MAX_VALUES = 1 << 32
MAX_CHANNELS = 4096


def real_array(value: Any, name: str, values: bool = True) -> Array:
    """`value` as an array of real, finite numbers. An array is neither copied nor changed.

    Without `values`, only its type is checked.
    """
    array = value if type(value) is np.ndarray or on_gpu(value) else _as_array(value, name)
    if array.dtype.kind == "c":
        place = ranges.first_place(array.imag != 0)
        raise InputError(f"{name} must be real, but is {array.dtype}: see {name}[{place}].")
    if array.dtype.kind not in "fiub":
        raise InputError(f"{name} must hold numbers, but its type is {array.dtype}.")
    if values and array.dtype.kind == "f" and array.size and array.ndim:
        check_range(array, name, precision(array))
    return array


def _as_array(value: Any, name: str) -> Array:
    if hasattr(value, "toarray"):
        raise InputError(f"{name} is a sparse matrix; pass {name}.toarray().")
    if hasattr(value, "mask") and np.ma.is_masked(value):
        raise InputError(f"{name} has masked values; fill or drop them, or pass mask=.")
    if type(value).__module__.partition(".")[0] == "pandas" and hasattr(value, "isna"):
        if (missing := np.asarray(value.isna())).any():
            raise InputError(
                f"{name}[{ranges.first_place(missing)}] is missing (NaN or pd.NA); fill or drop it "
                "first."
            )
        # NumPy would make objects of nullable columns, and of a mix of numbers and booleans.
        dtypes = value.dtypes if value.ndim == 2 else [value.dtype]
        types = [getattr(dtype, "numpy_dtype", dtype) for dtype in dtypes]
        if types and all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in types):
            return value.to_numpy(np.result_type(*set(types)))
    try:
        return np.asarray(value)
    except ValueError as error:
        raise InputError(f"{name} is not a rectangular array: {error}") from None


def check_range(array: Array, name: str, dtype: np.dtype[Any]) -> None:
    """Refuse values that are not finite, or that cannot be computed with in `dtype`."""
    try:
        ranges.check(array, name, dtype)
    except ranges.OutOfRange as error:
        raise InputError(str(error)) from None


def matrix(value: Any, name: str, values: bool = True) -> Array:
    """Return `value` as a 2D array of real, finite numbers, with one signal or atom in each row.

    If `values` is false, only the type and shape are checked.
    """
    array = real_array(value, name, values)
    if array.ndim != 2 or array.shape[1] == 0:
        hint = f" For a single one, pass {name}[None]." if array.ndim == 1 and array.size else ""
        raise InputError(
            f"{name} must have shape (n_{name}, n_features), but has shape {array.shape}.{hint}"
        )
    if array.shape[1] > MAX_FEATURES:
        raise InputError(
            f"{name} has shape {array.shape}, and the limit is {MAX_FEATURES} features. "
            f"Each row must be one of the {name}; is the array transposed?"
        )
    return array


def atoms(value: Any, values: bool = True) -> Array:
    array = matrix(value, "atoms", values)
    count(len(array), "The number of atoms", high=MAX_ATOMS)
    return array


def count(value: Any, name: str, low: int = 1, high: float = math.inf) -> int:
    """Return `value` as an int, or raise `InputError` unless it is an integer in [low, high]."""
    if not (type(value) is int or isinstance(value, np.integer)) or not low <= value <= high:
        bounds = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
        raise InputError(f"{name} must be a whole number {bounds}, not {value!r}.")
    return int(value)


def magnitude(value: Any, name: str) -> float:
    """Return `value` as a float, or raise `InputError` unless it is a number in [0, 1e150)."""
    if (
        isinstance(value, bool)
        or not isinstance(value, numbers.Real)
        or not 0 <= float(value) < 1e150
    ):
        raise InputError(f"{name} must be a finite number, zero or more, not {value!r}.")
    return float(value)


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def same_features(signals: Array, shape: tuple[int, int], name: str = "the dictionary") -> None:
    """Refuse signals that are not as long as the atoms of a dictionary of this shape."""
    if signals.shape[1] != shape[1]:
        culprit = "the dictionary" if signals.shape[1] == shape[0] else "signals"
        transposed = shape[1] == signals.shape[0] or set(shape) & set(signals.shape)
        hint = f" Both are rows here, so {culprit} may be transposed." if transposed else ""
        raise InputError(
            f"signals has shape {signals.shape} and {name} has shape {shape}: a signal has "
            f"{signals.shape[1]} features, but an atom has {shape[1]}.{hint}"
        )


def sparsity_for(value: Any, signals: Array, n_atoms: int | None) -> int:
    """Return `value` as a sparsity, which may exceed neither `n_atoms` nor the signals' length."""
    high = min(signals.shape[1], n_atoms or signals.shape[1])
    try:
        return count(value, "sparsity", high=high)
    except InputError as error:
        atoms = f" and the dictionary has shape {(n_atoms, signals.shape[1])}" if n_atoms else ""
        raise InputError(
            f"{error} It cannot exceed the number of features or of atoms: signals has shape "
            f"{signals.shape}{atoms}."
        ) from None
