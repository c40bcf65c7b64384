"""The polar factor, by Newton-Schulz steps. One block runs all the steps for one matrix."""

from __future__ import annotations

from functools import cache
from typing import Any

import cupy as cp
import numpy as np
from cupyx import jit

from dlbench.kernels.arrays import Array, like
from dlbench.kernels.rounding import ANCHOR, MAX_POLAR_STEPS, polar_scales

from .batches import real_of
from .dialect import Kernel, pointer, rawkernel, registers
from .rows import normalised
from .warps import THREADS, WARP, blocks_for, fits_shared, lane_index, spill, warp_sum

TILE = 4
"""A thread computes a square of this side in each product. Matrices are padded to whole tiles."""


@cache
def _kernel(size: int, real: Any, shared: bool) -> Kernel:
    """It takes matrices of unit norm. `factors` holds the anchors, and is overwritten."""
    tiles = blocks_for(size, TILE)
    pitch = tiles * TILE
    area, converged = pitch * pitch, np.sqrt(np.finfo(real).eps)
    anchor = ANCHOR[np.dtype(real).itemsize]

    @jit.rawkernel(device=True)
    def multiply(left: Any, down: Any, across: Any, right: Any, sums: Any) -> None:
        """One tile of a product. Item (i, k) of its left factor is left[i * down + k * across]."""
        for cell in jit.range(TILE * TILE, unroll=True):
            sums[cell] = real(0)
        for k in jit.range(pitch, unroll=2 * TILE):
            for i in jit.range(TILE, unroll=True):
                for j in jit.range(TILE, unroll=True):
                    sums[i * TILE + j] += left[i * down + k * across] * right[k * pitch + j]

    @rawkernel
    def newton_schulz(
        starts: Any, inverse_norms: Any, scales: Any, spilt: Any, factors: Any
    ) -> None:
        matrix = np.int32(jit.blockIdx.x)
        thread = np.int32(jit.threadIdx.x)
        threads = np.int32(jit.blockDim.x)
        if shared:  # noqa: SIM108
            gram = jit.shared_memory(real, 3 * area, 16)
        else:
            gram = pointer(spilt[matrix])
        if inverse_norms[matrix] == 0:
            return
        for cell in range(thread, area, threads):
            item = cell // pitch * size + cell % pitch
            gram[area + cell] = real(0)
            if cell // pitch < size and cell % pitch < size:
                gram[area + cell] = starts[matrix][item] + real(anchor) * factors[matrix][item]
        sums = registers(real, TILE * TILE)
        for step in range(MAX_POLAR_STEPS):
            current = gram + area * (1 + (step & 1))
            following = gram + area * (2 - (step & 1))
            jit.syncthreads()
            for tile in range(thread, tiles * tiles, threads):
                top = tile // tiles * TILE
                left = tile % tiles * TILE
                multiply(current + top, 1, pitch, current + left, sums)
                for i in jit.range(TILE, unroll=True):
                    for j in jit.range(TILE, unroll=True):
                        gram[(top + i) * pitch + left + j] = sums[i * TILE + j]
            jit.syncthreads()
            scale = real(1)
            deviation = real(1)
            if step < len(scales):
                scale = scales[step]
            else:
                deviation = real(0)
                for k in range(lane_index(), size, WARP):
                    deviation += cp.abs(real(1) - gram[k * pitch + k])
                deviation = warp_sum(deviation)
            for tile in range(thread, tiles * tiles, threads):
                top = tile // tiles * TILE
                left = tile % tiles * TILE
                multiply(current + top * pitch, pitch, 1, gram + left, sums)
                for i in jit.range(TILE, unroll=True):
                    for j in jit.range(TILE, unroll=True):
                        cell = (top + i) * pitch + left + j
                        cubic = real(0.5) * scale * scale * sums[i * TILE + j]
                        following[cell] = scale * (real(1.5) * current[cell] - cubic)
            if deviation < real(converged):
                jit.syncthreads()
                for item in range(thread, size * size, threads):
                    factors[matrix][item] = following[item // size * pitch + item % size]
                return

    return newton_schulz


@cache
def _scales(real: Any, device: int) -> Array:
    return cp.asarray(np.array(polar_scales(np.dtype(real).itemsize), real))


def polar(matrices: Array, anchors: Array) -> Array:
    matrices, (count, size, _) = like(matrices, matrices), matrices.shape
    real, tiles = real_of(matrices), blocks_for(size, TILE) ** 2
    factors, items = like(anchors, matrices).reshape(count, -1).copy(), 3 * tiles * TILE * TILE
    shared, threads = fits_shared(items, real), min(blocks_for(tiles, WARP) * WARP, THREADS)
    starts = normalised(matrices.reshape(count, -1), count)
    scratch = _scales(real, cp.cuda.runtime.getDevice()), spill(count, 0 if shared else items, real)
    _kernel(size, real, shared)(count, threads, *starts, *scratch, factors)
    return factors.reshape(matrices.shape)
