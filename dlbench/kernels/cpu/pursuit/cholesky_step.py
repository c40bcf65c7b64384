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
from dlbench.kernels.simd.allocation import zeros
from dlbench.kernels.simd.compiler import allocator, routine
from dlbench.kernels.simd.vectors import lanes_of, rolled, total, zero

COEFFICIENTS, INNER, _INVERSE_PIVOTS, _OVERLAPS, MIX = range(5)


@allocator
def workspaces(count: int, values: Array) -> Array:
    """Allocate a `work` array for each of `count` signals; `values.shape[1]` is the sparsity."""
    side = (values.shape[1] + lanes_of(values) - 1) // lanes_of(values) * lanes_of(values)
    return zeros((count, MIX + 2 * side, side), values.dtype)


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
    pivot, doubt = orthogonalise(work, chosen, work.dtype.type(1))
    if is_rounding(work, correlation, energy) or pivot <= doubt:
        return 0.0
    return accept(work, chosen, correlation, pivot)


@routine
def is_rounding(work: Array, correlation: Any, energy: float) -> bool:
    """Whether a correlation with the residual is only the rounding of a signal of this energy."""
    return np.float64(correlation) ** 2 <= energy * (NOISE_FLOOR * np.finfo(work.dtype).eps) ** 2


@routine
def orthogonalise(work: Array, chosen: int, square: Any) -> tuple[Any, float]:
    """Orthogonalise a new atom, of squared norm `square`, whose inner products are in row INNER.

    Returns its pivot, which is its squared distance from the support's span, and the pivot below
    which that distance could be rounding.
    """
    pivot = square - _overlaps(work, chosen)
    return pivot, DEPENDENT * np.finfo(work.dtype).eps * _combine(work, chosen)


@routine
def accept(work: Array, chosen: int, correlation: Any, pivot: Any) -> float:
    """Add the atom that was just orthogonalised, and return the energy that it removes."""
    inverse = work.dtype.type(1) / pivot
    work[_INVERSE_PIVOTS, chosen] = inverse
    _extend(work, chosen, correlation * inverse)
    return np.float64(correlation) ** 2 * inverse


@routine
def remove(work: Array, chosen: int, place: int) -> tuple[Any, Any]:
    """Take the atom at `place` out of the support, and refit the coefficients of the others.

    The later atoms move up one place. Afterwards `work` is as if the atom had come last and had
    just been orthogonalised. Returns the coefficient that it had, and its pivot.
    """
    lanes, last, transposed = lanes_of(work), chosen - 1, work[MIX + work.shape[1] :]
    # Row _OVERLAPS carries the one orthogonal vector that still holds the atom. A plane rotation
    # of it with each later row takes the atom out of that row.
    for start in range(0, chosen, lanes):
        rolled()
        store(work, _OVERLAPS, start, load(work, MIX + place, start))
    carried = work.dtype.type(1) / at(work, _INVERSE_PIVOTS, place)
    for row in range(place + 1, chosen):
        inverse = at(work, _INVERSE_PIVOTS, row)
        out = at(work, MIX + row, place) / at(work, _OVERLAPS, place)
        back = out * carried * inverse
        for start in range(0, row + 1, lanes):
            rolled()
            own, carry = load(work, MIX + row, start), load(work, _OVERLAPS, start)
            store(work, MIX + row, start, own - out * carry)
            store(work, _OVERLAPS, start, carry + back * own)
        growth = work.dtype.type(1) + out * back
        work[_INVERSE_PIVOTS, row - 1], carried = inverse / growth, carried * growth
        for k in range(row):
            rolled()
            entry = at(work, MIX + row, k + (k >= place))
            work[MIX + row - 1, np.uintp(k)] = transposed[np.uintp(k), row - 1] = entry
    scale, coefficient = 1 / at(work, _OVERLAPS, place), at(work, COEFFICIENTS, place)
    for k in range(last):
        rolled()
        entry = work[MIX + last, k] = at(work, _OVERLAPS, k + (k >= place)) * scale
        work[COEFFICIENTS, k] = at(work, COEFFICIENTS, k + (k >= place)) - coefficient * entry
    work[MIX + last, last], work[_INVERSE_PIVOTS, last] = 1, 0
    return coefficient, carried * scale * scale


@routine
def solve(work: Array, chosen: int) -> None:
    """Set the coefficients to the x for which the support's Gram matrix times x is row INNER."""
    _overlaps(work, chosen)
    _combine(work, chosen)
    for start in range(0, chosen, lanes_of(work)):
        rolled()
        store(work, COEFFICIENTS, start, zero(work) - load(work, MIX + chosen, start))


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
    """Project the new atom on the support, and return the squared norm of that projection."""
    inside, transposed = zero(work), MIX + work.shape[1]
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
    return total(inside)


@routine
def _combine(work: Array, chosen: int) -> Any:
    """Write the new atom's row of the matrix, and return the squared norm of that row."""
    squares = zero(work)
    for start in range(0, chosen, lanes_of(work)):
        rolled()
        mix = zero(work)
        for k in range(start, chosen):
            rolled()
            mix -= at(work, _OVERLAPS, k) * load(work, MIX + k, start)
        store(work, MIX + chosen, start, mix)
        squares += mix * mix
    return 1 + total(squares)


@routine
def _extend(work: Array, chosen: int, weight: Any) -> None:
    """Add `weight` of the orthogonalised atom to the approximation."""
    for start in range(0, chosen, lanes_of(work)):
        rolled()
        share = weight * load(work, MIX + chosen, start)
        store(work, COEFFICIENTS, start, load(work, COEFFICIENTS, start) + share)
    work[MIX + chosen, chosen] = 1
    work[COEFFICIENTS, chosen] = weight
    transposed = work[MIX + work.shape[1] :]
    for k in range(chosen + 1):
        rolled()
        transposed[k, chosen] = at(work, MIX + chosen, k)
