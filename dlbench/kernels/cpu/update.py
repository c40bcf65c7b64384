"""The atom sweep of AK-SVD and PAK-SVD."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, Codes, like
from ..threads import map_batches
from .blocks import add_scaled, dot, readable
from .compiler import kernel, routine
from .vectors import at, lanes_of, load, prefetch, rolled, store

AHEAD = 8
"""How many signals in advance residuals are fetched, since an atom's users are scattered."""


class Users(NamedTuple):
    """The codes, ordered by atom: atom j's entries lie in `starts[j]:starts[j + 1]`."""

    starts: Array
    signals: Array
    slots: Array
    weights: Array


def sweep(residual: Array, atoms: Array, codes: Codes, group: int) -> tuple[Array, Codes]:
    before = readable(like(atoms, residual))
    after, values = before.copy(), codes.values.copy()
    users = index_users(codes.indices, values, len(atoms))

    def visit(batch: slice) -> None:
        _visit(residual, before, after, users, values, batch.start, batch.stop, group)

    # One group leaves the residual frozen throughout, so its atoms are independent.
    parallel = group >= len(atoms) and values.size > 1 << 13
    map_batches(visit, len(atoms), 16 if parallel else len(atoms))
    return after, Codes(codes.indices, values, codes.n_atoms)


@kernel
def index_users(indices: Array, values: Array, n_atoms: int) -> Users:
    starts = np.zeros(n_atoms + 1, np.intp)
    for row in range(len(values)):
        for k in range(values.shape[1]):
            starts[indices[row, k] + 1] += values[row, k] != 0
    starts = np.cumsum(starts)
    count, ends = starts[-1], starts.copy()
    signals, slots = np.zeros(count + AHEAD, np.uint32), np.empty(count, np.uint16)
    weights = np.empty(count, values.dtype)
    for row in range(len(values)):
        for k in range(values.shape[1]):
            if values[row, k] != 0:
                entry = ends[indices[row, k]]
                signals[entry], slots[entry], weights[entry] = row, k, values[row, k]
                ends[indices[row, k]] += 1
    return Users(starts, signals, slots, weights)


@routine
def _refit_atom(residual: Array, before: Array, after: Array, users: Users, atom: int) -> None:
    """d <- F^T x / |F^T x|, with F = E + x d^T never formed."""
    size, energy = residual.shape[1], 0.0
    for column in range(size):
        after[atom, column] = 0
    for entry in range(users.starts[atom], users.starts[atom + 1]):
        for column in range(0, min(size, 8 * lanes_of(residual)), lanes_of(residual)):
            prefetch(residual, users.signals[entry + AHEAD], column)
        add_scaled(after, atom, users.weights[entry], residual, users.signals[entry], size)
        energy += np.float64(users.weights[entry]) ** 2
    add_scaled(after, atom, residual.dtype.type(energy), before, atom, size)
    norm = 0.0
    for column in range(size):
        norm += (after[atom, column] / energy) ** 2
    norm = np.sqrt(norm) * energy
    for column in range(size):  # for an unused atom the norm is NaN
        after[atom, column] = after[atom, column] / norm if norm > 0 else before[atom, column]


@kernel
def _visit(
    residual: Array,
    before: Array,
    after: Array,
    users: Users,
    values: Array,
    start: int,
    stop: int,
    group: int,
) -> None:
    size = residual.shape[1]
    for first in range(start, stop, group):
        last = min(first + group, stop)
        for atom in range(first, last):
            _refit_atom(residual, before, after, users, atom)
            overlap = dot(before, atom, after, atom, size)
            for entry in range(users.starts[atom], users.starts[atom + 1]):
                row = users.signals[entry]  # x <- F d
                value = dot(residual, row, after, atom, size) + users.weights[entry] * overlap
                values[row, users.slots[entry]] = value
                if group == 1:  # while the row is at hand
                    _exchange(residual, row, users.weights[entry], before, value, after, atom)
        for atom in range(first, last if group > 1 and last < stop else first):
            for entry in range(users.starts[atom], users.starts[atom + 1]):
                row, weight = users.signals[entry], users.weights[entry]
                _exchange(
                    residual, row, weight, before, values[row, users.slots[entry]], after, atom
                )


@routine
def _exchange(
    residual: Array, row: int, old: Any, before: Array, new: Any, after: Array, atom: int
) -> None:
    """Put the atom's old share back into a residual, and take its new share off."""
    size, lanes = residual.shape[1], lanes_of(residual)
    whole = size - size % lanes
    for column in range(0, whole, lanes):
        rolled()
        change = old * load(before, atom, column) - new * load(after, atom, column)
        store(residual, row, column, load(residual, row, column) + change)
    for column in range(whole, size):
        rolled()
        residual[row, column] += old * at(before, atom, column) - new * at(after, atom, column)
