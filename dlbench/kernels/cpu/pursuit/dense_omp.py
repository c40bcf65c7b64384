"""OMP over atoms with no structure, by whichever of four routes is cheapest at these sizes."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from dlbench.kernels import ranges
from dlbench.kernels.arrays import Array, like
from dlbench.kernels.codes import Codes
from dlbench.kernels.cpu.batches import code_in_batches, typical_steps
from dlbench.kernels.prepared import prepared
from dlbench.kernels.simd.allocation import zeros
from dlbench.kernels.simd.blocks import dot, readable
from dlbench.kernels.simd.compiler import allocator, kernel, routine
from dlbench.kernels.simd.vectors import lanes_of

from . import route_costs
from .cholesky_step import mark
from .full_scan import new_scan, search_gram
from .gram_matrix import gram_matrix, multiply_panels, normalised, panels
from .greedy_loop import pursue
from .int16_scan import new_rough_scan, rounded_gram, search_int16_gram
from .int16_screen import int16_panels
from .residual_search import code_directly

BLOCK = 24
"""Signals whose correlations are computed together, and then used from cache."""

PROBES = 6
"""Signals that are coded first, to learn how many atoms a tolerance calls for."""

BatchCoder = Callable[[Array, float, Array, Array], None]
"""Codes a batch of signals, to a tolerance, into the given indices and values."""


def omp(
    signals: Array, atoms: Array, sparsity: int, tolerance: float | None, owner: Any = None
) -> Codes:
    """Code `signals` by the route that `route_costs` predicts to be the fastest.

    Calls in a row with one `owner` share what is prepared. The route does not depend on that,
    since it decides the rounding.
    """
    atoms = readable(like(atoms, signals))

    def coder_by(route: str) -> BatchCoder:
        if owner is None or route == "residuals":
            return ROUTES[route](atoms, sparsity)
        return prepared(owner, atoms, (route, sparsity > 1), lambda x: ROUTES[route](x, sparsity))

    steps: float = typical_steps(sparsity, tolerance)
    # On large problems a wrong guess would be costly, so a few signals are coded to find out.
    if tolerance is not None and len(atoms) > 512 and len(signals) > 8 * PROBES and sparsity > 4:
        steps = _likely_steps(coder_by("int16"), signals, sparsity, tolerance)
    route, work = route_costs.cheapest(len(signals), *atoms.shape, atoms.itemsize, steps)
    coder = coder_by(route)

    def code(batch: Array, indices: Array, values: Array) -> None:
        coder(batch, tolerance or 0.0, indices, values)

    return code_in_batches(code, signals, len(atoms), sparsity, tolerance, work)


def _likely_steps(coder: BatchCoder, signals: Array, sparsity: int, tolerance: float) -> float:
    """How many atoms a few of the signals need, on average, to reach `tolerance`."""
    probes = readable(signals[:: len(signals) // PROBES][:PROBES])
    codes = Codes.empty(probes, sparsity, 0)
    coder(probes, tolerance, codes.indices, codes.values)
    return max(float(codes.counts.mean()), 2)


def by_residuals(atoms: Array, sparsity: int) -> BatchCoder:
    """Multiply each residual by every atom. Nothing is prepared, which suits a few signals."""

    def code(batch: Array, tolerance: float, indices: Array, values: Array) -> None:
        factors = np.zeros(len(atoms), atoms.dtype)
        code_directly(atoms, None, factors, batch, tolerance, indices, values)
        check_atoms(atoms, factors)

    return code


def by_int16_screen(atoms: Array, sparsity: int) -> BatchCoder:
    """Copy the atoms to 16 bits first, which makes each pass over them cheaper."""
    strips, factors = int16_panels(atoms)
    check_atoms(atoms, factors)
    return partial(code_directly, atoms, strips, factors)


def by_gram_matrix(atoms: Array, sparsity: int) -> BatchCoder:
    """Form the Gram matrix first, which pays off over many signals."""
    return partial(_code_by_gram, *_with_gram(atoms, sparsity))


def by_int16_scan(atoms: Array, sparsity: int) -> BatchCoder:
    """Copy the Gram matrix to 16 bits too, which pays off on long codes and many atoms."""
    strips, factors, gram = _with_gram(atoms, sparsity)
    return partial(_code_by_int16_gram, strips, factors, gram, rounded_gram(gram))


def _with_gram(atoms: Array, sparsity: int) -> tuple[Array, Array, Array]:
    """The unit atoms' `panels`, the factors that made them unit, and their Gram matrix."""
    unit, factors = normalised(atoms, atoms)
    check_atoms(atoms, factors)
    strips = panels(unit)
    return strips, factors, gram_matrix(unit, strips) if sparsity > 1 else unit[:0]


ROUTES = {
    "residuals": by_residuals,
    "int16": by_int16_screen,
    "gram": by_gram_matrix,
    "int16 gram": by_int16_scan,
}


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
def _code_by_gram(
    strips: Array,
    factors: Array,
    gram: Array,
    signals: Array,
    tolerance: float,
    indices: Array,
    values: Array,
) -> None:
    scan = new_scan(gram, values)
    block = _new_block(strips)
    _code(search_gram, scan, block, strips, factors, signals, tolerance, indices, values)


@kernel
def _code_by_int16_gram(
    strips: Array,
    factors: Array,
    gram: Array,
    int16_gram: Array,
    signals: Array,
    tolerance: float,
    indices: Array,
    values: Array,
) -> None:
    scan = new_rough_scan(new_scan(gram, values), int16_gram)
    block = _new_block(strips)
    _code(search_int16_gram, scan, block, strips, factors, signals, tolerance, indices, values)


@allocator
def _new_block(strips: Array) -> Array:
    """Room for the correlations of a block of signals, padded to whole tiles."""
    return zeros((BLOCK, (len(strips) + 3) // 4 * 4 * lanes_of(strips)), strips.dtype)


@routine
def _code(
    search: Any,
    scan: Any,
    correlations: Array,
    strips: Array,
    factors: Array,
    signals: Array,
    tolerance: float,
    indices: Array,
    values: Array,
) -> None:
    """Code a batch of signals from their correlations with the atoms."""
    for row in range(len(signals)):
        if row % BLOCK == 0:
            multiply_panels(signals[row : row + BLOCK], strips, correlations)
        energy = dot(signals, row, signals, row, signals.shape[1])
        taken, doubtful = pursue(
            search, scan, correlations, row % BLOCK, energy, tolerance, indices[row], values[row]
        )
        for k in range(taken):
            values[row, k] *= factors[indices[row, k]]
        if doubtful:
            mark(indices, row, values)
