"""One step of thresholding, OMP or orthogonal least squares, with any sign and any mask.

Let c be an atom's correlation with the residual, and d its squared distance from the support's
span. Least squares takes the atom with the largest c^2 / d, which is the energy that it would
remove. OMP takes the largest c^2, and thresholding never updates c. With u the inner products of
the newly orthogonalised atom with all atoms, both c and d change by multiples of u and u^2.

Positive codes follow Lawson and Hanson. Where the refit turns a coefficient negative, the codes
move towards the refit only until one reaches zero, and that atom leaves the support.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from dlbench.kernels.rounding import DEPENDENT, ROUNDED_APART
from dlbench.kernels.simd.access import at, load, load_tile, store, zero_tile
from dlbench.kernels.simd.compiler import routine
from dlbench.kernels.simd.tags import position_of, tag_lanes
from dlbench.kernels.simd.vectors import divide, lanes_of, largest, maximum, rolled

from .active_set import (
    DONE,
    DOUBTFUL,
    FULL,
    GOING,
    OLS,
    THRESHOLD,
    VALUES,
    Atoms,
    Block,
    Product,
    Request,
    meet_support,
    move_to_end,
    tile_of,
)
from .cholesky_step import (
    COEFFICIENTS,
    MIX,
    accept,
    is_rounding,
    orthogonalise,
    out_of_digits,
    remove,
)


@routine
def start_greedily(atoms: Atoms, request: Request, block: Block, slot: int) -> None:
    """Give every atom its first distance. With masks, `block.others` has its known energy."""
    state, real = block.states[slot], block.others.dtype.type
    state.blocked, state.spread, state.steps = False, 0, 8 * request.sparsity + 32
    for start in range(0, block.others.shape[1], 4 * lanes_of(block.others)):
        rolled()
        if len(atoms.squares) and request.rule == OLS:
            energies = load_tile(block.others, slot, start)
        else:
            energies = zero_tile(block.others) + real(1)
        store(block.others, slot, start, energies + real(request.ridge))


@routine
def greedy_step(
    atoms: Atoms, request: Request, block: Block, slot: int, signal: int, product: Product
) -> int:
    """Take in the last step's product, and then add or remove one atom. Returns the status."""
    state, work = block.states[slot], block.works[slot]
    atom, score = _scan(request, block, slot, product)
    if state.count > state.chosen and request.rule != THRESHOLD:
        _readmit(request, block, slot)
    if state.blocked:
        _retreat(request, block, slot)
    elif score < np.finfo(work.dtype).tiny:
        return DONE
    elif state.chosen == block.supports.shape[1]:
        return FULL
    else:
        status = _add(atoms, request, block, slot, signal, atom)
        if state.count == 0:  # it was refused
            return status
    if request.rule == THRESHOLD:
        state.count = 0
    state.blocked = False
    for k in range(state.chosen if request.positive else 0):
        rolled()
        state.blocked |= at(work, COEFFICIENTS, k) <= 0
    if state.blocked:
        return GOING
    for start in range(0, state.chosen, lanes_of(work)):
        rolled()
        store(block.vectors[slot], VALUES, start, load(work, COEFFICIENTS, start))
    done = state.chosen == request.sparsity or state.left <= state.target
    if out_of_digits(work, state.chosen, state.left, 1.0, done):
        return DOUBTFUL
    return DONE if done else GOING


@routine
def _scan(request: Request, block: Block, slot: int, product: Product) -> tuple[int, Any]:
    """Update the correlations and distances, and return the best atom with its score."""
    correlations, distances, state = block.correlations, block.others, block.states[slot]
    real, tile = correlations.dtype.type, 4 * lanes_of(correlations)
    shift, spread = real(state.shift), real(state.spread)
    lowest, nearest = real(0 if request.positive else -2), real(DEPENDENT * np.finfo(real).eps)
    best, best_start = real(-1), 0
    for start in range(0, correlations.shape[1], tile):
        rolled()
        inner = tile_of(product, start, zero_tile(correlations))
        live = load_tile(correlations, slot, start) - shift * inner
        store(correlations, slot, start, live)
        away = load_tile(distances, slot, start) - spread * inner * inner
        store(distances, slot, start, away)
        live = maximum(live, lowest)
        peak = largest(tag_lanes(divide(live * live, maximum(away, nearest))))
        best_start = start if peak > best else best_start
        best = max(best, peak)
    return best_start + position_of(best, tile - 1), best


@routine
def _add(atoms: Atoms, request: Request, block: Block, slot: int, signal: int, atom: int) -> int:
    """Add the atom if it helps. If not, ask for no product, and return the signal's status."""
    state, work, chosen = block.states[slot], block.works[slot], block.states[slot].chosen
    first = work.dtype.type(at(block.first, signal, atom) / block.norms[signal])
    correlation, square = meet_support(atoms, block, slot, atom, first)
    pivot, doubt = orthogonalise(work, chosen, square + work.dtype.type(request.ridge))
    block.others[slot, atom], state.count = np.inf, 0  # at that distance, its score is zero
    is_dependent = pivot <= max(doubt, (ROUNDED_APART * request.rounding) ** 2)
    is_useless = is_rounding(work, correlation, 1.0) or (request.positive and correlation < 0)
    if is_useless and request.rule == THRESHOLD and not is_dependent:
        return GOING
    if is_dependent or is_useless:
        return DOUBTFUL if work.itemsize == 4 else GOING if is_dependent else DONE
    state.left -= accept(work, chosen, correlation, pivot)
    block.supports[slot, chosen], block.vectors[slot, VALUES, chosen] = atom, 0
    state.source, state.count, state.chosen = MIX + chosen, chosen + 1, chosen + 1
    state.shift = at(work, COEFFICIENTS, chosen)
    state.spread = 1 / pivot if request.rule == OLS else 0
    return GOING


@routine
def _retreat(request: Request, block: Block, slot: int) -> None:
    """Move the codes towards the refit until one is zero, and remove that one's atom."""
    state, work, values = block.states[slot], block.works[slot], block.vectors[slot, VALUES]
    share, place = 2.0, 0
    for k in range(state.chosen):
        refit = at(work, COEFFICIENTS, k)
        reach = values[k] / max(values[k] - refit, np.finfo(work.dtype).tiny)
        if refit <= 0 and reach < share:
            share, place = reach, k
    for k in range(state.chosen):
        rolled()
        values[k] = max(values[k] + share * (at(work, COEFFICIENTS, k) - values[k]), 0)
    coefficient, pivot = remove(work, state.chosen, place)
    move_to_end(block, slot, place)
    state.left += np.float64(coefficient) ** 2 * pivot
    state.source, state.count = MIX + state.chosen, state.chosen + 1
    state.shift, state.spread = -coefficient, -1 / pivot if request.rule == OLS else 0
    state.removed = coefficient * pivot


@routine
def _readmit(request: Request, block: Block, slot: int) -> None:
    """Let the atom that the last step removed be chosen again."""
    state = block.states[slot]
    atom = block.supports[slot, state.chosen]
    block.correlations[slot, atom] = state.removed
    block.others[slot, atom] = -1 / state.spread if request.rule == OLS else 1 + request.ridge
