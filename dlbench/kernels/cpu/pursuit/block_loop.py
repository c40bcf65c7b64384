"""The loop that takes blocks of signals through the steps of a pursuit or of the lasso."""

from __future__ import annotations

from typing import Any

import numpy as np

from dlbench.kernels.arrays import Array
from dlbench.kernels.simd.access import at, load, load_first, load_tile, prefetch, store
from dlbench.kernels.simd.allocation import empty, zeros
from dlbench.kernels.simd.compiler import kernel, routine
from dlbench.kernels.simd.vectors import lanes_of, rolled, total, zero

from .active_set import (
    DONE,
    GOING,
    LASSO,
    SIGNS,
    STATE,
    STUCK,
    VALUES,
    Atoms,
    Block,
    Product,
    Request,
    combine,
)
from .cholesky_step import begin, target_for, workspaces
from .gram_matrix import multiply_panels
from .greedy_step import greedy_step, start_greedily
from .homotopy_step import path_step, start_path

BLOCK = 24
"""Signals that share a product with the atoms."""
BLOCK_ITEMS = 1 << 21
"""A block has fewer signals where one of its arrays would hold more numbers than this."""


@kernel
def code_blocks(
    signals: Array,
    mask: Array,
    atom_fields: tuple[Array, Array, Array, Array, Array],
    request_fields: tuple[int, int, float, float, bool, float, float],
    weights: Array | None,
    indices: Array,
    values: Array,
    statuses: Array,
) -> int:
    """Code a batch, and return the most atoms that any of its signals took.

    `mask` is empty if all is known. `weights` is None for a pursuit, so that only one of the two
    methods is compiled. The tuples hold `Atoms` and a `Request`, which would be slower to pass.
    """
    atoms, request = Atoms(*atom_fields), Request(*request_fields)
    real, lanes, width = signals.dtype, lanes_of(signals), atoms.factors.shape[1]
    size = max(min(len(signals), BLOCK, BLOCK_ITEMS // max(width, values.shape[1] ** 2)), 1)
    slots, length = 1 if len(atoms.gram) else size, (signals.shape[1] + lanes - 1) // lanes * lanes
    works = workspaces(slots, values)
    block = Block(
        zeros((size, length), real),
        zeros((size, length), real),
        empty(size, np.float64),
        zeros((size, width), real),
        zeros((slots, width), real),
        zeros((slots, width), real),
        zeros((slots, length), real),
        zeros((slots, width), real),
        works,
        empty((slots, values.shape[1]), np.uintp),
        zeros((slots, 2, works.shape[2]), real),
        zeros(slots, STATE),
        empty(slots, np.intp),
        np.arange(slots, dtype=np.uintp),
        np.ones((1, 1), real),
    )
    block.known[:, : signals.shape[1]] = 1
    return _code(signals, mask, atoms, request, weights, block, indices, values, statuses)


@routine
def _code(
    signals: Array,
    mask: Array,
    atoms: Atoms,
    request: Request,
    weights: Array | None,
    block: Block,
    indices: Array,
    values: Array,
    statuses: Array,
) -> int:
    widest, slots = 0, len(block.states)
    for top in range(0, len(signals), len(block.signals)):
        size = _load(signals[top:], mask[top:], atoms, block)
        for first in range(0, size, slots):
            going = 0
            for slot in range(min(slots, size - first)):
                statuses[top + first + slot] = DONE
                if _start(atoms, request, block, slot, first + slot):
                    if weights is None:
                        start_greedily(atoms, request, block, slot)
                    else:
                        start_path(atoms, request, block, slot, block.norms[first + slot])
                    block.going[going] = slot
                    going += 1
            while going:
                stepping, going = going, 0
                if not len(atoms.gram):
                    _multiply(atoms, block, stepping)
                for row in range(stepping):
                    slot = block.going[row]
                    state, product = block.states[slot], _product(atoms, block, slot, row)
                    if weights is None:
                        status = greedy_step(atoms, request, block, slot, first + slot, product)
                    else:
                        status = path_step(atoms, weights, request, block, slot, product)
                    state.steps -= 1
                    if status == GOING and state.steps > 0:
                        block.going[going] = slot
                        going += 1
                        continue
                    signal = top + first + slot
                    statuses[signal], widest = (
                        STUCK if status == GOING else status,
                        max(widest, state.chosen),
                    )
                    _write(
                        atoms,
                        request,
                        block,
                        slot,
                        block.norms[first + slot],
                        indices[signal],
                        values[signal],
                    )
    return widest


@routine
def _load(signals: Array, mask: Array, atoms: Atoms, block: Block) -> int:
    """Fill the block from the first signals, find their correlations, and return their number."""
    size, length, real = min(len(signals), len(block.signals)), signals.shape[1], signals.dtype.type
    for row in range(size):
        for column in range(length if len(mask) else 0):
            block.known[row, column] = at(mask, row, column)
        squares = zero(signals)
        for column in range(0, length, lanes_of(signals)):
            rolled()
            prefetch(signals, row + size, column)
            part = load_first(signals, row, column, length - column) * load(
                block.known, row, column
            )
            store(block.signals, row, column, part)
            squares += part * part
        energy = total(squares)
        block.norms[row] = np.sqrt(energy) if energy >= np.finfo(real).tiny else 0
    multiply_panels(block.signals[:size], atoms.strips, block.first)
    if len(atoms.squares):
        multiply_panels(block.known[:size], atoms.squares, block.others)
    return size


@routine
def _start(atoms: Atoms, request: Request, block: Block, slot: int, signal: int) -> bool:
    """Put a signal of the block into a slot. Returns whether it needs any atom."""
    state, norm = block.states[slot], block.norms[signal]
    if norm <= request.tolerance:
        return False
    begin(block.works[slot])
    state.chosen = state.count = state.shift = 0
    state.left, scale = 1, block.first.dtype.type(1 / norm)
    state.target = target_for(block.first, 1.0, max(request.tolerance / norm, request.rounding))
    for start in range(0, block.first.shape[1], 4 * lanes_of(block.first)):
        rolled()
        store(block.correlations, slot, start, scale * load_tile(block.first, signal, start))
    return True


@routine
def _multiply(atoms: Atoms, block: Block, going: int) -> None:
    """Multiply the atoms by the combinations that the first `going` slots ask for, if any do."""
    needed = False
    for row in range(going):
        needed |= block.states[block.going[row]].count > 0
        combine(atoms, block, block.going[row], row)
    if needed:
        multiply_panels(block.combinations[:going], atoms.strips, block.products)


@routine
def _product(atoms: Atoms, block: Block, slot: int, row: int) -> Product:
    state = block.states[slot]
    if len(atoms.gram):
        return Product(
            atoms.gram, block.supports[slot], block.works[slot], state.source, state.count
        )
    first: Any = np.intp(0)  # not a literal, so that both results have one type
    return Product(block.products, block.picks[row:], block.one, first, min(state.count, 1))


@routine
def _write(
    atoms: Atoms,
    request: Request,
    block: Block,
    slot: int,
    norm: float,
    indices: Array,
    values: Array,
) -> None:
    """Write a slot's codes, for the atoms as they were given and a signal of this `norm`."""
    vectors = block.vectors[slot]
    for k in range(block.states[slot].chosen):
        rolled()
        atom, value = block.supports[slot, k], at(vectors, VALUES, k)
        if (
            request.rule == LASSO and value * at(vectors, SIGNS, k) < 0
        ):  # rounding took it past zero
            value = 0
        indices[k], values[k] = atom, value * norm * at(atoms.factors, 0, atom)
