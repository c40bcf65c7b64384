"""Coding in orthonormal bases: the choice of a basis, and its largest coefficients.

These kernels run across signals, one to a vector lane, so selection needs no branch.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from dlbench.kernels.arrays import Array, like
from dlbench.kernels.codes import Codes
from dlbench.kernels.cpu.batches import batch_size, code_in_batches
from dlbench.kernels.rounding import NOISE_FLOOR, RESOLUTION
from dlbench.kernels.simd.access import at, load, store
from dlbench.kernels.simd.allocation import empty, zeros
from dlbench.kernels.simd.blocks import multiply, readable, transpose
from dlbench.kernels.simd.compiler import allocator, kernel, routine
from dlbench.kernels.simd.tags import position_of, tag
from dlbench.kernels.simd.vectors import exceeds, lanes_of, largest, maximum, minimum, zero
from dlbench.kernels.threads import map_batches

from .basis_screen import Screen, contenders, screen_for
from .cholesky_step import mark


def select(signals: Array, bases: Array, sparsity: int, tolerance: float | None) -> Codes:
    bases = readable(like(bases, signals))

    screen = screen_for(bases, len(signals), tolerance)

    def code(batch: Array, indices: Array, values: Array) -> None:
        if screen is None:
            _select_best(batch, bases, tolerance or 0.0, indices, values)
            return
        best = best_bases(batch, bases, screen, sparsity)
        order = np.argsort(best.astype(np.min_scalar_type(len(bases))), kind="stable")
        found = Codes.empty(batch, sparsity, n_atoms)
        _select_assigned(
            readable(batch[order]),
            bases,
            readable(best[order], np.intp),
            found.indices,
            found.values,
        )
        indices[order], values[order] = found.indices, found.values

    # With the screen the batches are long, so that the signals of each basis fill the lanes.
    n_atoms, work = len(bases) * bases.shape[1], bases[0].size if screen else bases.size
    return code_in_batches(code, signals, n_atoms, sparsity, tolerance, work)


def best_bases(
    signals: Array, bases: Array, screen: Screen | None, sparsity: int, tolerance: float = 0.0
) -> Array:
    """Each signal's best basis. A screen leaves few signals that must try more than one."""
    if screen is None:
        return _try_all(signals, bases, sparsity, tolerance)
    return _settle(signals, bases, contenders(signals, *screen, sparsity), sparsity)


def select_assigned(signals: Array, bases: Array, assignment: Array, sparsity: int) -> Codes:
    bases, assignment = readable(like(bases, signals)), readable(assignment, np.intp)
    codes = Codes.empty(signals, sparsity, len(bases) * bases.shape[1])

    def code(rows: slice) -> None:
        batch = readable(signals[rows])
        _select_assigned(batch, bases, assignment[rows], codes.indices[rows], codes.values[rows])

    map_batches(code, len(signals), batch_size(len(signals), 4 * bases[0].size))
    return codes


class Lanes(NamedTuple):
    """Scratch memory for a group of signals. The last axis runs over the signals."""

    signals: Array  # (n_features, lanes)
    coefficients: Array  # (n_bases, n_features, lanes)
    keys: Array  # (n_features, lanes): what is being ranked
    state: Array  # short rows, named below
    best: Array  # (lanes,): the basis of each signal


_ENERGY, _TARGET, _COUNT, _LEFT, _BEST_COUNT, _BEST_LEFT = range(6)


@allocator
def _new_lanes(bases: Array) -> Lanes:
    (n_bases, size, _), lanes = bases.shape, lanes_of(bases)
    return Lanes(
        zeros((size, lanes), bases.dtype),
        zeros((n_bases, size, lanes), bases.dtype),
        zeros((size, lanes), bases.dtype),
        zeros((6, lanes), bases.dtype),
        zeros(lanes, np.intp),
    )


@routine
def _take_largest(keys: Array, rank: int) -> Any:
    """Return each lane's largest in `keys[rank:]`, and leave the rest in `keys[rank + 1:]`."""
    held = load(keys, rank, 0)
    for row in range(rank + 1, len(keys)):
        other = load(keys, row, 0)
        store(keys, row, 0, minimum(held, other))
        held = maximum(held, other)
    return held


@routine
def _score(coefficients: Array, sparsity: int, work: Lanes) -> None:
    """Find how many coefficients each signal needs in this basis, and the energy they leave."""
    # The energy outside the largest coefficient is summed directly. Subtracting from the total
    # would lose it to rounding when the signal has a large offset.
    top, left = zero(work.state), zero(work.state)
    for row in range(len(coefficients)):
        coefficient = load(coefficients, row, 0)
        square = coefficient * coefficient
        lesser, top = minimum(top, square), maximum(top, square)
        store(work.keys, row, 0, lesser)
        left += lesser
    target = load(work.state, _TARGET, 0)
    count = exceeds(load(work.state, _ENERGY, 0), target)
    left += top - count * top
    for rank in range(1, sparsity):
        wanting = exceeds(left, target)
        if largest(wanting) == 0:
            break
        count += wanting
        left -= wanting * _take_largest(work.keys, rank)
    store(work.state, _COUNT, 0, count)
    store(work.state, _LEFT, 0, left)


@routine
def _choose(signals: Array, bases: Array, sparsity: int, tolerance: float, work: Lanes) -> None:
    """Fill `work` with the coefficients and the best basis of one group of signals.

    The best basis needs the fewest coefficients, and among those leaves the least energy.
    """
    state, energy = work.state, zero(signals)
    transpose(signals, 0, signals.shape[1], work.signals, 0)
    for feature in range(signals.shape[1]):
        energy += load(work.signals, feature, 0) * load(work.signals, feature, 0)
    store(state, _ENERGY, 0, energy)
    for lane in range(lanes_of(signals)):
        trusted = tolerance**2 > RESOLUTION * np.finfo(signals.dtype).eps * state[_ENERGY, lane]
        state[_TARGET, lane] = tolerance**2 if trusted else -np.inf
        state[_BEST_COUNT, lane], work.best[lane] = np.inf, 0
    for basis in range(len(bases)):
        multiply(bases[basis], work.signals, 0, work.coefficients[basis], 0)
        if len(bases) == 1:
            return
        _score(work.coefficients[basis], sparsity, work)
        for lane in range(lanes_of(signals)):
            count, best_count = state[_COUNT, lane], state[_BEST_COUNT, lane]
            left, best_left = state[_LEFT, lane], state[_BEST_LEFT, lane]
            better = (count < best_count) | ((count == best_count) & (left < best_left))
            state[_BEST_COUNT, lane] = count if better else best_count
            state[_BEST_LEFT, lane] = left if better else best_left
            work.best[lane] = basis if better else work.best[lane]


@routine
def _keep_largest(
    work: Lanes, first_basis: int, tolerance: float, indices: Array, values: Array
) -> None:
    """Write each signal's largest coefficients in its best basis, largest first."""
    size, chosen = len(work.keys), work.coefficients[0]
    for lane in range(len(values) if len(work.coefficients) > 1 else 0):
        source = work.coefficients[work.best[lane]]
        for row in range(size):
            chosen[row, lane] = source[row, lane]
    mask = 1
    while mask < size - 1:
        mask = 2 * mask + 1
    # Sum the coefficients' energy: it differs from the signal's if the basis has been rounded.
    energy = zero(chosen)
    for row in range(size):
        coefficient = load(chosen, row, 0)
        store(work.keys, row, 0, tag(coefficient, row, mask))
        energy += coefficient * coefficient
    store(work.state, _ENERGY, 0, energy)
    for rank in range(values.shape[1]):
        store(work.keys, rank, 0, _take_largest(work.keys, rank))
    for lane in range(len(values)):
        left, offset = work.state[_ENERGY, lane], (first_basis + work.best[lane]) * size
        floor = NOISE_FLOOR * np.finfo(values.dtype).eps * np.sqrt(left)
        if values.itemsize == 4 and tolerance > 0 and work.state[_TARGET, lane] < 0:
            mark(indices, lane, values)
            continue
        for rank in range(values.shape[1]):
            kept = left > work.state[_TARGET, lane] and floor < work.keys[rank, lane] and floor > 0
            row = position_of(work.keys[rank, lane], mask) if kept else 0
            indices[lane, rank] = offset + row  # an empty slot, too, names the signal's basis
            values[lane, rank] = at(chosen, row, lane) if kept else 0
            left -= values[lane, rank] * values[lane, rank]


@kernel
def _try_all(signals: Array, bases: Array, sparsity: int, tolerance: float) -> Array:
    work, lanes, best = _new_lanes(bases), lanes_of(signals), zeros(len(signals), np.intp)
    for start in range(0, len(signals), lanes):
        _choose(signals[start : start + lanes], bases, sparsity, tolerance, work)
        for lane in range(min(lanes, len(signals) - start)):
            best[start + lane] = work.best[lane]
    return best


@kernel
def _settle(signals: Array, bases: Array, mask: Array, sparsity: int) -> Array:
    """Return each signal's best basis, among those that `mask[basis, signal]` allows."""
    work, lanes = _new_lanes(bases[:1]), lanes_of(signals)
    best, least = zeros(len(signals), np.intp), empty(len(signals), signals.dtype)
    rivals, listed = zeros(len(signals), np.intp), zeros(len(signals) + 1, np.intp)
    for basis in range(len(bases)):
        for row in range(len(signals)):
            rivals[row] += mask[basis, row]
            best[row] = basis if mask[basis, row] else best[row]
    least[:] = np.inf
    work.state[_ENERGY], work.state[_TARGET] = 1, -np.inf
    for basis in range(len(bases)):
        count = 0
        for row in range(len(signals)):
            listed[count] = row
            count += mask[basis, row] & (rivals[row] > 1)
        for start in range(0, count, lanes):
            rows = listed[start : min(start + lanes, count)]
            for lane in range(len(rows)):
                for feature in range(signals.shape[1]):
                    work.signals[feature, lane] = at(signals, rows[lane], feature)
            multiply(bases[basis], work.signals, 0, work.coefficients[0], 0)
            _score(work.coefficients[0], sparsity, work)
            for lane in range(len(rows)):
                if work.state[_LEFT, lane] < least[rows[lane]]:
                    best[rows[lane]], least[rows[lane]] = basis, work.state[_LEFT, lane]
    return best


@kernel
def _select_best(
    signals: Array, bases: Array, tolerance: float, indices: Array, values: Array
) -> None:
    work = _new_lanes(bases)
    for start in range(0, len(signals), lanes_of(signals)):
        stop = start + lanes_of(signals)
        _choose(signals[start:stop], bases, values.shape[1], tolerance, work)
        _keep_largest(work, 0, tolerance, indices[start:stop], values[start:stop])


@kernel
def _select_assigned(
    signals: Array, bases: Array, assignment: Array, indices: Array, values: Array
) -> None:
    """Code each run of signals that share a basis, up to one vector of signals at a time."""
    work, start = _new_lanes(bases[:1]), 0
    while start < len(signals):
        basis, stop = assignment[start], start + 1
        while stop < min(len(signals), start + lanes_of(signals)) and assignment[stop] == basis:
            stop += 1
        _choose(signals[start:stop], bases[basis : basis + 1], values.shape[1], 0.0, work)
        _keep_largest(work, basis, 0.0, indices[start:stop], values[start:stop])
        start = stop
