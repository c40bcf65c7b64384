"""A search for the best atom that reads one Gram row a step, for large, incoherent dictionaries.

A new atom shifts the older coefficients only a little. So an estimate of the correlations takes
in just the new row, and falls behind by a vector d of shifts. By Cauchy-Schwarz, its error at
atom j is at most |d| sqrt(r_j), where the reach r_j is the sum of the support's squared inner
products with j. Only the atoms that this bound leaves in the running are computed exactly, and
when the bound has grown loose, all rows are read again. The choice is that of the full scan.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from dlbench.kernels.arrays import Array
from dlbench.kernels.simd.access import at, load, load_tile, prefetch, store
from dlbench.kernels.simd.allocation import zeros
from dlbench.kernels.simd.blocks import dot
from dlbench.kernels.simd.compiler import allocator, routine
from dlbench.kernels.simd.tags import position_of, tag_lanes
from dlbench.kernels.simd.vectors import lanes_of, largest, magnitudes, rolled

from .cholesky_step import COEFFICIENTS
from .full_scan import Scan, less_rows

MIN_ROW_BYTES = 6000
MIN_STEPS = 10
"""With shorter rows or fewer steps than these, the full scan is as quick."""
AHEAD = 16
"""How many vectors in advance the new row is fetched. The others are in cache."""

_ESTIMATE, _REACH, _PEAKS, _APPLIED = range(4)


class Lazy(NamedTuple):
    """The settings of the lazy search, and one thread's scratch memory."""

    steps: int  # how many atoms are chosen this way; after that, one step alone loosens the bound
    spread: float  # the mean square of an inner product between two atoms
    slack: float  # the largest useful bound, as a share of the best correlation
    scratch: Array  # four rows, named above


@allocator
def lazy_search(gram: Array, width: int, sparsity: int) -> Lazy:
    """Set up the lazy search for `gram`. Its `steps` is zero if the full scan is as quick."""
    row_bytes = len(gram) * gram.itemsize
    if row_bytes < MIN_ROW_BYTES or sparsity < MIN_STEPS:
        return Lazy(0, 0.0, 0.0, gram[:0])
    spread = 0.0
    for row in range(0, len(gram) // 8 * 8, len(gram) // 8):
        spread += max(dot(gram, row, gram, row, len(gram)) - 1, 1e-6) / (8 * len(gram))
    slack = 0.035 * np.log2(row_bytes / 256)  # a longer row repays more exact evaluations
    steps = int(min(2 * slack / spread, sparsity))
    scratch = zeros((4, width + 9 * lanes_of(gram)), gram.dtype)  # rows out of step in cache
    return Lazy(steps if steps >= MIN_STEPS else 0, spread, slack, scratch)


@routine
def _update(
    source: Array, row: int, first: int, scan: Scan, chosen: int, slope: Any, scratch: Array
) -> int:
    """Subtract the support's Gram rows from `first` on from `source[row]`, as the new estimate.

    It also updates each atom's reach, and stores each tile's highest upper bound on a correlation.
    Returns the atom whose bound is highest.
    """
    lanes, newest = lanes_of(source), scan.rows[chosen - 1]
    best, best_start = source.dtype.type(-1), 0
    for tile in range((scratch.shape[1] - 9 * lanes) // (4 * lanes)):
        rolled()
        start = 4 * lanes * tile
        for ahead in range(AHEAD, AHEAD + 4):
            prefetch(scan.table, newest, start + ahead * lanes)
        live = less_rows(load_tile(source, row, start), scan, first, chosen, start)
        store(scratch, _ESTIMATE, start, live)
        inner = load_tile(scan.table, newest, start)
        reach = load_tile(scratch, _REACH, start) + inner * inner
        store(scratch, _REACH, start, reach)
        peak = scratch[_PEAKS, tile] = largest(tag_lanes(magnitudes(live) + slope * reach))
        best_start = start if peak > best else best_start
        best = max(best, peak)
    return best_start + position_of(best, 4 * lanes - 1)


@routine
def _exact_peak(correlations: Array, signal: int, scan: Scan, chosen: int, start: int) -> Any:
    """Return the largest exact correlation, tagged, in the vector of atoms from `start` on."""
    live = load(correlations, signal, start)
    for k in range(chosen):
        rolled()
        live -= at(scan.work, COEFFICIENTS, k) * load(scan.table, scan.rows[k], start)
    return largest(tag_lanes(live))


@routine
def best_lazily(
    correlations: Array, signal: int, scan: Scan, chosen: int, last: Any, lazy: Lazy
) -> int:
    """Return the atom that is most correlated with the residual, after `chosen` > 0 atoms.

    `last` is the correlation that the newest atom had when it was chosen.
    """
    scratch, lanes, real = lazy.scratch, lanes_of(correlations), correlations.dtype.type
    for ahead in range(AHEAD):
        prefetch(scan.table, scan.rows[chosen - 1], ahead * lanes)
    if chosen == 1:
        scratch[_REACH] = 0
    scratch[_REACH, scan.rows[chosen - 1]] = -1  # a chosen atom needs no bound
    drift = real(0)
    for k in range(chosen - 1):
        drift += (at(scan.work, COEFFICIENTS, k) - at(scratch, _APPLIED, k)) ** 2
    # sqrt(r) <= (r / typical + typical) / 2 makes the bound linear in r, and tight where it counts.
    drift, typical = np.sqrt(drift), np.sqrt(chosen * lazy.spread)
    slope, offset = real(drift / typical / 2), real(drift * typical / 2)
    first = 0 if chosen == 1 or drift * typical > lazy.slack * abs(last) else chosen - 1
    for k in range(first, chosen):
        scratch[_APPLIED, k] = at(scan.work, COEFFICIENTS, k)
    if first == 0:
        return _update(correlations, signal, 0, scan, chosen, real(0), scratch)
    lead = _update(scratch, _ESTIMATE, first, scan, chosen, slope, scratch) // lanes * lanes
    best, best_start = _exact_peak(correlations, signal, scan, chosen, lead), lead
    for tile in range(correlations.shape[1] // (4 * lanes)):
        if at(scratch, _PEAKS, tile) + offset < best:
            continue
        for start in range(4 * lanes * tile, 4 * lanes * (tile + 1), lanes):
            estimates, reach = load(scratch, _ESTIMATE, start), load(scratch, _REACH, start)
            bounds = magnitudes(estimates) + slope * reach
            if start != lead and largest(bounds) + offset >= best:
                peak = _exact_peak(correlations, signal, scan, chosen, start)
                if peak > best or (peak == best and start < best_start):
                    best, best_start = peak, start
    return best_start + position_of(best, lanes - 1)
