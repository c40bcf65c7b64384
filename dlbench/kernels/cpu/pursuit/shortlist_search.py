"""A pursuit close to OMP that looks at all the atoms only a few times, and needs no Gram matrix.

In each round, the 8-bit screen draws up a shortlist for a signal's residual, and several atoms are
then taken from that list. Its scores go stale as atoms are taken, so the highest is computed afresh
until a fresh one is still the highest. The coefficients are always those of least squares.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from dlbench.kernels.arrays import Array, like
from dlbench.kernels.codes import Codes
from dlbench.kernels.rounding import RESOLUTION
from dlbench.kernels.simd.access import at, load_first, load_tile, store
from dlbench.kernels.simd.allocation import empty, zeros
from dlbench.kernels.simd.blocks import add_scaled, dot, readable
from dlbench.kernels.simd.compiler import kernel, routine
from dlbench.kernels.simd.tags import position_of, tag_lanes
from dlbench.kernels.simd.vectors import lanes_of, largest, rolled
from dlbench.kernels.threads import map_batches

from .cholesky_step import (
    COEFFICIENTS,
    INNER,
    advance,
    is_rounding,
    remove,
    workspaces,
)
from .dense_omp import check_atoms
from .int8_screen import (
    BUCKETS,
    CHUNK,
    LANES,
    NOISE,
    Screen,
    find_winners,
    rough_score,
    round_to_bytes,
    screen_of,
    winner_atom,
    winner_score,
)

BLOCK, BLOCK_ITEMS = 96, 1 << 20
"""The most signals that share a pass over the atoms, and the most items in their factors."""
FIRST_SHARE, MOST_TAKEN = 0.3, 16
"""The share of a code that the first list gives, and the most atoms that any list gives."""
MOST_TRIED, LEAST_LEFT = 300, 0.2
"""A list is given up after this many fresh scores, or when this share of its residual is left."""
LEAST_PART = 0.2
"""It is also given up after an atom so near the others that its correlation is under this share of
its coefficient, since the refit has then changed the residual far more than the list knows."""
FAINT = 6 * NOISE
"""If no atom scores higher, the screen cannot tell the atoms apart."""

GOING, DONE, UNSURE = range(3)


class _Block(NamedTuple):
    """Some signals, with their codes so far and a thread's scratch memory."""

    signals: Array
    atoms: Array
    screen: Screen
    positive: bool
    indices: Array
    values: Array
    residuals: Array  # padded to whole vectors
    pairs: Array  # the rounded residuals of the signals that are not done
    rounded: Array  # the same memory, as bytes
    winners: Array  # their shortlists
    scores: Array  # one row: the last known score of each atom on a shortlist
    stamps: Array  # how many atoms had been taken from the list when each score was computed


def shortlist_omp(
    signals: Array, atoms: Array, sparsity: int, positive: bool
) -> tuple[Codes, Array]:
    """The codes, and the rows of the signals that the screen or their precision could not serve."""
    atoms = readable(like(atoms, signals))
    screen = screen_of(atoms)
    check_atoms(atoms, screen.factors)
    codes, statuses = Codes.empty(signals, sparsity, len(atoms)), np.empty(len(signals), np.uint8)

    def code(rows: slice) -> None:
        outputs = codes.indices[rows], codes.values[rows], statuses[rows]
        _code(readable(signals[rows]), atoms, screen, positive, *outputs)

    most = max(min(BLOCK, BLOCK_ITEMS // sparsity**2), 1)
    blocks = 2 * (len(signals) // (2 * most) + 1)
    map_batches(code, len(signals), len(signals) // blocks + 1)
    return codes, np.flatnonzero(statuses == UNSURE)


@kernel
def _code(
    signals: Array,
    atoms: Array,
    screen: Screen,
    positive: bool,
    indices: Array,
    values: Array,
    statuses: Array,
) -> None:
    size, lanes, real = len(signals), lanes_of(signals), signals.dtype
    pairs, sums = (
        zeros((size, screen.rows.shape[1]), np.int16),
        empty((size, CHUNK + LANES), np.int16),
    )
    block = _Block(
        signals,
        atoms,
        screen,
        positive,
        indices,
        values,
        empty((size, (signals.shape[1] + lanes - 1) // lanes * lanes), real),
        pairs,
        pairs.view(np.uint8),
        empty((size, BUCKETS), np.int32),
        empty((1, BUCKETS), np.float32),
        empty(BUCKETS, np.intp),
    )
    works, counts, going = workspaces(size, values), zeros(size, np.intp), np.arange(size)
    statuses[:], count = GOING, size
    for _ in range(2 * values.shape[1]):  # positive codes could go on exchanging atoms
        waiting, count = count, 0
        for signal in going[:waiting]:
            if statuses[signal] == GOING:
                statuses[signal] = _start_round(block, works[signal], signal, counts[signal], count)
                going[count], count = signal, count + (statuses[signal] == GOING)
        if not count:
            return
        find_winners(pairs[:count], screen, positive, sums, block.winners)
        for row, signal in enumerate(going[:count]):
            counts[signal], statuses[signal] = _take_round(
                block, works[signal], signal, counts[signal], row
            )


@routine
def _start_round(block: _Block, work: Array, signal: int, chosen: int, row: int) -> int:
    """Find a signal's residual, round it into `block.pairs[row]`, and return the status."""
    signals, length = block.signals, block.signals.shape[1]
    for column in range(0, length, lanes_of(signals)):
        rolled()
        store(block.residuals, signal, column, load_first(signals, signal, column, length - column))
    for k in range(chosen):
        weight, atom = -at(block.values, signal, k), at(block.indices, signal, k)
        add_scaled(block.residuals, signal, weight, block.atoms, atom, length)
    energy, left = _energy(signals, signal), _energy(block.residuals, signal)
    if left < np.finfo(work.dtype).tiny or is_rounding(work, np.sqrt(left), energy):
        return DONE
    if work.itemsize == 4 and left < RESOLUTION * np.finfo(work.dtype).eps * energy:
        return UNSURE
    round_to_bytes(block.residuals, signal, np.sqrt(left), block.rounded[row])
    return GOING


@routine
def _energy(rows: Array, row: int) -> Any:
    return dot(rows, row, rows, row, rows.shape[1])


@routine
def _take_round(block: _Block, work: Array, signal: int, chosen: int, row: int) -> tuple[int, int]:
    """Take atoms from the shortlist in `row`. Returns the support's new length, and the status."""
    scores, winners, length = block.scores[0], block.winners[row], block.signals.shape[1]
    for bucket in range(BUCKETS):
        scores[bucket], block.stamps[bucket] = winner_score(winners[bucket]), 0
    energy, norm = _energy(block.signals, signal), np.sqrt(_energy(block.residuals, signal))
    first = min(np.ceil(FIRST_SHARE * block.values.shape[1]), MOST_TAKEN)
    quota, taken, tried, left = first if chosen < first else MOST_TAKEN, 0, 0, 1.0
    while taken < quota and tried < MOST_TRIED and left > LEAST_LEFT:
        bucket = _highest(block.scores)
        atom = winner_atom(winners[bucket], bucket)
        if scores[bucket] < FAINT:
            return chosen, GOING if taken else UNSURE
        if block.stamps[bucket] != taken:
            score = rough_score(block.pairs, row, block.screen, atom)
            scores[bucket] = max(score, 0) if block.positive else abs(score)
            block.stamps[bucket], tried = taken, tried + 1
            continue
        scores[bucket], taken = 0, taken + 1
        chosen, helps = _add(block, work, signal, chosen, atom, energy)
        if not helps:
            return chosen, GOING if taken > 1 else UNSURE
        if chosen == block.values.shape[1]:
            return chosen, DONE
        # Until the next round, the residual only loses its part along each new atom.
        part = dot(block.residuals, signal, block.atoms, atom, length) * block.screen.factors[atom]
        add_scaled(
            block.residuals, signal, -part * block.screen.factors[atom], block.atoms, atom, length
        )
        round_to_bytes(block.residuals, signal, norm, block.rounded[row])
        left -= (part / norm) ** 2
        if abs(part) < LEAST_PART * abs(at(work, COEFFICIENTS, chosen - 1)):
            break
    return chosen, GOING


@routine
def _highest(scores: Array) -> int:
    tile, best, place = 4 * lanes_of(scores), scores.dtype.type(-1), 0
    for start in range(0, BUCKETS, tile):
        peak = largest(tag_lanes(load_tile(scores, 0, start)))
        best, place = max(best, peak), start if peak > best else place
    return place + position_of(best, tile - 1)


@routine
def _add(
    block: _Block, work: Array, signal: int, chosen: int, atom: int, energy: Any
) -> tuple[int, bool]:
    """Add an atom if it helps, and refit. Returns the support's new length, and whether it did."""
    support, values, atoms = block.indices[signal], block.values[signal], block.atoms
    factors, length = block.screen.factors, atoms.shape[1]
    correlation = dot(block.signals, signal, atoms, atom, length) * factors[atom]
    for k in range(chosen):
        inner = dot(atoms, support[k], atoms, atom, length) * factors[support[k]] * factors[atom]
        work[INNER, k] = inner
        correlation -= inner * at(work, COEFFICIENTS, k)
    if (block.positive and correlation < 0) or not advance(work, chosen, correlation, energy):
        return chosen, False
    support[chosen], chosen = atom, chosen + 1
    while block.positive and chosen > 1:  # atoms leave until no coefficient is negative
        place = 0
        for k in range(chosen):
            rolled()
            place = k if at(work, COEFFICIENTS, k) < at(work, COEFFICIENTS, place) else place
        if at(work, COEFFICIENTS, place) > 0:
            break
        remove(work, chosen, place)
        chosen -= 1
        for k in range(place, chosen):
            rolled()
            support[k] = support[k + 1]
        values[chosen] = 0
    for k in range(chosen):
        rolled()
        values[k] = at(work, COEFFICIENTS, k) * factors[support[k]]
    return chosen, True
