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
from dlbench.kernels.simd.blocks import ROWS, aligned, multiply, transpose
from dlbench.kernels.simd.compiler import kernel, routine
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


def rough_panels(atoms: Array) -> tuple[Array, Array]:
    """The `panels` of the unit atoms, two features to an item, and the atoms' unit factors."""
    shape = -(-len(atoms) // LANES), (atoms.shape[1] + 1) // 2, LANES
    strips, factors = aligned(shape, PAIRS, np.empty), np.empty(len(atoms), atoms.dtype)

    def fill(batch: slice) -> None:
        rows = slice(batch.start * LANES, batch.stop * LANES)
        _fill_panels(atoms[rows], factors[rows], strips[batch])

    map_batches(fill, len(strips), batch_size(len(strips), 16 * LANES * atoms.shape[1]))
    return strips, factors


@kernel
def new_pairs(count: int, rows: Array) -> Array:
    """Room for `count` of these rows, rounded."""
    return np.zeros((count, (rows.shape[1] + LANES - 1) // LANES * LANES // 2), np.int32)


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
    """`target` is padded to whole vectors."""
    for start in range(0, source.shape[1], lanes_of(source)):
        rolled()
        items = load_first(source, row, start, source.shape[1] - start)
        store(target, to_row, start, rounded(scale * items))


@routine
def round_residual(residuals: Array, row: int, halves: Array) -> None:
    """Write a residual, at the norm ONE, as 16-bit integers."""
    _round(residuals, row, ONE * unit_factor(residuals, row), halves, row)


@routine
def product_error(n_features: int) -> float:
    """A bound on the error of a rough correlation.

    Each rounding is at most 1/2, and a vector's 1-norm is at most sqrt(p) times its norm, which
    gives sqrt(p) ONE + p / 4. The rest covers the rounding of the floats.
    """
    return 1.1 * np.sqrt(n_features) * ONE


@routine
def multiply_rough(pairs: Array, strips: Array, out: Array) -> None:
    """The rough correlations of rounded residuals. Unlike `multiply`, it is quick on a few rows."""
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
def highest(rough: Array, row: int, count: int) -> int:
    """The largest magnitude among the first `count` of a row, which is padded with zeros."""
    peaks = zero(rough)
    for start in range(0, count, LANES):
        peaks = maximum(peaks, magnitudes(load(rough, row, start)))
    return largest(peaks)


@routine
def shortlist(rough: Array, row: int, count: int, lead: int, error: float, out: Array) -> int:
    """List the places that may truly beat a rough magnitude of `lead`, and return how many."""
    found, bound = 0, max(lead - int(2 * error) - 1, -1)
    for start in range(0, count, LANES):
        bits = lanes_above(magnitudes(load(rough, row, start)), bound)
        while bits:
            out[found] = place = start + trailing_zeros(bits)
            found += place < count
            bits &= bits - 1
    return found
