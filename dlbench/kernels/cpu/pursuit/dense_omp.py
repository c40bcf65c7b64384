"""OMP over atoms with no structure, by whichever of three routes is cheapest at these sizes."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from dlbench.kernels import ranges
from dlbench.kernels.arrays import Array, like
from dlbench.kernels.codes import Codes
from dlbench.kernels.cpu.batches import code_in_batches, typical_steps
from dlbench.kernels.simd.allocation import zeros
from dlbench.kernels.simd.blocks import dot, readable
from dlbench.kernels.simd.compiler import kernel
from dlbench.kernels.simd.vectors import lanes_of

from . import route_costs
from .cholesky_step import mark
from .full_scan import stored_scan
from .gram_matrix import gram_matrix, multiply_panels, normalised, panels
from .greedy_loop import pursue
from .int16_screen import PAIRS, int16_panels
from .lazy_scan import lazy_search
from .residual_search import code_directly

BLOCK = 24
"""Signals whose correlations are computed together, and then used from cache."""

PROBES = 6
"""Signals that are coded first, to learn how many atoms a tolerance calls for."""
_NO_STRIPS = np.empty((0, 1, 1), PAIRS)

BatchCoder = Callable[[Array, Array, Array], None]
"""Codes a batch of signals into the given indices and values."""


def omp(signals: Array, atoms: Array, sparsity: int, tolerance: float | None) -> Codes:
    """Code `signals` by the route that `route_costs` predicts to be the fastest."""
    atoms = readable(like(atoms, signals))
    steps = sparsity if tolerance is None else _likely_steps(signals, atoms, sparsity, tolerance)
    route, work = route_costs.cheapest(len(signals), *atoms.shape, atoms.itemsize, steps)
    code = ROUTES[route](atoms, sparsity, tolerance or 0.0)
    return code_in_batches(code, signals, len(atoms), sparsity, tolerance, work)


def _likely_steps(signals: Array, atoms: Array, sparsity: int, tolerance: float) -> float:
    """Estimate how many atoms a signal needs to reach `tolerance`.

    On large problems, where a wrong guess would be costly, a few signals are coded to find out.
    """
    if len(atoms) <= 512 or len(signals) <= 8 * PROBES or sparsity <= 4:
        return typical_steps(sparsity, tolerance)
    probes = readable(signals[:: len(signals) // PROBES][:PROBES])
    codes = Codes.empty(probes, sparsity, len(atoms))
    by_int16_screen(atoms, sparsity, tolerance)(probes, codes.indices, codes.values)
    return max(float(codes.counts.mean()), 2)


def by_residuals(atoms: Array, sparsity: int, tolerance: float) -> BatchCoder:
    """Multiply each residual by every atom. Nothing is prepared, which suits a few signals."""

    def code(batch: Array, indices: Array, values: Array) -> None:
        factors = np.zeros(len(atoms), atoms.dtype)
        code_directly(batch, atoms, _NO_STRIPS, factors, tolerance, indices, values)
        check_atoms(atoms, factors)

    return code


def by_int16_screen(atoms: Array, sparsity: int, tolerance: float) -> BatchCoder:
    """Copy the atoms to 16 bits first, which makes each pass over them cheaper."""
    strips, factors = int16_panels(atoms)
    check_atoms(atoms, factors)
    return lambda batch, *codes: code_directly(batch, atoms, strips, factors, tolerance, *codes)


def by_gram_matrix(atoms: Array, sparsity: int, tolerance: float) -> BatchCoder:
    """Form the Gram matrix first, which pays off over many signals."""
    unit, factors = normalised(atoms, atoms)
    check_atoms(atoms, factors)
    strips = panels(unit)
    gram = gram_matrix(unit, strips) if sparsity > 1 else unit[:0]
    return lambda batch, *codes: _code(batch, strips, factors, gram, tolerance, *codes)


ROUTES = {"residuals": by_residuals, "int16": by_int16_screen, "gram": by_gram_matrix}


def check_atoms(atoms: Array, factors: Array) -> None:
    """Raise `OutOfRange` for atoms that are not finite, or too large or small.

    `factors` holds their inverse norms, which usually settle this without reading the atoms.
    """
    if not _ordinary(factors):
        ranges.check(atoms, "atoms", atoms.dtype)


@kernel
def _ordinary(factors: Array) -> bool:
    """Whether the atoms' norms prove them finite, and far from the ends of any precision."""
    odd = 0
    for atom in range(len(factors)):
        odd += (factors[atom] < 1e-12) | (factors[atom] > 1e12)
    return odd == 0


@kernel
def _code(
    signals: Array,
    strips: Array,
    factors: Array,
    gram: Array,
    tolerance: float,
    indices: Array,
    values: Array,
) -> None:
    """Code a batch of signals from their correlations with the atoms and the Gram matrix."""
    correlations = zeros((BLOCK, (len(strips) + 3) // 4 * 4 * lanes_of(strips)), signals.dtype)
    scan = stored_scan(gram, values)
    lazy = lazy_search(gram, correlations.shape[1], values.shape[1])
    for row in range(len(signals)):
        if row % BLOCK == 0:
            multiply_panels(signals[row : row + BLOCK], strips, correlations)
        energy = dot(signals, row, signals, row, signals.shape[1])
        taken, doubtful = pursue(
            correlations, row % BLOCK, energy, tolerance, scan, indices[row], values[row], lazy
        )
        for k in range(taken):
            values[row, k] *= factors[indices[row, k]]
        if doubtful:
            mark(indices, row, values)
