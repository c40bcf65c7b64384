"""Kernels that take a matrix row by row: norms, and putting signals in the place of atoms."""

from __future__ import annotations

from typing import Any

import cupy as cp
import numpy as np
from cupyx import jit

from dlbench.kernels.arrays import Array, like, precision

from .dialect import rawkernel
from .warps import (
    ARGMAX_ITEMS,
    MAX_WARPS,
    THREADS,
    WARP,
    block_argmax,
    blocks_for,
    lane_index,
    warp_energy,
    warp_in_grid,
    warp_sum,
)

SUM_BLOCKS = 256
_LARGEST = np.finfo(np.float64).max


@rawkernel
def _normalise(rows: Any, least: Any, unit: Any, factors: Any) -> None:
    row = warp_in_grid()
    if row >= len(unit):
        return
    factor = np.float64(0)
    if row < len(rows):
        energy = warp_energy(rows[row], np.float64(0))
        if energy > least:
            factor = np.float64(1) / cp.sqrt(energy)
    for f in range(lane_index(), np.int32(unit.shape[1]), WARP):
        unit[row][f] = rows[row][f] * factor if factor > 0 else np.float64(0)
    if lane_index() == 0:
        factors[row] = factor


def normalised(
    rows: Array, count: int, least: float = 0.0, dtype: Any = None
) -> tuple[Array, Array]:
    """The rows at unit norm, padded with zeros to `count` rows, and their factors in float64.

    A row whose squared norm is at most `least` counts as zero, and so does its factor.
    """
    unit = cp.empty((count, rows.shape[1]), dtype or rows.dtype)
    factors = cp.empty(count, np.float64)
    _normalise(blocks_for(count, MAX_WARPS), THREADS, rows, np.float64(least), unit, factors)
    return unit, factors


@rawkernel
def _energies(rows: Any, zero: Any, out: Any) -> None:
    row = warp_in_grid()
    if row < len(rows):
        energy = warp_energy(rows[row], zero)
        if lane_index() == 0:
            out[row] = energy


def energies(rows: Array) -> Array:
    out, zero = cp.empty(len(rows), np.float64), precision(rows).type(0)
    _energies(blocks_for(len(rows), MAX_WARPS), THREADS, like(rows, rows), zero, out)
    return out


@rawkernel
def _partial_energies(flat: Any, zero: Any, out: Any) -> None:
    energy = zero
    first = np.int64(jit.blockIdx.x) * THREADS + np.int32(jit.threadIdx.x)
    for item in range(first, len(flat), np.int64(jit.gridDim.x) * THREADS):
        energy += flat[item] * flat[item]
    energy = warp_sum(energy)
    if lane_index() == 0:
        out[warp_in_grid()] = energy


def total_energies(*arrays: Array) -> Array:
    blocks = [min(blocks_for(array.size, 16 * THREADS), SUM_BLOCKS) for array in arrays]
    parts = cp.empty((len(arrays), max(blocks) * MAX_WARPS), np.float64)
    for i, array in enumerate(arrays):
        _partial_energies(blocks[i], THREADS, array.ravel("A"), array.dtype.type(0), parts[i])
    return np.array([x[: n * MAX_WARPS].sum() for x, n in zip(parts.get(), blocks, strict=True)])


@rawkernel
def _replace(atoms: Any, wasted: Any, signals: Any, errors: Any) -> None:
    """One block does it all, and looks at the errors only if an atom is wasted."""
    scratch = jit.shared_memory(np.float64, ARGMAX_ITEMS)
    ceiling = np.float64(_LARGEST)
    for atom in range(np.int32(len(atoms))):
        if wasted[atom]:
            worst = np.float64(0)
            row = np.int32(0)
            for other in range(np.int32(jit.threadIdx.x), np.int32(len(errors)), THREADS):
                if errors[other] > worst and errors[other] < ceiling:
                    worst = errors[other]
                    row = other
            ceiling, row = block_argmax(worst, row, scratch)
            if ceiling == 0:
                return
            norm = cp.sqrt(warp_energy(signals[row], np.float64(0)))
            for f in range(np.int32(jit.threadIdx.x), np.int32(atoms.shape[1]), THREADS):
                atoms[atom][f] = signals[row][f] / norm if norm > 0 else np.float64(0)


def replace_atoms(atoms: Array, wasted: Array, signals: Array, errors: Array) -> Array:
    atoms = atoms.copy()
    _replace(1, THREADS, atoms, wasted, like(signals, atoms), errors.astype(float, copy=False))
    return atoms
