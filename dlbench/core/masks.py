"""Checks on data of which only some entries are known."""

from __future__ import annotations

from typing import Any

import numpy as np

from dlbench.kernels.arrays import Array, on_gpu, precision, to_host
from dlbench.kernels.threads import map_batches

from . import validation
from .errors import InputError


def known_signals(signals: Any, mask: Any) -> tuple[Array, Array | None]:
    """The checked signals, with zeros where they are unknown, and the mask in their shape."""
    if mask is None:
        return validation.matrix(signals, "signals"), None
    signals = validation.matrix(plain_values(signals), "signals", values=False)
    known = booleans(mask, "mask")
    if known.shape not in (signals.shape, signals.shape[1:]):
        raise InputError(
            f"mask has shape {known.shape}, but must have that of signals, {signals.shape}, or "
            f"that of one signal, {signals.shape[1:]}."
        )
    known = np.broadcast_to(known, signals.shape)
    if on_gpu(signals):
        raise InputError("Signals with a mask are handled on the CPU only; pass a NumPy array.")
    return known_values(signals, known, "signals"), known


def plain_values(value: Any) -> Any:
    """A masked array or a DataFrame as a plain array, with NaN where it has no value."""
    if isinstance(value, np.ma.MaskedArray):
        return np.ma.filled(value.astype(precision(value)), np.nan)
    if hasattr(value, "isna") and np.asarray(value.isna()).any():
        return value.to_numpy(np.float64, na_value=np.nan)
    return value


def booleans(value: Any, name: str) -> Array:
    """`value` as booleans on the host. It may also hold zeros and ones."""
    array = to_host(validation.real_array(value, name, values=False))
    if array.dtype != bool and not ((array == 0) | (array == 1)).all():
        raise InputError(
            f"{name} must hold only True or 1, where a value is known, and False or 0."
        )
    return array.astype(bool, copy=False)


def known_values(array: Array, known: Array, name: str) -> Array:
    """A copy in the working precision with zeros for unknown entries, if the others are finite."""
    copy = np.empty(array.shape, precision(array))
    words = np.dtype(f"i{copy.itemsize}")

    def fill(rows: slice) -> None:
        # Times zero, the bits of NaN become zero too. This is several times as fast as np.where.
        part = np.ascontiguousarray(array[rows], copy.dtype)
        np.multiply(part.view(words), known[rows], out=copy[rows].view(words))

    map_batches(fill, len(array), max((1 << 18) * len(array) // max(array.size, 1), 1))
    try:
        return validation.real_array(copy, name)
    except InputError as error:
        raise InputError(str(error).replace("every value", "every known value")) from None
