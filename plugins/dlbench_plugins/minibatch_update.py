"""The compiled update of the mini-batch learner."""

import numpy as np

from dlbench import Array, Codes, primitives
from dlbench.simd import TILE_BYTES, at, kernel, lanes_of, load_tile, store, widened

OVERSHOOT = 1.6
"""Stepping past each atom's own optimum makes up for sweeping only once a batch."""
CACHE_BYTES, GROUP = 1 << 18, 96
"""A dictionary that would not stay in cache is swept in groups of atoms."""


def descend(
    atoms: Array, gram: Array, cross: Array, codes: Codes, batch: Array, kept: float
) -> Array:
    """Fade the sums to `kept` and add the batch, in place; then refit each atom in turn."""
    gram *= kept
    gram += primitives.usage_gram(codes)
    cross *= kept
    cross += primitives.correlate(codes, batch)
    wide, targets = widened(atoms, TILE_BYTES), widened(cross, TILE_BYTES)
    size = len(atoms) if wide.nbytes <= CACHE_BYTES else GROUP
    for first in range(0, len(atoms), size):
        group = slice(first, first + size)
        own = wide[group].copy() if size < len(atoms) else wide
        if own is not wide:  # the atoms outside a group stand still, so one product covers them
            wide[group] = 0
            targets[group] -= _product(gram[group], wide)
        _sweep(own, np.ascontiguousarray(gram[group, group]), targets[group])
        wide[group] = own
    return wide[:, : atoms.shape[1]].copy()


def _product(left: Array, right: Array) -> Array:
    """`left @ right` on all threads, summed in an order that does not depend on their number."""
    with primitives.serial_blas:
        parts = primitives.map_batches(lambda k: left[:, k] @ right[k], len(right), 4 * GROUP)
    return np.add.reduce(parts)


@kernel
def _sweep(atoms: Array, gram: Array, cross: Array) -> None:
    line = np.empty((1, atoms.shape[1]), atoms.dtype)
    for j in range(len(atoms)):
        if gram[j, j] <= 0:
            continue
        for column in range(0, atoms.shape[1], 4 * lanes_of(atoms)):
            pull = load_tile(cross, j, column)
            for k in range(len(atoms)):
                pull -= at(gram, j, k) * load_tile(atoms, k, column)
            store(line, 0, column, load_tile(atoms, j, column) + pull * (OVERSHOOT / gram[j, j]))
        norm = 0.0
        for column in range(atoms.shape[1]):
            norm += np.float64(line[0, column]) ** 2
        if 0 < norm < np.inf:
            for column in range(atoms.shape[1]):
                atoms[j, column] = line[0, column] / np.sqrt(norm)
