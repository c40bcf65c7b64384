"""One step along the lasso's path, from a large penalty down to the one that is asked for.

At the penalty t, an atom of the support has the correlation t w s with the residual, where s is its
coefficient's sign and w its weight: the inverse of the norm that it was given with. Any other
atom's is within t w. As t falls, the coefficients move along the direction d that solves G d = w s,
and the correlations c along the slopes a = G d. A step goes to the next event: an atom's
correlation reaches its bound, and it joins; or a coefficient reaches zero, and its atom leaves.

With e = c - t a, which is where a correlation is heading, an atom joins at t = |e| / (w - a sign
e).
"""

from __future__ import annotations

from typing import Any

import numpy as np

from dlbench.kernels.arrays import Array
from dlbench.kernels.rounding import PATH_DIGITS, PATH_NOISE, PATH_PIVOT
from dlbench.kernels.simd.access import at, load, load_tile, store, zero_tile
from dlbench.kernels.simd.compiler import routine
from dlbench.kernels.simd.tags import position_of, tag_lanes
from dlbench.kernels.simd.vectors import (
    divide,
    lanes_of,
    largest,
    magnitudes,
    maximum,
    rolled,
    times_sign,
    total,
    zero,
)

from .active_set import (
    DONE,
    DOUBTFUL,
    FULL,
    GOING,
    LASSO,
    SIGNS,
    VALUES,
    Atoms,
    Block,
    Product,
    Request,
    meet_support,
    move_to_end,
    tile_of,
)
from .cholesky_step import COEFFICIENTS, INNER, accept, orthogonalise, remove, solve

SWAP = 1e-3
"""An atom in the support's span may replace another only if its slope is this near its bound's."""


@routine
def start_path(atoms: Atoms, request: Request, block: Block, slot: int, norm: float) -> None:
    """Start the path of a signal that had this `norm`, with no atom and no slopes."""
    state, vectors = block.states[slot], block.vectors[slot]
    state.level, state.floor = 0, max(request.penalty / norm, request.rounding)
    state.source, state.steps = COEFFICIENTS, 100 * min(atoms.given.shape) + 100
    state.noise = PATH_NOISE * np.finfo(vectors.dtype).eps
    for start in range(0, vectors.shape[1], lanes_of(vectors)):
        rolled()
        store(vectors, SIGNS, start, zero(vectors))
    for start in range(0, block.others.shape[1], 4 * lanes_of(vectors)):
        rolled()
        store(block.others, slot, start, zero_tile(vectors))


@routine
def path_step(
    atoms: Atoms, weights: Array, request: Request, block: Block, slot: int, product: Product
) -> int:
    """Take in the slopes of the present direction, go to the next event, and return the status."""
    state, work, vectors = block.states[slot], block.works[slot], block.vectors[slot]
    place, to_leaving, size = _first_to_leave(work, vectors, state.chosen)
    atom, score = _scan(
        weights, request, block, slot, product, state.noise * (1 + state.level * size)
    )
    correlation, slope = at(block.correlations, slot, atom), at(block.others, slot, atom)
    weight, sign = at(weights, 0, atom), 1 if correlation > state.level * slope else -1
    if score < np.finfo(work.dtype).tiny:
        to_joining = np.inf
    elif state.chosen == 0:
        state.level, to_joining = abs(correlation) / weight, 0.0
    else:
        closing = max(weight - sign * slope, np.finfo(work.dtype).eps)
        to_joining = max(state.level * weight - sign * correlation, 0) / closing
    if request.rule != LASSO:  # in least angle regression, no atom leaves
        to_leaving = np.inf
    move, ends = _advance(weights, block, slot, min(to_joining, to_leaving))
    if (
        work.itemsize == 4
        and state.chosen > 0
        and state.level < PATH_DIGITS * np.finfo(work.dtype).eps
    ):
        return DOUBTFUL
    if ends:
        return DONE
    if move == to_leaving:
        remove(work, state.chosen, place)
        move_to_end(block, slot, place)
        # Nearly parallel atoms make the direction huge. Solving anew forgets their rounding.
        for k in range(state.chosen):
            rolled()
            work[INNER, k] = at(vectors, SIGNS, k) * at(weights, 0, block.supports[slot, k])
        solve(work, state.chosen)
        status = GOING
    else:
        status = _join(atoms, request, block, slot, atom, work.dtype.type(sign * weight))
    state.count = state.chosen
    return status


@routine
def _first_to_leave(work: Array, vectors: Array, chosen: int) -> tuple[int, float, float]:
    """The place whose coefficient reaches zero first, and the fall in penalty until it does.

    The third result is the direction's l1 norm, on which the rounding of the slopes depends.
    """
    real, lanes = work.dtype.type, lanes_of(work)
    best, best_start, sizes = real(-1), 0, zero(work)
    for start in range(0, chosen, lanes):
        rolled()
        signs = load(vectors, SIGNS, start)
        outward = signs * load(work, COEFFICIENTS, start)
        room = maximum(signs * load(vectors, VALUES, start), real(1e-20))
        peak = largest(tag_lanes(divide(maximum(zero(work) - outward, real(0)), room)))
        best_start = start if peak > best else best_start
        best, sizes = max(best, peak), sizes + magnitudes(outward)
    if best < np.finfo(real).tiny:
        return 0, np.inf, total(sizes)
    place = best_start + position_of(best, lanes - 1)
    return place, max(-at(vectors, VALUES, place) / at(work, COEFFICIENTS, place), 0), total(sizes)


@routine
def _scan(
    weights: Array, request: Request, block: Block, slot: int, product: Product, noise: float
) -> tuple[int, Any]:
    """Update the correlations and slopes, and return the next atom to join, with its penalty.

    An atom that is heading for less than `noise` never joins. The support's own atoms are heading
    for zero, and so are their copies.
    """
    correlations, slopes, state = block.correlations, block.others, block.states[slot]
    real, tile = correlations.dtype.type, 4 * lanes_of(correlations)
    shift, level, slack = real(state.shift), real(state.level), real(noise)
    lowest = real(0 if request.positive else -np.inf)
    best, best_start = real(-1), 0
    for start in range(0, correlations.shape[1], tile):
        rolled()
        live = load_tile(correlations, slot, start) - shift * load_tile(slopes, slot, start)
        store(correlations, slot, start, live)
        slope = tile_of(product, start, zero_tile(correlations))
        store(slopes, slot, start, slope)
        heading = maximum(live - level * slope, lowest)
        closing = load_tile(weights, 0, start) - times_sign(slope, heading)
        clear = maximum(magnitudes(heading) - slack, real(0))
        peak = largest(tag_lanes(divide(clear, maximum(closing, np.finfo(real).eps))))
        best_start = start if peak > best else best_start
        best = max(best, peak)
    return best_start + position_of(best, tile - 1), best


@routine
def _advance(weights: Array, block: Block, slot: int, to_event: float) -> tuple[float, bool]:
    """Lower the penalty by `to_event`, or until the path ends. Returns by how much, and which."""
    state, work, vectors = block.states[slot], block.works[slot], block.vectors[slot]
    floor, curvature = state.floor, 0.0
    if state.target > 0 and state.chosen:
        # The residual's energy is a constant plus t^2 d.(w s).
        for k in range(state.chosen):
            pull = at(vectors, SIGNS, k) * at(weights, 0, block.supports[slot, k])
            curvature += pull * at(work, COEFFICIENTS, k)
        floor = max(
            floor, np.sqrt(max(state.level**2 - (state.left - state.target) / curvature, 0))
        )
    to_end = max(state.level - floor, 0)
    state.shift = move = min(to_event, to_end)
    state.left -= move * (2 * state.level - move) * curvature
    state.level -= move
    for start in range(0, state.chosen, lanes_of(work)):
        rolled()
        change = work.dtype.type(move) * load(work, COEFFICIENTS, start)
        store(vectors, VALUES, start, load(vectors, VALUES, start) + change)
    return move, move == to_end


@routine
def _join(atoms: Atoms, request: Request, block: Block, slot: int, atom: int, pull: Any) -> int:
    """Add an atom whose correlation has reached the penalty times `pull`, and return the status."""
    state, work, support = block.states[slot], block.works[slot], block.supports[slot]
    chosen = state.chosen
    copies = 0
    for k in range(chosen):
        copies += support[k] == np.uintp(atom)
    if copies:
        return _doubt_more(state)
    if chosen == len(support):
        return DONE if chosen == request.sparsity else FULL
    closing, square = meet_support(atoms, block, slot, atom, pull)
    pivot, doubt = orthogonalise(work, chosen, square)
    if work.itemsize == 4 and pivot <= PATH_PIVOT * doubt:
        return DOUBTFUL
    if pivot <= doubt and abs(closing) > abs(pull):
        return DONE  # the penalty is so small that only rounding would keep the coefficients finite
    if closing * pull <= 0 or (pivot <= doubt and abs(closing) > SWAP * abs(pull)):
        return _doubt_more(state)
    # An atom in the support's span gives a huge direction, along which it soon replaces another.
    accept(work, chosen, closing, max(pivot, work.dtype.type(doubt)))
    support[chosen], state.chosen = atom, chosen + 1
    block.vectors[slot, VALUES, chosen], block.vectors[slot, SIGNS, chosen] = 0, np.sign(pull)
    return GOING


@routine
def _doubt_more(state: Any) -> int:
    """Go on with a wider margin for rounding, since only rounding led to the last event."""
    state.noise *= 4
    return GOING
