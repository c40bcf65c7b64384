"""Ruling out bases by their coefficients in 16-bit integers, which cost half of those in float32.

What a basis leaves of a signal is the distance from its coefficients to the nearest sparse vector,
so it is off by no more than the coefficients are. A basis that is behind the best by more than
twice that cannot win. Most signals are left with one basis.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from dlbench.kernels.arrays import Array
from dlbench.kernels.simd.access import at, load, store
from dlbench.kernels.simd.allocation import empty, zeros
from dlbench.kernels.simd.blocks import multiply, transpose
from dlbench.kernels.simd.compiler import kernel, routine
from dlbench.kernels.simd.vectors import as_floats, magnitudes, maximum, minimum, rolled, zero

from .int16_screen import LANES, ONE, new_pairs, round_residual

MIN_BASES = {4: 6, 8: 3}
MIN_SIGNALS = 256
"""With fewer bases (by the bytes in a float) or signals than these, the screen does not pay."""


class Screen(NamedTuple):
    pairs: Array  # the bases times ONE, rounded, with two features in each int32
    error: float  # bounds the norm of the error in the coefficients of a unit signal


def screen_for(bases: Array, n_signals: int, tolerance: float | None) -> Screen | None:
    """The screen of these bases, if it is of use. With a tolerance, another rule picks the best."""
    if tolerance or len(bases) < MIN_BASES[bases.itemsize] or n_signals < MIN_SIGNALS:
        return None
    size, scaled = bases.shape[1], ONE * bases
    whole = np.zeros((len(bases), size, size + size % 2), np.int16)
    whole[..., :size] = np.rint(scaled).clip(-32767, 32767)
    scaled -= whole[..., :size]
    # A basis errs by at most the norm of its rounding, and a signal by half a unit an item.
    error = np.einsum("kij,kij->k", scaled, scaled).max() ** 0.5 + size**0.5 / 2
    return Screen(whole.view(np.int32), 1.1 * float(error) / ONE)


@routine
def _left_by(keys: Array, sparsity: int, out: Array, row: int) -> None:
    """Write to `out[row]` the energy outside each lane's `sparsity` largest `keys`."""
    left = zero(out)
    for place in range(len(keys)):
        key = magnitudes(load(keys, place, 0))
        store(keys, place, 0, key)
        left += as_floats(key) * as_floats(key)
    for rank in range(0, sparsity, 2):  # each pass takes out the largest two
        first = second = zero(keys)
        for place in range(rank, len(keys)):
            rolled()
            key = load(keys, place, 0)
            lesser, first = minimum(first, key), maximum(first, key)
            store(keys, place, 0, minimum(second, lesser))
            second = maximum(second, lesser)
        left -= as_floats(first) * as_floats(first)
        if rank + 1 < sparsity:
            left -= as_floats(second) * as_floats(second)
    store(out, row, 0, left)


@kernel
def contenders(signals: Array, pairs: Array, error: float, sparsity: int) -> Array:
    """Return a mask, of shape (n_bases, n_signals), that is true at each signal's best basis.

    It is also true at any basis that comes too close to tell.
    """
    (n_bases, size, depth), mask = pairs.shape, empty((len(pairs), len(signals)), np.bool_)
    rounded = new_pairs(LANES, signals)
    halves = rounded.view(np.int16)
    across, keys = zeros((depth, LANES), np.int32), zeros((size, LANES), np.int32)
    left = zeros((n_bases, LANES), np.float32)
    unit = float(ONE) ** 4
    slop = (size + sparsity) * np.finfo(np.float32).eps * unit  # the rounding of the sums
    for start in range(0, len(signals), LANES):
        group = signals[start : start + LANES]
        for lane in range(len(group)):
            round_residual(group, lane, halves)
        transpose(rounded, 0, depth, across, 0)
        for basis in range(n_bases):
            multiply(pairs[basis], across, 0, keys, 0)
            _left_by(keys, sparsity, left, basis)
        for lane in range(len(group)):
            least = np.inf
            for basis in range(n_bases):
                least = min(least, at(left, basis, lane))
            reach = np.sqrt(max(least, 0) + slop) + 2 * error * np.sqrt(unit)
            for basis in range(n_bases):
                mask[basis, start + lane] = at(left, basis, lane) <= reach * reach + slop
    return mask
