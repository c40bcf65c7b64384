"""Rough correlations in 8-bit integers, which cost a quarter of what float32 does.

Atoms and residuals are scaled to norms whose product fits in 16 bits. So every inner product does,
by Cauchy-Schwarz, and sums may wrap around on the way. The atoms are dealt into buckets, and the
screen keeps only the best of each, which needs no sorting.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from dlbench.kernels.arrays import Array
from dlbench.kernels.cpu.batches import batch_size
from dlbench.kernels.simd.access import at
from dlbench.kernels.simd.blocks import aligned, dot, multiply, round_up
from dlbench.kernels.simd.compiler import kernel, routine
from dlbench.kernels.threads import map_batches

from .gram_matrix import unit_factor

LANES = 32
BUCKETS = 128
"""Atom j lies in bucket j % BUCKETS."""
CHUNK = 4 * BUCKETS
"""Atoms whose correlations are held at once."""
ATOM_NORM, RESIDUAL_NORM, SHIFT = 100, 127, 128
"""SHIFT makes a residual's bytes unsigned. With these norms, no pair of products overflows."""
NOISE = ((ATOM_NORM**2 + RESIDUAL_NORM**2) / 12) ** 0.5
"""The deviation that rounding gives to a score, for atoms of any length."""


class Screen(NamedTuple):
    """Unit atoms in 8 bits, padded with zeros to a multiple of BUCKETS."""

    strips: Array  # as `gram_matrix.panels`, with two features packed into each int16
    rows: Array  # the same with an atom in each row, padded to two whole vectors
    shifts: Array  # what SHIFT adds to each atom's correlations
    factors: Array  # what took each atom to unit norm


def screen_of(atoms: Array) -> Screen:
    count, short = round_up(len(atoms), BUCKETS), np.dtype(np.int16)
    strips = aligned((count // LANES, (atoms.shape[1] + 1) // 2, LANES), short)
    rows = aligned((count, round_up(strips.shape[1], 2 * LANES)), short)
    shifts, factors = np.zeros(count, short), np.empty(len(atoms), atoms.dtype)

    def fill(batch: slice) -> None:
        own = slice(batch.start * LANES, batch.stop * LANES)
        _fill(atoms[own], strips[batch], rows[own], shifts[own], factors[own])

    map_batches(fill, len(strips), batch_size(len(strips), 16 * LANES * atoms.shape[1]))
    return Screen(strips, rows, shifts, factors)


@kernel
def _fill(atoms: Array, strips: Array, rows: Array, shifts: Array, factors: Array) -> None:
    rounded = rows.view(np.int8)
    for atom in range(len(atoms)):
        factors[atom] = unit_factor(atoms, atom)
        scale, whole = atoms.dtype.type(ATOM_NORM * factors[atom]), np.int32(0)
        for column in range(atoms.shape[1]):
            item = np.int32(np.rint(scale * at(atoms, atom, column)))
            rounded[atom, column], whole = item, np.int32(whole + item)
        shifts[atom], strip, lane = SHIFT * whole, strips[atom // LANES], np.uintp(atom % LANES)
        for pair in range(len(strip)):
            strip[pair, lane] = at(rows, atom, pair)


@routine
def round_to_bytes(residuals: Array, row: int, norm: float, out: Array) -> None:
    """Scale `residuals[row]` from `norm` to RESIDUAL_NORM, and write it to the uint8 `out`."""
    scale = residuals.dtype.type(RESIDUAL_NORM / norm)
    for column in range(residuals.shape[1]):
        out[column] = np.int32(np.rint(scale * at(residuals, row, column))) + SHIFT


@routine
def find_winners(pairs: Array, screen: Screen, positive: bool, sums: Array, winners: Array) -> None:
    """For each rounded residual in `pairs`, write the best atom of each bucket to `winners`.

    `winner_score` and `winner_atom` read them. `sums` is scratch, with CHUNK columns.
    """
    for row in range(len(pairs)):
        winners[row] = 0
    for first in range(0, len(screen.shifts), CHUNK):
        length = min(CHUNK, len(screen.shifts) - first)
        for start in range(0, length, LANES):
            multiply(pairs, screen.strips[(first + start) // LANES], 0, sums, start)
        for row in range(len(pairs)):
            for start in range(0, length, BUCKETS):
                found, shifts = sums[row, start:], screen.shifts[first + start :]
                _compete(found, shifts, positive, (first + start) // BUCKETS, winners[row])


@routine
def _compete(sums: Array, shifts: Array, positive: bool, place: int, winners: Array) -> None:
    """A winner has its score in the high half and its place in the bucket in the low one."""
    for bucket in range(len(winners)):
        score = np.int16(sums[bucket] - shifts[bucket])
        size = score if positive else max(score, np.int16(-score))
        winners[bucket] = max(winners[bucket], np.int32(np.int32(size) << 16 | place))


@routine
def rough_score(pairs: Array, row: int, screen: Screen, atom: int) -> Any:
    """The correlation of one atom with one rounded residual."""
    return np.int16(dot(pairs, row, screen.rows, atom, pairs.shape[1]) - screen.shifts[atom])


@routine
def winner_score(winner: int) -> int:
    return winner >> 16


@routine
def winner_atom(winner: int, bucket: int) -> int:
    return (winner & 0xFFFF) * BUCKETS + bucket
