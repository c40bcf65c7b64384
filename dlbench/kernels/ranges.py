"""The range of values that the kernels can compute with, and a quick test for it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .arrays import Array, namespace, on_gpu
from .backend import gpu_kernels
from .threads import map_batches

MAX_MAGNITUDE = {4: 1e15, 8: 1e100}
"""The largest usable magnitude, by the size of a float in bytes.

Sums of squares would overflow for data above it, and underflow for data wholly below its inverse.
"""
_RUN = 8192
"""BLAS starts no threads of its own for an inner product this short."""


class OutOfRange(ValueError):
    """An array holds NaN or infinity, or its magnitude is too large or too small."""


def check_on_gpu(arrays: dict[str, Array], dtype: np.dtype[Any]) -> None:
    """`check` several arrays, by their names, and wait for the card only once."""
    summable = {name: x for name, x in arrays.items() if _is_summable(x)}
    sums = gpu_kernels().total_energies(*summable.values()) if summable else ()
    energies = dict(zip(summable, sums, strict=True))
    for name, array in arrays.items():
        _check(array, name, dtype, energies.get(name, math.nan))


def check(array: Array, name: str, dtype: np.dtype[Any]) -> None:
    """Raise `OutOfRange` unless the array, called `name`, can be computed with in `dtype`."""
    if on_gpu(array):
        check_on_gpu({name: array}, dtype)
    else:
        _check(array, name, dtype, _energy(array))


def _check(array: Array, name: str, dtype: np.dtype[Any], energy: float) -> None:
    """A moderate sum of squares proves an array finite and in range, so most need no other test."""
    limit = MAX_MAGNITUDE[dtype.itemsize]
    if array.size / limit**2 < energy < limit**2:
        return

    def peak(rows: slice) -> float:
        # Unlike isfinite, these two allocate nothing; either is NaN if any value is.
        return max(float(array[rows].max()), -float(array[rows].min()))

    step = len(array) if on_gpu(array) else max(1, (1 << 18) * len(array) // array.size)
    peaks = map_batches(peak, len(array), step)
    for batch, value in enumerate(peaks):
        if not math.isfinite(value):
            bad = ~namespace(array).isfinite(array[batch * step : (batch + 1) * step])
            kind = "NaN" if math.isnan(array[batch * step :][: len(bad)][bad][0]) else "infinite"
            place = first_place(bad, batch * step)
            raise OutOfRange(f"{name}[{place}] is {kind}; every value must be finite.")
    if max(peaks) > limit or 0 < max(peaks) < 1 / limit:
        raise OutOfRange(
            f"The largest magnitude in {name} is {max(peaks):.3g}. In {dtype} it must "
            f"lie between {1 / limit:.0e} and {limit:.0e}; rescale the data."
        )


def first_place(mask: Array, offset: int = 0) -> str:
    """The index of the first true item, as text such as "3, 17". `offset` is added to the row."""
    place = [int(i) for i in np.unravel_index(int(mask.argmax()), mask.shape)] if mask.size else []
    return ", ".join(str(i + offset * (axis == 0)) for axis, i in enumerate(place))


def _is_summable(array: Array) -> bool:
    """Whether the array's type and layout allow a quick pass over it."""
    return array.dtype.char in "fd" and (array.flags.c_contiguous or array.flags.f_contiguous)


def _energy(array: Array) -> float:
    """The sum of squares of an array on the host, or NaN if there is no quick way to it."""
    if type(array) is not np.ndarray or not _is_summable(array):
        return math.nan
    flat = array.ravel("K")
    if flat.size <= _RUN:
        return float(np.vdot(flat, flat))
    whole = flat.size - flat.size % _RUN
    runs, rest = flat[:whole].reshape(-1, _RUN), flat[whole:]

    def partial(rows: slice) -> float:
        with np.errstate(all="ignore"):
            return float(np.vecdot(runs[rows], runs[rows]).sum())

    step = max((1 << 21) // (_RUN * flat.itemsize), len(runs) // 16)
    return sum(map_batches(partial, len(runs), step), float(np.vdot(rest, rest)))
