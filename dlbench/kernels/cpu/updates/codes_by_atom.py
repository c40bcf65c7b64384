"""Codes ordered by atom, for updates that visit an atom's users: the signals that use it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dlbench.kernels.arrays import Array
from dlbench.kernels.simd.access import prefetch
from dlbench.kernels.simd.allocation import empty, zeros
from dlbench.kernels.simd.compiler import kernel, routine
from dlbench.kernels.simd.vectors import lanes_of, rolled
from dlbench.kernels.threads import map_batches

AHEAD = 16
"""How many signals in advance rows are fetched, since an atom's users are scattered."""
PART_ENTRIES = 1500
"""The fewest coefficients in one round of a part that repay waking a thread."""
MAX_PARTS = 8


class Users(NamedTuple):
    """The nonzero coefficients of some codes, ordered by atom, as in a CSC matrix.

    Atom j's entries lie in `starts[j]:starts[j + 1]`. For each entry, `signals` holds its row in
    the codes, `slots` its column, and `weights` the coefficient.
    """

    starts: Array
    signals: Array
    slots: Array
    weights: Array


def part_size(values: Array, rounds: int, most: int = MAX_PARTS) -> int:
    """Return how many signals go in each part of an update that is split between threads.

    `values` holds the codes' coefficients, the parts synchronise `rounds` times, and there are at
    most `most` of them. The result depends on the sizes alone, so that sums are the same on any
    number of threads.
    """
    parts = min(max(values.size // (rounds * PART_ENTRIES), 1), most)
    return max(-(-len(values) // 2 ** (parts.bit_length() - 1)), 1)


def on_parts(
    work: Callable[..., None], shared: tuple[Any, ...], sums: Array, parts: list[Any]
) -> None:
    """Call `work(*shared, sums[k], *parts[k])` for every part k, in parallel."""
    map_batches(lambda k: work(*shared, sums[k.start], *parts[k.start]), len(parts), 1)


@kernel
def index_users(indices: Array, values: Array, n_atoms: int) -> Users:
    """Sort the nonzero entries of the codes `indices` and `values` by atom, into a `Users`."""
    starts = zeros(n_atoms + 1, np.intp)
    for row in range(len(values)):
        for k in range(values.shape[1]):
            starts[indices[row, k] + 1] += values[row, k] != 0
    ends = empty(n_atoms, np.intp)
    for atom in range(n_atoms):
        ends[atom] = starts[atom]
        starts[atom + 1] += starts[atom]
    count = starts[n_atoms]
    signals, slots = zeros(count + AHEAD, np.uint32), empty(count, np.uint16)
    weights = empty(count, values.dtype)
    for row in range(len(values)):
        for k in range(values.shape[1]):
            if values[row, k] != 0:
                entry = ends[indices[row, k]]
                signals[entry], slots[entry], weights[entry] = row, k, values[row, k]
                ends[indices[row, k]] += 1
    return Users(starts, signals, slots, weights)


@routine
def fetch_ahead(rows: Array, users: Users, entry: int) -> None:
    """Prefetch from `rows` the row of the signal that comes 16 entries after `entry` in `users`."""
    for column in range(0, min(rows.shape[1], 8 * lanes_of(rows)), lanes_of(rows)):
        rolled()
        prefetch(rows, users.signals[entry + AHEAD], column)
