"""The compiled update of TKSVD: equations 4 and 5 of Irofti and Dumitrescu (2019)."""

from typing import Any

import numpy as np

from dlbench import Array, Codes, primitives
from dlbench.simd import (
    Users,
    add_scaled,
    aligned,
    at,
    dot,
    empty,
    fetch_ahead,
    index_users,
    kernel,
    lanes_of,
    load,
    load_first,
    multiply_wide,
    on_parts,
    part_size,
    readable,
    set_unit,
    store,
    widened,
    zeros,
)


def update(
    signals: Array, left: Array, right: Array, codes: Codes, steps: int, tolerance: float = 0.0
) -> tuple[Array, Array]:
    """Return the new left and right factors, for patches flattened row by row.

    A pair is an atom a of `left` with an atom b of `right`, and its users are the patches whose
    codes hold it. Each pair and its coefficients x are fitted, in `steps` alternations, to its
    users minus the contributions of their other pairs. Large sets of patches are cut into parts,
    which run in parallel and synchronise for each new a and b. The alternations end early
    once the product of a and b moves by less than `tolerance`.
    """
    left, wide, outer = left.copy(), widened(right), np.empty((1, signals.shape[1]), left.dtype)
    in_use = np.flatnonzero(np.bincount(codes.indices[codes.values != 0]))

    def prepare(rows: slice) -> tuple[Array, ...]:
        indices, values = codes.indices[rows], codes.values[rows].copy()
        users = index_users(indices, values, codes.n_atoms)
        pairs = np.stack(np.divmod(indices, np.int32(len(right))), axis=2).reshape(len(values), -1)
        wanted = np.empty((np.diff(users.starts).max() + wide.shape[1], outer.size), left.dtype)
        return readable(signals[rows]), wanted, pairs, values, *users

    parts = primitives.map_batches(prepare, len(codes), part_size(codes.values, len(in_use) + 1))
    sums = aligned((len(parts), 1, left.shape[1] * wide.shape[1]), left.dtype)
    fitted = -1
    for pair in in_use.tolist():
        a, b = left[pair // len(right)], wide[pair % len(right), : right.shape[1]]
        for _ in range(steps):
            on_parts(_visit, (fitted, pair, left, wide, outer), sums, parts)
            moved, fitted = alternate(sums, a, b, outer), pair
            if moved < tolerance:
                break
    return left, wide[:, : right.shape[1]].copy()


@kernel
def _visit(
    fitted: int,
    pair: int,
    left: Array,
    right: Array,
    outer: Array,
    mixed: Array,
    signals: Array,
    wanted: Array,
    pairs: Array,
    values: Array,
    *index: Any,
) -> None:
    """Refit one part's coefficients x of the pair `fitted`, whose outer product is `outer`.

    Then write to `mixed` the sum, weighted by x, of what `pair` must explain in each of its users.
    """
    users, size = Users(*index), signals.shape[1]
    first, last = users.starts[pair], users.starts[pair + 1]
    if fitted != pair:
        start, stop = users.starts[max(fitted, 0)], users.starts[fitted + 1]
        for entry in range(start, stop):
            fetch_ahead(values, users, entry)
            value = dot(wanted, entry - start, outer, 0, size)
            values[users.signals[entry], users.slots[entry]] = value
        _take_off_others(signals, left, right, pairs, values, users, pair, wanted)
    mixed[:] = 0
    for i in range(last - first):
        x = dot(wanted, i, outer, 0, size) if fitted == pair else users.weights[first + i]
        add_scaled(mixed, 0, x, wanted, i, size)


@kernel
def _take_off_others(
    signals: Array,
    left: Array,
    right: Array,
    pairs: Array,
    values: Array,
    users: Users,
    pair: int,
    wanted: Array,
) -> None:
    """Fill `wanted` with each patch that uses `pair`, minus its other pairs' contributions."""
    height, sparsity, lanes = left.shape[1], values.shape[1], lanes_of(right)
    width, padded = signals.shape[1] // height, right.shape[1]
    lefts, rights = (
        empty((height, sparsity), left.dtype),
        empty((sparsity, padded), left.dtype),
    )
    others = empty((height, padded), left.dtype)
    for i, entry in enumerate(range(users.starts[pair], users.starts[pair + 1])):
        fetch_ahead(signals, users, entry)
        fetch_ahead(values, users, entry)
        fetch_ahead(pairs, users, entry)
        row = users.signals[entry]
        values[row, users.slots[entry]] = 0
        for k in range(sparsity):
            for line in range(height):
                lefts[line, k] = at(values, row, k) * at(left, at(pairs, row, 2 * k), line)
            for column in range(0, padded, lanes):
                store(rights, k, column, load(right, at(pairs, row, 2 * k + 1), column))
        multiply_wide(lefts, rights, others)
        for line in range(height):  # a store spills into the next line, which then mends it
            for column in range(0, width, lanes):
                pixels = load_first(signals, row, line * width + column, width - column)
                store(wanted, i, line * width + column, pixels - load(others, line, column))


@kernel
def alternate(sums: Array, a: Array, b: Array, outer: Array) -> float:
    """Fit a, and then b, to the weighted sum of the users. Return how far their product moved."""
    old_a, old_b, moved = a.copy(), b.copy(), 0.0
    mixed, new_a, new_b = (
        zeros((len(a), len(b)), np.float64),
        zeros(len(a), np.float64),
        zeros(len(b), np.float64),
    )
    for part, i, j in np.ndindex(len(sums), len(a), len(b)):
        mixed[i, j] += sums[part, 0, i * len(b) + j]
    for i, j in np.ndindex(mixed.shape):
        new_a[i] += mixed[i, j] * b[j]
    set_unit(a, new_a)
    for i, j in np.ndindex(mixed.shape):
        new_b[j] += mixed[i, j] * a[i]
    set_unit(b, new_b)
    for i, j in np.ndindex(mixed.shape):
        outer[0, i * len(b) + j] = a[i] * b[j]
        moved += (a[i] * b[j] - old_a[i] * old_b[j]) ** 2
    return np.sqrt(moved)
