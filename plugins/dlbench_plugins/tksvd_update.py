"""The compiled update of TKSVD: the poster's equations 4 and 5."""

from typing import Any

import numpy as np

from dlbench import Array, Codes
from dlbench.simd import (
    add_scaled,
    at,
    dot,
    index_users,
    kernel,
    lanes_of,
    load,
    multiply_wide,
    routine,
    store,
    widened,
)


def update(
    patches: Array, left: Array, right: Array, codes: Codes, steps: int
) -> tuple[Array, Array]:
    """New factors. `patches` has shape (n_patches, height, width), and is `widened`."""
    left, wide, values = left.copy(), widened(right), codes.values.copy()
    pairs = np.divmod(codes.indices, np.int32(len(right)))
    users = index_users(codes.indices, values, codes.n_atoms)
    _sweep(patches.reshape(len(patches), -1), left, wide, *pairs, values, users, steps)
    return left, wide[:, : right.shape[1]].copy()


@kernel
def _sweep(
    patches: Array,
    left: Array,
    right: Array,
    firsts: Array,
    seconds: Array,
    values: Array,
    users: Any,
    steps: int,
) -> None:
    (height, width), sparsity = (left.shape[1], right.shape[1]), values.shape[1]
    wanted = np.empty((np.diff(users.starts).max(), height * width), left.dtype)
    grids = wanted.reshape(-1, height, width)
    lefts, rights = (
        np.empty((height, sparsity), left.dtype),
        np.empty((sparsity, width), left.dtype),
    )
    for pair in range(len(users.starts) - 1):
        span = slice(users.starts[pair], users.starts[pair + 1])
        rows, slots, weights = users.signals[span], users.slots[span], users.weights[span]
        for i, row in enumerate(rows):  # each patch, less the shares of its other pairs
            values[row, slots[i]] = 0
            for k in range(sparsity):
                for line in range(height):
                    lefts[line, k] = at(values, row, k) * at(left, at(firsts, row, k), line)
                for column in range(0, width, lanes_of(right)):
                    store(rights, k, column, load(right, at(seconds, row, k), column))
            multiply_wide(lefts, rights, grids[i])
            for column in range(0, height * width, lanes_of(right)):
                store(wanted, i, column, load(patches, row, column) - load(wanted, i, column))
        if len(rows):
            _rank_one(wanted, left[pair // len(right)], right[pair % len(right)], weights, steps)
        for i, row in enumerate(rows):
            values[row, slots[i]] = weights[i]


@kernel
def _rank_one(wanted: Array, a: Array, b: Array, x: Array, steps: int) -> None:
    """Fit `x[k] * outer(a, b)` to each `wanted[k]`, by alternating from the given values."""
    flat = np.empty((1, wanted.shape[1]), wanted.dtype)
    mixed, sums = flat.reshape(len(a), len(b)), np.empty((2, max(len(a), len(b))))
    for _ in range(steps):
        flat[:], sums[:] = 0, 0
        for k in range(len(x)):
            add_scaled(flat, 0, x[k], wanted, k, flat.shape[1])
        for i, j in np.ndindex(mixed.shape):
            sums[0, i] += mixed[i, j] * b[j]
        _set_unit(sums[0], a)
        for i, j in np.ndindex(mixed.shape):
            sums[1, j] += mixed[i, j] * a[i]
        _set_unit(sums[1], b)
        for i, j in np.ndindex(mixed.shape):
            mixed[i, j] = a[i] * b[j]
        for k in range(len(x)):
            x[k] = dot(wanted, k, flat, 0, flat.shape[1])


@routine
def _set_unit(direction: Array, atom: Array) -> None:
    """A zero direction leaves the atom as it is."""
    norm = 0.0
    for value in direction:
        norm = np.hypot(norm, value)
    for i in range(len(atom) if norm else 0):
        atom[i] = direction[i] / norm
