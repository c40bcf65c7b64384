"""The search for the best atom that reads the Gram row of every atom chosen so far."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from dlbench.kernels.arrays import Array
from dlbench.kernels.simd.access import at, load_tile
from dlbench.kernels.simd.allocation import zeros
from dlbench.kernels.simd.compiler import allocator, routine
from dlbench.kernels.simd.tags import position_of, tag_lanes
from dlbench.kernels.simd.vectors import lanes_of, largest, rolled

from .cholesky_step import COEFFICIENTS, look_up, workspaces


class Scan(NamedTuple):
    """The Gram matrix, and the state of one thread."""

    gram: Array
    support: Array
    work: Array  # of `cholesky_step`


@allocator
def new_scan(gram: Array, values: Array) -> Scan:
    return Scan(gram, zeros(values.shape[1], np.uintp), workspaces(1, values)[0])


@routine
def best_atom(correlations: Array, signal: int, scan: Scan, chosen: int) -> int:
    """Return the atom that is most correlated with the residual.

    The residual's correlations are computed a tile at a time in registers, and never stored.
    """
    tile = 4 * lanes_of(correlations)
    best, best_start = correlations.dtype.type(-1), 0
    for start in range(0, correlations.shape[1], tile):
        rolled()
        live = load_tile(correlations, signal, start)
        for k in range(chosen):
            rolled()
            live -= at(scan.work, COEFFICIENTS, k) * load_tile(scan.gram, scan.support[k], start)
        peak = largest(tag_lanes(live))
        best_start = start if peak > best else best_start
        best = max(best, peak)
    return best_start + position_of(best, tile - 1)


@routine
def search_gram(
    correlations: Array, signal: int, scan: Scan, chosen: int, energy: float
) -> tuple[int, Any]:
    """The search of `greedy_loop.pursue` by `best_atom`."""
    atom = scan.support[chosen] = best_atom(correlations, signal, scan, chosen)
    first = at(correlations, signal, atom)
    return atom, look_up(scan.work, chosen, scan.gram, scan.support, atom, first)
