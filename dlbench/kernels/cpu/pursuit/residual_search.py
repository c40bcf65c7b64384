"""OMP with no Gram matrix, for few signals or very many atoms.

A block of signals moves in step, so that one pass over the atoms serves all their residuals.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from dlbench.kernels.arrays import Array
from dlbench.kernels.simd.access import at, load, load_first, prefetch, store
from dlbench.kernels.simd.allocation import empty, zeros
from dlbench.kernels.simd.blocks import add_scaled, dot
from dlbench.kernels.simd.compiler import kernel, routine
from dlbench.kernels.simd.tags import position_of, tag_lanes
from dlbench.kernels.simd.vectors import lanes_of, largest, rolled, total, zero

from .cholesky_step import (
    COEFFICIENTS,
    INNER,
    advance,
    begin,
    mark,
    out_of_digits,
    target_for,
    workspaces,
)
from .gram_matrix import inverse_root
from .int16_screen import (
    LANES,
    highest,
    multiply_int16,
    new_pairs,
    product_error,
    round_residual,
    shortlist,
)

BLOCK = 48
BLOCK_ITEMS = 1 << 20
"""A block has fewer than BLOCK signals if their triangular factors would exceed this many items."""
CHUNK = 512
"""Atoms whose int16 correlations are held at once."""


class _Block(NamedTuple):
    """The signals that are still being coded, one to a row."""

    residuals: Array  # padded to whole vectors
    best: Array  # the best atom so far
    peaks: Array  # its correlation
    leads: Array  # the largest int16 correlation so far
    pairs: Array  # the residuals, rounded
    halves: Array  # the same memory, as int16
    screened: Array  # the int16 correlations with a chunk of atoms
    listed: Array  # the shortlist of one signal
    exact: Array  # without the screen: exact correlations, then a row of the atoms' energies


@routine
def _consider(block: _Block, row: int, atom: int, correlation: Any) -> None:
    if abs(correlation) > abs(block.peaks[row]):
        block.best[row], block.peaks[row] = atom, correlation


@routine
def _pair_products(
    atoms: Array,
    pair: Any,
    residuals: Array,
    rows: Any,
    out: Array,
    place: int,
    energies: int | None,
) -> None:
    """Write the inner products of two atoms, `pair`, with two residuals, `rows`, to `out`.

    If `energies` is given, that row of `out` receives the two atoms' squared norms.
    """
    ax = bx = ay = by = aa = bb = zero(atoms)
    for column in range(0, atoms.shape[1], lanes_of(atoms)):
        rolled()
        prefetch(atoms, pair[0] + 2, 2 * column)  # the next two atoms are one run
        prefetch(atoms, pair[0] + 2, 2 * column + lanes_of(atoms))
        rest = atoms.shape[1] - column
        if rest >= lanes_of(atoms):
            a, b = load(atoms, pair[0], column), load(atoms, pair[1], column)
        else:
            a = load_first(atoms, pair[0], column, rest)
            b = load_first(atoms, pair[1], column, rest)
        x, y = load(residuals, rows[0], column), load(residuals, rows[1], column)
        ax, bx, ay, by = ax + a * x, bx + b * x, ay + a * y, by + b * y
        aa, bb = aa + a * a, bb + b * b
    out[rows[0], place], out[rows[0], place + 1] = total(ax), total(bx)
    if rows[1] != rows[0]:
        out[rows[1], place], out[rows[1], place + 1] = total(ay), total(by)
    if energies is not None:
        out[energies, place], out[energies, place + 1] = total(aa), total(bb)


@routine
def _search_all(block: _Block, count: int, atoms: Array, factors: Array, first_pass: bool) -> None:
    """Find the best atom for each of `count` residuals, from exact products with every atom.

    The first pass also fills `factors` with the atoms' inverse norms.
    """
    last, lanes, exact = len(atoms) - 1, lanes_of(atoms), block.exact
    for first in range(0, len(atoms), CHUNK):
        length, scales = min(CHUNK, len(atoms) - first), factors[first:]
        for place in range(0, length, 2):
            pair = first + place, min(first + place + 1, last)
            for row in range(0, count, 2):
                rows = row, min(row + 1, count - 1)
                if first_pass and row == 0:
                    _pair_products(atoms, pair, block.residuals, rows, exact, place, count)
                else:
                    _pair_products(atoms, pair, block.residuals, rows, exact, place, None)
        for place in range(length if first_pass else 0):
            scales[place] = inverse_root(at(exact, count, place))
        for row in range(count):
            line = exact[row]
            for place in range(length):
                line[place] *= scales[place]
            store(exact, row, length, zero(exact))
            peak, best = atoms.dtype.type(-1), 0
            for start in range(0, length, lanes):
                rolled()
                top = largest(tag_lanes(load(exact, row, start)))
                best, peak = start if top > peak else best, max(top, peak)
            best += position_of(peak, lanes - 1)
            _consider(block, row, min(first + best, last), line[best])


@routine
def _search_int16(block: _Block, count: int, atoms: Array, factors: Array, strips: Array) -> None:
    """Find the best atom for each of `count` residuals, from exact products with a shortlist."""
    error = product_error(atoms.shape[1])
    for row in range(count):
        round_residual(block.residuals, row, block.halves)
    for first in range(0, len(atoms), CHUNK):
        length = min(CHUNK, len(atoms) - first)
        multiply_int16(
            block.pairs[:count], strips[first // LANES :][: CHUNK // LANES], block.screened
        )
        for row in range(count):
            peak = highest(block.screened, row, length)
            lead = block.leads[row] = max(block.leads[row], peak)
            if peak + 2 * error < lead:
                continue
            for k in range(shortlist(block.screened, row, length, lead, error, block.listed)):
                atom = first + block.listed[k]
                product = dot(block.residuals, row, atoms, atom, atoms.shape[1])
                _consider(block, row, atom, product * factors[atom])


@kernel
def code_directly(
    atoms: Array,
    strips: Array | None,
    factors: Array,
    signals: Array,
    tolerance: float,
    indices: Array,
    values: Array,
) -> None:
    """Code `signals` into `indices` and `values`, by multiplying their residuals by the atoms.

    `strips` and `factors` come from `int16_panels`. If `strips` is None, every atom is tried at
    full precision, and `factors` is filled with the atoms' inverse norms.
    """
    n_features, sparsity = atoms.shape[1], values.shape[1]
    size = max(min(len(signals), BLOCK, BLOCK_ITEMS // sparsity**2), 1)
    pairs = new_pairs(size, signals)
    block = _Block(
        zeros((size, 2 * pairs.shape[1]), signals.dtype),
        empty(size, np.intp),
        empty(size, signals.dtype),
        empty(size, np.intp),
        pairs,
        pairs.view(np.int16),
        empty((size, CHUNK + LANES), np.int32),
        empty(CHUNK + LANES, np.intp),
        empty((size + 1, CHUNK + LANES), signals.dtype),
    )
    works, active = workspaces(size, values), empty(size, np.intp)
    energies, left = empty(size, np.float64), empty(size, np.float64)
    for top in range(0, len(signals), size):
        count = 0
        for slot in range(min(size, len(signals) - top)):
            begin(works[slot])
            left[slot] = energies[slot] = dot(signals, top + slot, signals, top + slot, n_features)
            active[count] = slot
            count += left[slot] > target_for(works[slot], left[slot], tolerance)
        chosen = 0
        while count:
            for row in range(count):
                signal = top + active[row]
                block.best[row] = block.peaks[row] = block.leads[row] = 0
                for column in range(n_features):
                    block.residuals[row, column] = at(signals, signal, column)
                for k in range(chosen):
                    weight, atom = -values[signal, k], indices[signal, k]
                    add_scaled(block.residuals, row, weight, atoms, atom, n_features)
            if strips is None:
                _search_all(block, count, atoms, factors, chosen == 0)
            else:
                _search_int16(block, count, atoms, factors, strips)
            going, count = count, 0
            for row in range(going):
                slot, atom = active[row], block.best[row]
                work, support = works[slot], indices[top + slot]
                for k in range(chosen):
                    inner = dot(atoms, support[k], atoms, atom, n_features)
                    work[INNER, k] = inner * factors[support[k]] * factors[atom]
                gain = advance(work, chosen, block.peaks[row], energies[slot])
                if gain:
                    support[chosen] = atom
                    for k in range(chosen + 1):
                        rolled()
                        values[top + slot, k] = work[COEFFICIENTS, k] * factors[support[k]]
                    left[slot] -= gain
                target = target_for(work, energies[slot], tolerance)
                done = chosen + 1 == sparsity or left[slot] <= target
                if not gain or out_of_digits(work, chosen + 1, left[slot], energies[slot], done):
                    mark(indices, top + slot, values)
                elif not done:
                    active[count] = slot
                    count += 1
            chosen += 1
