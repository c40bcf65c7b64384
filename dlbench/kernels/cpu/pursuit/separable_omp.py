"""OMP over the Kronecker product of two small dictionaries, without forming it."""

from __future__ import annotations

import numpy as np

from dlbench.kernels.arrays import Array
from dlbench.kernels.codes import Codes
from dlbench.kernels.cpu.batches import code_in_batches, typical_steps
from dlbench.kernels.simd.allocation import empty, zeros
from dlbench.kernels.simd.blocks import dot, multiply, multiply_wide, padded, widened
from dlbench.kernels.simd.compiler import kernel
from dlbench.kernels.simd.vectors import lanes_of

from .cholesky_step import mark
from .dense_omp import omp
from .gram_matrix import normalised
from .greedy_loop import pursue
from .kronecker_scan import new_kronecker_scan, search_kronecker


def omp_separable(
    signals: Array, left: Array, right: Array, sparsity: int, tolerance: float | None
) -> Codes:
    n_atoms = len(left) * len(right)
    unit_left, left_factors = normalised(left, signals)
    unit_right, right_factors = normalised(right, signals)
    stride = padded(len(right), unit_right.dtype)
    if stride > 2 * len(right) and n_atoms <= 512:  # here padding would cost more than it saves
        return omp(signals, np.kron(left, right), sparsity, tolerance)
    left_gram, right_gram = (np.einsum("ip,jp->ij", unit, unit) for unit in (unit_left, unit_right))
    grams = widened(left_gram), widened(right_gram)
    right_t, factors = widened(unit_right.T), np.outer(left_factors, right_factors)

    def code(batch: Array, indices: Array, values: Array) -> None:
        _code(batch, unit_left, right_t, grams, factors, tolerance or 0.0, indices, values)

    work = stride * (
        signals.shape[1] + left.size + len(left) * typical_steps(sparsity, tolerance) ** 2
    )
    return code_in_batches(code, signals, n_atoms, sparsity, tolerance, work)


@kernel
def _code(
    signals: Array,
    left: Array,
    right_t: Array,
    grams: tuple[Array, Array],
    factors: Array,
    tolerance: float,
    indices: Array,
    values: Array,
) -> None:
    """Code a batch of patches Y, whose correlations with the atoms are `left @ Y @ right_t`."""
    height, (width, stride) = left.shape[1], right_t.shape
    scan, lanes = new_kronecker_scan(*grams, values), lanes_of(signals)
    grid = zeros((stride // lanes * scan.height, lanes), signals.dtype)
    correlations = grid.reshape(1, grid.size)
    half = empty((3 * height, stride), signals.dtype)
    lines = signals.reshape(len(signals) * height, width)
    for row in range(len(signals)):
        if row % 3 == 0:  # three patches of even height fill whole steps of the product
            multiply_wide(lines[row * height : (row + 3) * height], right_t, half)
        for strip in range(stride // lanes):
            multiply(left, half[row % 3 * height :], strip * lanes, grid[strip * scan.height :], 0)
        energy = dot(signals, row, signals, row, signals.shape[1])
        taken, doubtful = pursue(
            search_kronecker, scan, correlations, 0, energy, tolerance, indices[row], values[row]
        )
        for k in range(taken):
            first, second = scan.firsts[k], scan.seconds[k]
            indices[row, k] = first * factors.shape[1] + second
            values[row, k] *= factors[first, second]
        if doubtful:
            mark(indices, row, values)
