"""OMP over a dictionary of two halves, each either plain atoms or a union of orthonormal bases.

A signal uses only one basis, or block, of each union. Signals that chose the same pair of blocks
share a Gram matrix. Its diagonal blocks never change (for a basis they are the identity), so a new
pair costs only its cross block.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from dlbench.kernels.arrays import Array, joined, like
from dlbench.kernels.codes import Codes
from dlbench.kernels.cpu.batches import code_in_batches
from dlbench.kernels.simd.access import at, load, prefetch, store
from dlbench.kernels.simd.allocation import empty
from dlbench.kernels.simd.blocks import (
    aligned,
    dot,
    multiply,
    multiply_wide,
    padded,
    readable,
    transpose,
    widened,
)
from dlbench.kernels.simd.compiler import kernel
from dlbench.kernels.simd.vectors import TILE_BYTES, lanes_of

from .basis_screen import screen_for
from .cholesky_step import mark
from .dense_omp import omp
from .full_scan import new_scan, search_gram
from .gram_matrix import gram_matrix, normalised, panels
from .greedy_loop import pursue
from .top_s import best_bases

GROUP = 24
"""Signals that are multiplied by a block together."""


class _Half(NamedTuple):
    blocks: Array  # (n_blocks, size, n_features), at unit norm; plain atoms are a single block
    transposed: Array  # each block's transpose, padded to whole vectors
    factors: Array  # (n_blocks, size): what brought each atom to unit norm
    offset: int  # where its atoms start among the padded columns of the correlations


def _half(atoms: Array, signals: Array, offset: int) -> tuple[_Half, Array]:
    """Prepare one half for coding. Return it, and the Gram matrix that all its blocks share."""
    if atoms.ndim == 3:
        blocks = like(atoms, signals)
        factors, gram = np.ones(blocks.shape[:2], blocks.dtype), np.eye(blocks.shape[1])
    else:
        unit, scales = normalised(atoms, signals)
        blocks, factors, gram = unit[None], scales[None], gram_matrix(unit, panels(unit))
    half = _Half(readable(blocks), widened(blocks.transpose(0, 2, 1)), factors, offset)
    return half, gram[:, : len(gram)]


def omp_composite(
    signals: Array, first: Array, second: Array, sparsity: int, tolerance: float | None
) -> Codes:
    if all(half.ndim == 2 or len(half) == 1 for half in (first, second)):  # nothing to choose
        return omp(signals, joined(first, second), sparsity, tolerance)
    left, left_gram = _half(first, signals, 0)
    right, right_gram = _half(second, signals, left.transposed.shape[2])
    dtype, size = left.blocks.dtype, right.offset + right.transposed.shape[2]
    width = padded(size, dtype, TILE_BYTES)
    screens = [screen_for(half.blocks, len(signals), tolerance) for half in (left, right)]

    def code(batch: Array, indices: Array, values: Array) -> None:
        correlations, chosen = (
            aligned((len(batch), width), dtype, np.empty),
            np.zeros((2, len(batch)), np.intp),
        )
        correlations[:, size:] = 0
        gram = aligned((size, padded(width + 1, dtype)), dtype)
        for side, (half, own) in enumerate([(left, left_gram), (right, right_gram)]):
            span = slice(half.offset, half.offset + len(own))
            gram[span, span] = own
            if len(half.blocks) > 1:
                limits = sparsity, tolerance or 0.0
                chosen[side] = best_bases(batch, half.blocks, screens[side], *limits)
            _correlate(batch, half, chosen[side], correlations)
        order = np.lexsort(chosen[::-1].astype(np.min_scalar_type(chosen.max(initial=0))))
        _code(
            batch, correlations, chosen, order, left, right, gram, tolerance or 0.0, indices, values
        )

    # The batches are long, so that many signals in each share a pair of bases.
    n_atoms, work = left.factors.size + right.factors.size, size * signals.shape[1]
    return code_in_batches(code, signals, n_atoms, sparsity, tolerance, work)


@kernel
def _correlate(signals: Array, half: _Half, chosen: Array, out: Array) -> None:
    """Write to `out` each signal's correlations with its `chosen` block."""
    n_features, columns = signals.shape[1], half.transposed.shape[2]
    gathered, listed = empty((GROUP, n_features), signals.dtype), empty(len(signals) + 1, np.intp)
    products = empty((GROUP, columns), signals.dtype)
    for block in range(len(half.blocks)):
        count = 0
        for row in range(len(signals)):
            listed[count] = row
            count += chosen[row] == block
        for start in range(0, count, GROUP):
            rows = listed[start : min(start + GROUP, count)]
            for place in range(len(rows)):
                for feature in range(n_features):
                    gathered[place, feature] = at(signals, rows[place], feature)
            multiply_wide(gathered[: len(rows)], half.transposed[block], products)
            for place in range(len(rows)):
                for column in range(0, columns, lanes_of(signals)):
                    store(out, rows[place], half.offset + column, load(products, place, column))


@kernel
def _code(
    signals: Array,
    correlations: Array,
    chosen: Array,
    order: Array,
    left: _Half,
    right: _Half,
    table: Array,
    tolerance: float,
    indices: Array,
    values: Array,
) -> None:
    """Run OMP on the signals, in an `order` that lets each cross block be formed only once."""
    scan = new_scan(table, values)
    n_left, n_right, lanes = left.blocks.shape[1], right.blocks.shape[1], lanes_of(signals)
    first = second = -1
    for place, row in enumerate(order):
        following = order[min(place + 1, len(order) - 1)]
        for column in range(0, correlations.shape[1], lanes):
            prefetch(correlations, following, column)
        for column in range(0, signals.shape[1], lanes):
            prefetch(signals, following, column)
        if chosen[0, row] != first or chosen[1, row] != second:
            first, second = chosen[0, row], chosen[1, row]
            for column in range(0, n_right, lanes):
                multiply(
                    left.blocks[first],
                    right.transposed[second],
                    column,
                    table,
                    right.offset + column,
                )
            transpose(table[:n_left], right.offset, n_right, table[right.offset :], 0)
        energy = dot(signals, row, signals, row, signals.shape[1])
        taken, doubtful = pursue(
            search_gram, scan, correlations, row, energy, tolerance, indices[row], values[row]
        )
        for k in range(taken):
            atom = indices[row, k]
            in_left = atom < right.offset
            place_in = first * n_left + atom if in_left else second * n_right + atom - right.offset
            indices[row, k] = place_in if in_left else left.factors.size + place_in
            values[row, k] *= at(left.factors if in_left else right.factors, 0, place_in)
        if doubtful:
            mark(indices, row, values)
