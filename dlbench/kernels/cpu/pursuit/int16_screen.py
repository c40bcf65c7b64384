"""Correlations in 16-bit integers, with a bound on their error.

They cost half as much as float32 and a quarter as much as float64. They only draw up a shortlist
that is sure to hold the best atom; the choice and all coefficients are made at full precision.
"""

from __future__ import annotations

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from dlbench.kernels.arrays import Array
from dlbench.kernels.cpu.batches import batch_size
from dlbench.kernels.simd.access import at, load, load_first, store
from dlbench.kernels.simd.allocation import zeros
from dlbench.kernels.simd.blocks import ROWS, aligned, multiply, transpose
from dlbench.kernels.simd.compiler import allocator, kernel, routine
from dlbench.kernels.simd.vectors import (
    lanes_above,
    lanes_of,
    largest,
    magnitudes,
    maximum,
    rolled,
    rounded,
    zero,
)
from dlbench.kernels.threads import map_batches

from .gram_matrix import unit_factor

PAIRS = np.dtype(np.int32)
LANES = 16
ONE = 32760
"""The norm that atoms and residuals are scaled to, so that any product of two fits in 32 bits."""


def int16_panels(atoms: Array) -> tuple[Array, Array]:
    """Return the unit atoms rounded to int16, and the factors that scale `atoms` to unit norm.

    The layout is that of `gram_matrix.panels`, with two features packed into each int32.
    """
    shape = -(-len(atoms) // LANES), (atoms.shape[1] + 1) // 2, LANES
    strips, factors = aligned(shape, PAIRS, np.empty), np.empty(len(atoms), atoms.dtype)

    def fill(batch: slice) -> None:
        rows = slice(batch.start * LANES, batch.stop * LANES)
        _fill_panels(atoms[rows], factors[rows], strips[batch])

    map_batches(fill, len(strips), batch_size(len(strips), 16 * LANES * atoms.shape[1]))
    return strips, factors


@allocator
def new_pairs(count: int, rows: Array) -> Array:
    """Allocate `count` rows as long as those of `rows`, for int16 values packed two to an int32."""
    return zeros((count, (rows.shape[1] + LANES - 1) // LANES * LANES // 2), np.int32)


@kernel
def _fill_panels(atoms: Array, factors: Array, strips: Array) -> None:
    pairs = new_pairs(LANES, atoms)
    halves = pairs.view(np.int16)
    for first in range(0, len(atoms), LANES):
        for lane in range(LANES):
            if first + lane < len(atoms):
                factors[first + lane] = factor = unit_factor(atoms, first + lane)
                _round(atoms, first + lane, ONE * factor, halves, lane)
            else:
                pairs[lane] = 0
        transpose(pairs, 0, strips.shape[1], strips[first // LANES], 0)


@routine
def _round(source: Array, row: int, scale: float, target: Array, to_row: int) -> None:
    """Round `scale * source[row]` into the int16 `target[to_row]`, padded to whole vectors."""
    for start in range(0, source.shape[1], lanes_of(source)):
        rolled()
        items = load_first(source, row, start, source.shape[1] - start)
        store(target, to_row, start, rounded(scale * items))


@routine
def round_residual(residuals: Array, row: int, halves: Array) -> None:
    """Scale `residuals[row]` to the norm ONE, and round it into the int16 `halves[row]`."""
    _round(residuals, row, ONE * unit_factor(residuals, row), halves, row)


@routine
def product_error(n_features: int) -> float:
    """A bound on the error of an int16 correlation.

    Each rounding is at most 1/2, and a vector's 1-norm is at most sqrt(p) times its norm, which
    gives sqrt(p) ONE + p / 4. The rest covers the rounding of the floats.
    """
    return 1.1 * np.sqrt(n_features) * ONE


@routine
def multiply_int16(pairs: Array, strips: Array, out: Array) -> None:
    """Write the correlations of the rounded residuals `pairs` with the rounded atoms to `out`.

    Unlike `multiply`, it is quick even on fewer than ROWS residuals.
    """
    spare = len(pairs) % ROWS
    whole = len(pairs) - (spare if spare < 4 else 0)
    for index in range(len(strips)):
        strip = strips[index]
        multiply(pairs[:whole], strip, 0, out, index * LANES)
        for row in range(whole, len(pairs)):
            sums = zero(strip)
            for k in range(len(strip)):
                sums += at(pairs, row, k) * load(strip, k, 0)
            store(out, row, index * LANES, sums)


@routine
def highest(products: Array, row: int, count: int) -> int:
    """Return the largest magnitude in `products[row, :count]`. Zeros must pad the row."""
    peaks = zero(products)
    for start in range(0, count, LANES):
        peaks = maximum(peaks, magnitudes(load(products, row, start)))
    return largest(peaks)


@routine
def shortlist(products: Array, row: int, count: int, lead: int, error: float, out: Array) -> int:
    """List in `out` the columns of `products[row, :count]` that may be the best atom.

    They are those whose magnitude is within twice `error` of `lead`, the largest so far. Returns
    how many there are.
    """
    found, bound = 0, max(lead - int(2 * error) - 1, -1)
    for start in range(0, count, lanes_of(products)):
        bits = lanes_above(magnitudes(load(products, row, start)), bound)
        while bits:
            out[found] = place = start + trailing_zeros(bits)
            found += place < count
            bits &= bits - 1
    return found
