"""One step of orthogonal matching pursuit on unit atoms, which every CPU coder shares.

The step needs the best atom's correlation with the residual, and its inner products with the
support, which is the list of atoms chosen so far. Each coder finds those in its own way.

A signal's state is one array, `work`: four short rows, named below; then the matrix whose row k is
the k-th orthogonalised atom, as a combination of the support; and then that matrix's transpose.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from dlbench.kernels.arrays import Array
from dlbench.kernels.rounding import DEPENDENT, NOISE_FLOOR, PARALLEL, RESOLUTION
from dlbench.kernels.simd.access import at, load, store
from dlbench.kernels.simd.compiler import kernel, routine
from dlbench.kernels.simd.vectors import lanes_of, rolled, total, zero

COEFFICIENTS, INNER, _INVERSE_PIVOTS, _OVERLAPS, _MIX = range(5)


@kernel
def workspaces(count: int, values: Array) -> Array:
    """Allocate a `work` array for each of `count` signals; `values.shape[1]` is the sparsity."""
    side = (values.shape[1] + lanes_of(values) - 1) // lanes_of(values) * lanes_of(values)
    return np.zeros((count, _MIX + 2 * side, side), values.dtype)


@routine
def begin(work: Array) -> None:
    """Make `work` ready for another signal."""
    for start in range(0, work.shape[1], lanes_of(work)):
        rolled()
        store(work, _INVERSE_PIVOTS, start, zero(work))


@routine
def target_for(work: Array, energy: float, tolerance: float) -> float:
    """Return the residual energy at which coding stops, for a signal of the given `energy`.

    It is infinite for a signal too small to code, and minus infinity if `tolerance` is too fine for
    this precision to resolve.
    """
    if energy < np.finfo(work.dtype).tiny:
        return np.inf
    trusted = tolerance**2 > RESOLUTION * np.finfo(work.dtype).eps * energy
    return tolerance**2 if trusted else -np.inf


@routine
def out_of_digits(work: Array, chosen: int, left: float, energy: float, done: bool) -> bool:
    """Whether a float32 signal must be coded again in float64.

    `left` is its residual energy after `chosen` atoms, and `done` says that coding has ended.
    """
    share = PARALLEL if chosen == 1 else -np.inf if done else RESOLUTION
    return work.itemsize == 4 and left < share * np.finfo(work.dtype).eps * energy


@routine
def mark(indices: Array, row: int, values: Array) -> None:
    """Flag signal `row` to be coded again in float64, by complementing its first index.

    It does nothing if `values` is already float64. `kernels.recoding` looks for the flag.
    """
    if values.itemsize == 4:
        indices[row, 0] = ~indices[row, 0]


@routine
def advance(work: Array, chosen: int, correlation: Any, energy: float) -> float:
    """Add an atom to the support, and return the residual energy that it removes.

    Row INNER holds the atom's inner products with the `chosen` atoms before it, `correlation` is
    its correlation with the residual, and `energy` is that of the whole signal. If the correlation
    is only rounding, or the atom lies in the support's span, it is not added and the result is
    zero.
    """
    epsilon = np.finfo(work.dtype).eps
    pivot, square = _overlaps(work, chosen), np.float64(correlation) ** 2
    doubt = DEPENDENT * epsilon * _orthogonalise(work, chosen)
    if square <= energy * (NOISE_FLOOR * epsilon) ** 2 or pivot <= doubt:
        return 0.0
    inverse = work.dtype.type(1) / pivot
    work[_INVERSE_PIVOTS, chosen] = inverse
    _extend(work, chosen, correlation * inverse)
    return square * inverse


@routine
def look_up(work: Array, chosen: int, table: Array, rows: Array, atom: int, first: Any) -> Any:
    """Return `atom`'s correlation with the residual, given `first`, that with the signal.

    It also copies the atom's inner products with the support into row INNER. The Gram row of the
    support's k-th atom is `table[rows[k]]`.
    """
    for k in range(chosen):
        rolled()
        inner = at(table, rows[k], atom)
        work[INNER, k] = inner
        first -= at(work, COEFFICIENTS, k) * inner
    return first


@routine
def finish(work: Array, chosen: int, values: Array) -> None:
    """Copy the coefficients of the `chosen` atoms from `work` to `values`."""
    for k in range(chosen):
        rolled()
        values[k] = work[COEFFICIENTS, k]


@routine
def _overlaps(work: Array, chosen: int) -> Any:
    """Project the new atom on the support, and return its squared distance from that span."""
    inside, transposed = zero(work), _MIX + work.shape[1]
    for start in range(0, chosen, lanes_of(work)):
        rolled()
        products = zero(work)
        for k in range(min(chosen, start + lanes_of(work))):
            rolled()
            products += at(work, INNER, k) * load(work, transposed + k, start)
        # Pivots past `chosen` are zero, which masks what earlier signals left in the matrix.
        overlaps = products * load(work, _INVERSE_PIVOTS, start)
        store(work, _OVERLAPS, start, overlaps)
        inside += products * overlaps
    return work.dtype.type(1) - total(inside)


@routine
def _orthogonalise(work: Array, chosen: int) -> Any:
    """Write the new atom's row of the matrix, and return the squared norm of that row."""
    squares = zero(work)
    for start in range(0, chosen, lanes_of(work)):
        rolled()
        mix = zero(work)
        for k in range(start, chosen):
            rolled()
            mix -= at(work, _OVERLAPS, k) * load(work, _MIX + k, start)
        store(work, _MIX + chosen, start, mix)
        squares += mix * mix
    return 1 + total(squares)


@routine
def _extend(work: Array, chosen: int, weight: Any) -> None:
    """Add `weight` of the orthogonalised atom to the approximation."""
    for start in range(0, chosen, lanes_of(work)):
        rolled()
        share = weight * load(work, _MIX + chosen, start)
        store(work, COEFFICIENTS, start, load(work, COEFFICIENTS, start) + share)
    work[_MIX + chosen, chosen] = 1
    work[COEFFICIENTS, chosen] = weight
    transposed = work[_MIX + work.shape[1] :]
    for k in range(chosen + 1):
        rolled()
        transposed[k, chosen] = at(work, _MIX + chosen, k)
