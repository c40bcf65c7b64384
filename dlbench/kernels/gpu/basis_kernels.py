"""GPU kernels for orthonormal bases: scoring them, coding in one, and the polar factor.

Each function returns a kernel, and how many items of global scratch memory it needs for each unit
of work. That number is zero if the scratch fits in shared memory.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import cupy as cp
import numpy as np
from cupyx import jit

from dlbench.kernels.rounding import MAX_POLAR_STEPS, NOISE_FLOOR, RESOLUTION

from .warps import WARP, fits_shared, warp_argmax, warp_sum

SCORE_THREADS = 128
KEEP_WARPS = 4


@cache
def score_kernel(real: Any, sparsity: int, size: int) -> tuple[Any, int]:
    """Build the kernel that finds how many coefficients a signal needs in each basis.

    It also finds the energy that they leave. One thread handles one signal in one basis.
    """
    shared = fits_shared(SCORE_THREADS * sparsity, real)
    resolution = RESOLUTION * np.finfo(real).eps

    @jit.rawkernel()
    def kernel(
        coefficients: Any, energies: Any, limit: Any, spill: Any, counts: Any, left: Any
    ) -> None:
        signal = np.int64(jit.blockIdx.x) * SCORE_THREADS + np.int32(jit.threadIdx.x)
        basis = np.int64(jit.blockIdx.y)
        if shared:
            top = jit.shared_memory(real, SCORE_THREADS * sparsity)
            base = np.int32(jit.threadIdx.x)
            stride = np.int32(SCORE_THREADS)
        else:
            top = spill
            base = basis * sparsity * len(energies) + signal
            stride = len(energies)
        if signal >= len(energies):
            return
        for rank in range(sparsity):
            top[base + rank * stride] = real(0)
        rest = real(0)
        for row in range(size):
            x = coefficients[basis * size + row, signal]
            x *= x
            for rank in range(sparsity):  # an insertion network, so no thread branches
                held = top[base + rank * stride]
                top[base + rank * stride] = max(held, x)
                x = min(held, x)
            rest += x
        # The residual energy is summed directly. Subtracting from the total would lose it to
        # rounding when the signal has a large offset.
        trusted = limit > real(resolution) * energies[signal]
        count = np.int32(sparsity)
        while trusted and count > 0:
            x = rest + top[base + (count - 1) * stride]
            if x > limit:
                break
            rest = x
            count -= 1
        counts[basis, signal] = count
        left[basis, signal] = rest

    return kernel, 0 if shared else sparsity


@cache
def keep_kernel(real: Any, sparsity: int, size: int) -> tuple[Any, int]:
    """Build the kernel that writes each signal's largest coefficients in its assigned basis.

    One warp handles one signal. The kernel takes the `bases` transposed.
    """
    shared = fits_shared(KEEP_WARPS * size, real)
    epsilon = np.finfo(real).eps
    single = real is np.float32

    @jit.rawkernel()
    def kernel(
        signals: Any, bases: Any, assignment: Any, limit: Any, spill: Any, indices: Any, values: Any
    ) -> None:
        lane = np.int32(jit.threadIdx.x) % WARP
        warp = np.int32(jit.threadIdx.x) // WARP
        signal = np.int64(jit.blockIdx.x) * KEEP_WARPS + warp
        if shared:
            scratch = jit.shared_memory(real, KEEP_WARPS * size)
            base = warp * size
        else:
            scratch = spill
            base = signal * size
        if signal >= len(assignment):
            return
        basis = np.int32(assignment[signal])
        energy = real(0)
        for row in range(lane, size, WARP):  # a lane touches only its own rows of the scratch
            x = real(0)
            for f in range(size):
                x += bases[basis, f, row] * signals[signal, f]
            scratch[base + row] = x
            energy += x * x
        energy = warp_sum(energy)
        floor = real(NOISE_FLOOR * epsilon) * cp.sqrt(energy)
        trusted = limit > real(RESOLUTION * epsilon) * energy
        if single and limit > 0 and not trusted:
            if lane == 0:  # the mark that `recoding` looks for
                indices[signal, 0] = -1
            return
        for rank in range(sparsity):
            best = real(-1)
            found = np.int32(0)
            for row in range(lane, size, WARP):
                if cp.abs(scratch[base + row]) > best:
                    best = cp.abs(scratch[base + row])
                    found = row
            found = warp_argmax(best, found)
            x = real(0)
            if lane == found % WARP:
                if best > floor and not (trusted and energy <= limit):
                    x = scratch[base + found]
                scratch[base + found] = real(0)
                indices[signal, rank] = basis * size + found
                values[signal, rank] = x
            if limit > 0:
                energy -= warp_sum(x * x)

    return kernel, 0 if shared else size


@cache
def polar_kernel(real: Any, size: int) -> tuple[Any, int]:
    """Build the kernel that runs all the Newton-Schulz steps, with one block for each matrix.

    Its `starts` are the normalised matrices, with the weighted anchors already added.
    """
    area = size * size
    shared = fits_shared(3 * area, real)
    converged = np.sqrt(np.finfo(real).eps)

    @jit.rawkernel()
    def kernel(starts: Any, scales: Any, spill: Any, factors: Any) -> None:
        matrix = np.int64(jit.blockIdx.x)
        thread = np.int32(jit.threadIdx.x)
        threads = np.int32(jit.blockDim.x)
        if shared:
            scratch = jit.shared_memory(real, 3 * area)
            gram = np.int32(0)
        else:
            scratch = spill
            gram = matrix * (3 * area)
        current = gram + area
        following = current + area
        for cell in range(thread, area, threads):
            scratch[current + cell] = starts[matrix, cell]
        for step in range(MAX_POLAR_STEPS):
            jit.syncthreads()
            for cell in range(thread, area, threads):
                i = cell // size
                j = cell - i * size
                x = real(0)
                for k in range(size):
                    x += scratch[current + k * size + i] * scratch[current + k * size + j]
                scratch[gram + cell] = x
            jit.syncthreads()
            scale = real(1)
            deviation = real(0)
            if step < len(scales):
                scale = scales[step]
                deviation = real(1)
            else:
                for k in range(size):
                    deviation += cp.abs(real(1) - scratch[gram + k * size + k])
            for cell in range(thread, area, threads):
                i = cell // size
                j = cell - i * size
                x = real(0)
                for k in range(size):
                    x += scratch[current + i * size + k] * scratch[gram + k * size + j]
                x = scale * (real(1.5) * scratch[current + cell] - real(0.5) * scale * scale * x)
                scratch[following + cell] = x
                if deviation < real(converged):
                    factors[matrix, cell] = x
            if deviation < real(converged):
                break
            spare = current
            current = following
            following = spare

    return kernel, 0 if shared else 3 * area
