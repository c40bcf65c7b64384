"""Products of sparse codes with dense matrices. One warp handles one signal."""

from __future__ import annotations

from typing import Any

import cupy as cp
import numpy as np
from cupyx import jit

from dlbench.kernels.arrays import Array, like
from dlbench.kernels.codes import Codes

from .dialect import rawkernel
from .warps import MAX_WARPS, THREADS, WARP, blocks_for, lane_index, warp_in_grid


@rawkernel
def _add_atoms(start: Any, indices: Any, values: Any, atoms: Any, sign: Any, out: Any) -> None:
    row = warp_in_grid()
    if row < len(out):
        for f in range(lane_index(), np.int32(out.shape[1]), WARP):
            x = start[row][f]
            for k in range(np.int32(values.shape[1])):
                x += sign * values[row][k] * atoms[indices[row][k]][f]
            out[row][f] = x


def add_atoms(start: Array, codes: Codes, atoms: Array, sign: int, out: Array) -> Array:
    """Write `start + sign * codes @ atoms` to `out`, which may be `start`, and return it."""
    inputs = start, codes.indices, codes.values, like(atoms, out), out.dtype.type(sign)
    _add_atoms(blocks_for(len(out), MAX_WARPS), THREADS, *inputs, out)
    return out


def decode(codes: Codes, atoms: Array, minuend: Array | None) -> Array:
    shape, real = (len(codes), atoms.shape[1]), codes.values.dtype
    if minuend is None:
        out = cp.zeros(shape, real)
        return add_atoms(out, codes, atoms, 1, out)
    return add_atoms(like(minuend, codes.values), codes, atoms, -1, cp.empty(shape, real))


@rawkernel
def _add_signals(indices: Any, values: Any, signals: Any, sums: Any) -> None:
    row = warp_in_grid()
    if row < len(signals):
        for f in range(lane_index(), np.int32(signals.shape[1]), WARP):
            x = signals[row][f]
            for k in range(np.int32(values.shape[1])):
                if values[row][k] != 0:
                    jit.atomic_add(sums[indices[row][k]], f, values[row][k] * x)


def correlate(codes: Codes, signals: Array) -> Array:
    sums = cp.zeros((codes.n_atoms, signals.shape[1]), codes.values.dtype)
    inputs = codes.indices, codes.values, like(signals, sums)
    _add_signals(blocks_for(len(signals), MAX_WARPS), THREADS, *inputs, sums)
    return sums


@rawkernel
def _add_squares(indices: Any, values: Any, sums: Any) -> None:
    slot = np.int64(jit.blockIdx.x) * THREADS + np.int32(jit.threadIdx.x)
    if slot < len(values):
        x = np.float64(values[slot])
        if x != 0:
            jit.atomic_add(sums, indices[slot], x * x)


def usage(codes: Codes) -> Array:
    sums, slots = cp.zeros(codes.n_atoms, np.float64), codes.values.size
    _add_squares(
        blocks_for(slots, THREADS), THREADS, codes.indices.ravel(), codes.values.ravel(), sums
    )
    return sums
