"""The atom sweep of AK-SVD and PAK-SVD.

Large sets of signals are cut into parts, which run in parallel and synchronise once for each group
of atoms. A part updates its coefficients for one group and computes its partial sums for the next,
and the sums of all parts give the new atoms. Below, E is the residual, d an atom, and x the
coefficients of the signals that use d.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from dlbench.kernels.arrays import Array, like
from dlbench.kernels.codes import Codes
from dlbench.kernels.simd.access import at, load, store
from dlbench.kernels.simd.blocks import add_scaled, aligned, dot, padded, readable, set_unit
from dlbench.kernels.simd.compiler import kernel, routine
from dlbench.kernels.simd.vectors import lanes_of, rolled
from dlbench.kernels.threads import map_batches

from .codes_by_atom import MAX_PARTS, Users, fetch_ahead, index_users, on_parts, part_size


def sweep(residual: Array, atoms: Array, codes: Codes, group: int) -> tuple[Array, Codes]:
    before, group = readable(like(atoms, residual)), min(group, len(atoms))
    after, values = before.copy(), codes.values.copy()
    rounds = -(-len(atoms) // group)
    # With one round the parts meet only once, so there can be enough of them to stay in cache.
    most = max(len(values) // max(4 * group, 4096), 1) if rounds == 1 else MAX_PARTS
    step = part_size(values, rounds, most)

    def prepare(rows: slice) -> tuple[Array, ...]:
        users = index_users(codes.indices[rows], values[rows], len(atoms))
        return residual[rows], values[rows], *users

    parts = map_batches(prepare, max(len(values), 1), step)
    sums = aligned((len(parts), group, padded(atoms.shape[1] + 1, after.dtype)), after.dtype)
    if len(parts) == 1:  # the same loop, without a call from Python for each atom
        _sweep_whole(before, after, sums, *parts[0])
    else:
        for first in range(0, len(atoms) + group, group):
            on_parts(_visit_part, (first, before, after), sums, parts)
            _refit_group(first, before, after, sums)
    return after, Codes(codes.indices, values, codes.n_atoms)


@kernel
def _sweep_whole(
    before: Array, after: Array, sums: Array, residual: Array, values: Array, *index: Any
) -> None:
    """Run the whole sweep in compiled code, for signals that form a single part."""
    for first in range(0, len(before) + sums.shape[1], sums.shape[1]):
        _visit(first, before, after, sums[0], residual, values, Users(*index))
        _refit(first, before, after, sums)


@kernel
def _visit_part(
    first: int,
    before: Array,
    after: Array,
    sums: Array,
    residual: Array,
    values: Array,
    *index: Any,
) -> None:
    _visit(first, before, after, sums, residual, values, Users(*index))


@kernel
def _refit_group(first: int, before: Array, after: Array, sums: Array) -> None:
    _refit(first, before, after, sums)


@routine
def _refit(first: int, before: Array, after: Array, sums: Array) -> None:
    """Write to `after` the new atoms of the group that starts at `first`, from the parts' `sums`.

    The update is d <- F^T x / |F^T x|, where F = E + x d^T is never formed. An unused atom stays as
    it is.
    """
    size = before.shape[1]
    for atom in range(first, min(first + sums.shape[1], len(before))):
        place, total = atom - first, sums[0]
        for part in range(1, len(sums)):
            add_scaled(total, place, 1, sums[part], place, size + 1)
        energy = np.float64(total[place, size])
        add_scaled(total, place, energy, before, atom, size)
        set_unit(after[atom], total[place, :size])


@routine
def _visit(
    first: int,
    before: Array,
    after: Array,
    sums: Array,
    residual: Array,
    values: Array,
    users: Users,
) -> None:
    """Update one part's coefficients and residual for the group of atoms that ends at `first`.

    Then write to `sums` the part's E^T x and x^T x for each atom of the next group.
    """
    group, size = len(sums), before.shape[1]
    done = range(max(first - group, 0), min(first, len(before)))
    for atom in done:
        overlap = dot(before, atom, after, atom, size)
        for entry in range(users.starts[atom], users.starts[atom + 1]):
            fetch_ahead(residual, users, entry)
            fetch_ahead(values, users, entry)
            row, weight = users.signals[entry], users.weights[entry]
            value = dot(residual, row, after, atom, size) + weight * overlap  # x <- F d
            values[row, users.slots[entry]] = value
            if group == 1:  # while the row is at hand
                _exchange(residual, row, weight, before, value, after, atom)
    if group > 1 and first < len(before):
        for atom in done:
            for entry in range(users.starts[atom], users.starts[atom + 1]):
                row, weight = users.signals[entry], users.weights[entry]
                _exchange(
                    residual, row, weight, before, values[row, users.slots[entry]], after, atom
                )
    for atom in range(first, min(first + group, len(before))):
        sums[atom - first], energy = 0, 0.0
        for entry in range(users.starts[atom], users.starts[atom + 1]):
            fetch_ahead(residual, users, entry)
            add_scaled(
                sums, atom - first, users.weights[entry], residual, users.signals[entry], size
            )
            energy += np.float64(users.weights[entry]) ** 2
        sums[atom - first, size] = energy


@routine
def _exchange(
    residual: Array, row: int, old: Any, before: Array, new: Any, after: Array, atom: int
) -> None:
    """Add `old * before[atom] - new * after[atom]` to `residual[row]`."""
    size, lanes = residual.shape[1], lanes_of(residual)
    whole = size - size % lanes
    for column in range(0, whole, lanes):
        rolled()
        change = old * load(before, atom, column) - new * load(after, atom, column)
        store(residual, row, column, load(residual, row, column) + change)
    for column in range(whole, size):
        rolled()
        residual[row, column] += old * at(before, atom, column) - new * at(after, atom, column)
