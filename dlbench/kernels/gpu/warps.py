"""What the GPU kernels share: a thread's place, reductions, and the limits on memory."""

from __future__ import annotations

from typing import Any

import cupy as cp
import numpy as np
from cupyx import jit

from .dialect import warp_max

WARP = 32
ALL_LANES = 0xFFFFFFFF
THREADS = 256
"""The threads of a block, where nothing speaks for another number."""
MAX_WARPS = THREADS // WARP
ARGMAX_ITEMS = 2 * MAX_WARPS
SHARED_BYTES = 48 << 10
"""The shared memory that every CUDA device gives a block."""
_NOWHERE = (1 << 31) - 1


def fits_shared(items: int, real: Any) -> bool:
    """Whether a block's scratch fits in shared memory. If not, it spills to global memory."""
    return items * np.dtype(real).itemsize <= SHARED_BYTES


def spill(units: int, items: int, real: Any) -> Any:
    """Global scratch memory: `items` numbers for each unit of work. Either may be zero."""
    return cp.empty((units, items), real)


def blocks_for(count: int, per_block: int) -> int:
    return -(-count // per_block)


@jit.rawkernel(device=True)
def lane_index() -> Any:
    return np.int32(jit.threadIdx.x) & (WARP - 1)


@jit.rawkernel(device=True)
def warp_in_block() -> Any:
    return np.int32(jit.threadIdx.x) >> 5


@jit.rawkernel(device=True)
def warp_in_grid() -> Any:
    return np.int32(jit.blockIdx.x) * (np.int32(jit.blockDim.x) >> 5) + warp_in_block()


@jit.rawkernel(device=True)
def warp_sum(value: Any) -> Any:
    for bit in jit.range(5, unroll=True):
        value += jit.shfl_xor_sync(ALL_LANES, value, 1 << bit)
    return value


@jit.rawkernel(device=True)
def warp_energy(row: Any, zero: Any) -> Any:
    """The squared norm of a row, which the warp reads together, in the precision of `zero`."""
    energy = zero
    for f in range(lane_index(), np.int32(len(row)), WARP):
        x = zero + row[f]
        energy += x * x
    return warp_sum(energy)


@jit.rawkernel(device=True)
def warp_argmax(value: Any, position: Any) -> Any:
    """The position that goes with the largest magnitude in the warp. Ties go to the lowest."""
    if cp.abs(value) < warp_max(cp.abs(value)):
        position = np.int32(_NOWHERE)
    return -warp_max(-position)


@jit.rawkernel(device=True)
def block_argmax(value: Any, position: Any, scratch: Any) -> Any:
    """The value of the largest magnitude in the block, and its position. Ties go to the lowest.

    `scratch` has room for ARGMAX_ITEMS floats, which must be able to hold the positions exactly.
    """
    jit.syncthreads()
    top = warp_max(cp.abs(value))
    if warp_argmax(value, position) == position and cp.abs(value) == top:
        scratch[warp_in_block()] = value
        scratch[MAX_WARPS + warp_in_block()] = position
    jit.syncthreads()
    for warp in range(np.int32(jit.blockDim.x) >> 5):
        other = scratch[warp]
        place = np.int32(scratch[MAX_WARPS + warp])
        if cp.abs(other) > cp.abs(value) or (cp.abs(other) == cp.abs(value) and place < position):
            value = other
            position = place
    return value, position
