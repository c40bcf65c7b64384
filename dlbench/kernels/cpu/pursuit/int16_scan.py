"""A search for the best atom that reads a 16-bit copy of the Gram matrix.

With many atoms and long codes, the full scan waits for the cache. These rows are a half or a
quarter of the size. They give each correlation to within a known error, so only the few atoms that
come that close to the best are computed exactly. The choice is that of the full scan, but for ties.

Correlations are counted in a `unit` that suits the signal, and inner products in units of 1 / ONE.
Each term of a correlation is then off by at most one unit: a half from rounding the product, and a
quarter from each factor. Sums may wrap around on the way, since every final one is in range.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from dlbench.kernels.arrays import Array
from dlbench.kernels.cpu.batches import batch_size
from dlbench.kernels.simd.access import at, load, load_tile, prefetch, store, zero_tile
from dlbench.kernels.simd.allocation import zeros
from dlbench.kernels.simd.blocks import aligned, round_up
from dlbench.kernels.simd.compiler import allocator, kernel, routine
from dlbench.kernels.simd.vectors import (
    high_product,
    lanes_of,
    largest,
    magnitudes,
    maximum,
    rolled,
    rounded,
)
from dlbench.kernels.threads import map_batches

from .cholesky_step import COEFFICIENTS, look_up
from .full_scan import Scan, best_atom
from .int16_screen import ONE, shortlist

LARGEST_WEIGHT = 16000
"""A coefficient may be this many units. It is stored doubled, since a product keeps half of it."""
CLEAR = 12
"""Once the best correlation is below this many errors, too many atoms come close to it."""
TILE = 128
PREFETCHED = 1024
"""So many items of the new row are fetched while the coefficients are refitted."""

_FIRST, _LIVE, _WEIGHTS = range(3)


class RoughScan(NamedTuple):
    """A `Scan`, with the rounded Gram matrix and more scratch memory."""

    exact: Scan
    work: Array
    gram: Array
    rows: Array  # of int16, and named above
    listed: Array  # the atoms that may be the best
    unit: Array  # one number, which is zero once 16 bits can no longer tell the atoms apart


def rounded_gram(gram: Array) -> Array:
    """A copy of `gram_matrix`'s result in int16, with rows padded to whole tiles."""
    # The spare vector keeps rows from lying a power of two apart, where they share cache sets.
    copy = aligned((len(gram), round_up(len(gram), TILE) + TILE // 4), np.dtype(np.int16))
    step = batch_size(len(gram), 16 * len(gram))
    map_batches(lambda rows: _round_rows(gram[rows], len(gram), copy[rows]), len(gram), step)
    return copy


@kernel
def _round_rows(band: Array, width: int, out: Array) -> None:
    for row in range(len(band)):
        _round(band, row, ONE, width, out, row)


@allocator
def new_rough_scan(exact: Scan, gram: Array) -> RoughScan:
    rows, listed = zeros((3, gram.shape[1]), np.int16), zeros(gram.shape[1], np.intp)
    return RoughScan(exact, exact.work, gram, rows, listed, zeros(1, np.float64))


@routine
def _round(source: Array, row: int, scale: float, width: int, out: Array, to_row: int) -> None:
    for start in range(0, width, lanes_of(source)):
        rolled()
        store(out, to_row, start, rounded(scale * load(source, row, start)))


@routine
def _estimate(gram: Array, support: Array, chosen: int, rows: Array) -> int:
    """Write every atom's rough correlation with the residual to row _LIVE; return the largest."""
    peaks, count = zero_tile(rows), rows.shape[1] // TILE
    for tile in range(count):
        rolled()
        # Every other step runs backward, so that it starts on what is still in the cache.
        start = TILE * (count - 1 - tile if chosen % 2 else tile)
        live = load_tile(rows, _FIRST, start) - chosen // 2  # each product is rounded down
        for k in range(chosen):
            rolled()
            live -= high_product(at(rows, _WEIGHTS, k), load_tile(gram, support[k], start))
        store(rows, _LIVE, start, live)
        peaks = maximum(peaks, magnitudes(live))
    return largest(peaks)


@routine
def _candidates(correlations: Array, signal: int, scan: RoughScan, chosen: int) -> int:
    """List the atoms that may be the best, and return their number; or zero if all may be."""
    rows, width, heaviest = scan.rows, correlations.shape[1], 0.0
    for k in range(chosen):
        rolled()
        weight = abs(at(scan.work, COEFFICIENTS, k))
        heaviest = weight if weight > heaviest else heaviest
    outgrown = heaviest > LARGEST_WEIGHT * scan.unit[0]
    if outgrown:
        scan.unit[0] = 1.5 * heaviest / LARGEST_WEIGHT
    if outgrown or chosen == 1:
        _round(correlations, signal, 1 / scan.unit[0], width, rows, _FIRST)
    _round(scan.work, COEFFICIENTS, 65536 / ONE / scan.unit[0], chosen, rows, _WEIGHTS)
    lead, error = _estimate(scan.gram, scan.exact.support, chosen, rows), chosen + 2
    if lead < CLEAR * error:
        scan.unit[0] = 0
        return 0
    return shortlist(rows, _LIVE, width, lead, error, scan.listed)


@routine
def search_int16_gram(
    correlations: Array, signal: int, scan: RoughScan, chosen: int, energy: float
) -> tuple[int, Any]:
    """The search of `greedy_loop.pursue` by the rounded Gram matrix."""
    exact, found = scan.exact, 0
    if not chosen:  # no correlation with a residual exceeds the signal's norm
        scan.unit[0] = np.sqrt(energy) / (2 * LARGEST_WEIGHT)
    elif scan.unit[0]:
        found = _candidates(correlations, signal, scan, chosen)
    best = scan.listed[0] if found else best_atom(correlations, signal, exact, chosen)
    peak = 0.0
    for k in range(found if found > 1 else 0):
        atom = scan.listed[k]
        first = at(correlations, signal, atom)
        size = abs(look_up(scan.work, chosen, exact.gram, exact.support, atom, first))
        if size > peak:
            best, peak = atom, size
    width = correlations.shape[1]
    for start in range(0, min(width, PREFETCHED), lanes_of(scan.rows)):
        prefetch(scan.gram, best, start if chosen % 2 else width - 1 - start)
    exact.support[chosen], first = best, at(correlations, signal, best)
    return best, look_up(scan.work, chosen, exact.gram, exact.support, best, first)
