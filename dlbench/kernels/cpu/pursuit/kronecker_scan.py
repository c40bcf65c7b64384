"""The search for the best atom where the Gram matrix is the Kronecker product of two small ones.

Atom (i, j) is the outer product of left atom i and right atom j. Each Gram row is then an outer
product too, which is formed in registers and never read from memory.

Correlations are stored in strips: a vector of right atoms, for each left atom in turn. A tile is
thus four left atoms by one vector of right atoms.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from dlbench.kernels.arrays import Array
from dlbench.kernels.simd.access import at, load, load_tile, outer_tile, store
from dlbench.kernels.simd.allocation import zeros
from dlbench.kernels.simd.compiler import allocator, routine
from dlbench.kernels.simd.tags import position_of, tag_lanes
from dlbench.kernels.simd.vectors import lanes_of, largest, rolled

from .cholesky_step import COEFFICIENTS, INNER, workspaces


class KroneckerScan(NamedTuple):
    """The two Gram matrices, padded to whole vectors, and the state of one thread."""

    left: Array
    right: Array
    height: int  # the left atoms in a strip, padded to whole tiles
    firsts: Array  # the left atom of each member of the support
    seconds: Array  # and its right atom
    weighted: Array  # each one's row of `left`, times its coefficient
    work: Array  # of `cholesky_step`


@allocator
def new_kronecker_scan(left: Array, right: Array, values: Array) -> KroneckerScan:
    sparsity, height = values.shape[1], (len(left) + 3) // 4 * 4
    firsts, seconds = zeros(sparsity, np.intp), zeros(sparsity, np.intp)
    weighted, work = zeros((sparsity, left.shape[1]), left.dtype), workspaces(1, values)[0]
    return KroneckerScan(left, right, height, firsts, seconds, weighted, work)


@routine
def search_kronecker(
    correlations: Array, signal: int, scan: KroneckerScan, chosen: int, energy: float
) -> tuple[int, Any]:
    """The search of `greedy_loop.pursue`. The atom that it returns is a place among the strips."""
    lanes = lanes_of(correlations)
    for k in range(chosen):
        for column in range(0, scan.height, lanes):
            rolled()
            row = load(scan.left, scan.firsts[k], column)
            store(scan.weighted, k, column, at(scan.work, COEFFICIENTS, k) * row)
    best, top, side = correlations.dtype.type(-1), 0, 0
    for column in range(0, scan.right.shape[1], lanes):
        for i in range(0, scan.height, 4):
            rolled()
            live = load_tile(correlations, signal, column * scan.height + i * lanes)
            for k in range(chosen):
                rolled()
                live -= outer_tile(scan.weighted, k, i, load(scan.right, scan.seconds[k], column))
            peak = largest(tag_lanes(live))
            top, side = i if peak > best else top, column if peak > best else side
            best = max(best, peak)
    within = position_of(best, 4 * lanes - 1)
    first = scan.firsts[chosen] = top + within // lanes
    second = scan.seconds[chosen] = side + within % lanes
    place = side * scan.height + top * lanes + within
    correlation = at(correlations, signal, place)
    for k in range(chosen):
        rolled()
        inner = at(scan.left, scan.firsts[k], first) * at(scan.right, scan.seconds[k], second)
        scan.work[INNER, k] = inner
        correlation -= at(scan.work, COEFFICIENTS, k) * inner
    return place, correlation
