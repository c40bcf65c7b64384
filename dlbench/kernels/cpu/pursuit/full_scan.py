"""The search for the best atom that reads the Gram row of every atom chosen so far."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from dlbench.kernels.arrays import Array
from dlbench.kernels.simd.access import at, load, load_tile, store
from dlbench.kernels.simd.allocation import zeros
from dlbench.kernels.simd.compiler import allocator, routine
from dlbench.kernels.simd.tags import position_of, tag_lanes
from dlbench.kernels.simd.vectors import lanes_of, largest, rolled

from .cholesky_step import COEFFICIENTS, workspaces


class Scan(NamedTuple):
    """One thread's scratch memory: the support's Gram rows, and the state of `cholesky_step`."""

    table: Array  # holds the Gram rows of the support
    rows: Array  # where each of them lies in `table`
    work: Array
    left: Array  # if the Gram matrix is a Kronecker product, its two factors; or else empty
    right: Array


@allocator
def stored_scan(gram: Array, values: Array) -> Scan:
    """Return a `Scan` that reads its rows from the whole Gram matrix `gram`."""
    rows = zeros(values.shape[1], np.uintp)
    return Scan(gram, rows, workspaces(1, values)[0], gram[:0], gram[:0])


@allocator
def kronecker_scan(left: Array, right: Array, width: int, values: Array) -> Scan:
    """Return a `Scan` that builds rows of the Gram matrix `kron(left, right)` on demand."""
    table = zeros((values.shape[1], width + lanes_of(left)), left.dtype)
    return Scan(table, zeros(len(table), np.uintp), workspaces(1, values)[0], left, right)


@routine
def supply_row(scan: Scan, atom: int, slot: int) -> int:
    """Make the Gram row of `atom` available, and say which row of the table holds it."""
    if not len(scan.left):
        return atom
    stride = scan.right.shape[1]
    first, second = divmod(atom, stride)
    for column in range(0, stride, lanes_of(scan.table)):
        strip = load(scan.right, second, column)
        for i in range(len(scan.left)):
            store(scan.table, slot, i * stride + column, scan.left[first, i] * strip)
    return slot


@routine
def less_rows(live: Any, scan: Scan, first: int, stop: int, start: int) -> Any:
    """Subtract the support's atoms `first:stop` from `live`, the correlations at column `start`.

    Each atom contributes its coefficient times a tile of its Gram row.
    """
    for k in range(first, stop):
        rolled()
        live -= at(scan.work, COEFFICIENTS, k) * load_tile(scan.table, scan.rows[k], start)
    return live


@routine
def best_atom(correlations: Array, signal: int, scan: Scan, chosen: int) -> int:
    """Return the atom that is most correlated with the residual.

    The residual's correlations are computed a tile at a time in registers, and never stored.
    """
    tile = 4 * lanes_of(correlations)
    best, best_start = correlations.dtype.type(-1), 0
    for start in range(0, correlations.shape[1], tile):
        rolled()
        live = less_rows(load_tile(correlations, signal, start), scan, 0, chosen, start)
        peak = largest(tag_lanes(live))
        best_start = start if peak > best else best_start
        best = max(best, peak)
    return best_start + position_of(best, tile - 1)
