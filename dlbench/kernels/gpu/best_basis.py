"""Choosing for each signal the orthonormal basis in which a few coefficients leave the least."""

from __future__ import annotations

from functools import cache
from typing import Any

import cupy as cp
import numpy as np
from cupyx import jit

from dlbench.kernels.arrays import Array
from dlbench.kernels.rounding import RESOLUTION

from .batches import real_of
from .dialect import Kernel, rawkernel, registers
from .warps import THREADS, blocks_for

SCORE_THREADS = 128
HELD_BYTES = 256
"""A signal this short stays in registers, and its coefficients are never written to memory."""
MAX_UNROLLED = 64


def _is_held(size: int, real: Any) -> bool:
    return size * np.dtype(real).itemsize <= HELD_BYTES


def _signals_per_thread(size: int, sparsity: int, real: Any) -> int:
    """Two held signals share each read of the basis, where there are registers enough."""
    return 2 if _is_held(size, real) and _is_held(2 * sparsity, real) else 1


@cache
def _score_kernel(size: int, sparsity: int, real: Any) -> Kernel:
    """Finds how many coefficients a signal needs in a basis, and the energy that they leave.

    A block handles one basis. `columns` has a column for each signal: the signal itself if it is
    held, and otherwise its coefficients in all the bases.
    """
    held, each = _is_held(size, real), _signals_per_thread(size, sparsity, real)
    pitch, resolution = blocks_for(size, 4) * 4, RESOLUTION * np.finfo(real).eps
    unrolled = sparsity if sparsity <= MAX_UNROLLED else 1

    @rawkernel
    def score(columns: Any, bases: Any, limit: Any, counts: Any, left: Any) -> None:
        thread = np.int32(jit.threadIdx.x)
        basis = np.int32(jit.blockIdx.x) % np.int32(len(bases))
        first = np.int32(jit.blockIdx.x) // np.int32(len(bases)) * each * SCORE_THREADS + thread
        last = np.int32(columns.shape[1]) - 1
        top = registers(real, each * sparsity)
        rest = registers(real, each)
        for i in jit.range(each, unroll=True):
            rest[i] = real(0)
            for rank in jit.range(sparsity, unroll=unrolled):
                top[i * sparsity + rank] = real(0)
        if held:
            atoms = jit.shared_memory(real, size * pitch, 16)
            for item in range(thread, size * size, SCORE_THREADS):
                atoms[item // size * pitch + item % size] = bases[basis][item]
            signals = registers(real, each * size)
            for i in jit.range(each, unroll=True):
                for f in jit.range(size, unroll=True):
                    signals[i * size + f] = columns[f][min(first + i * SCORE_THREADS, last)]
            jit.syncthreads()
        for row in jit.range(size, unroll=2):
            for i in jit.range(each, unroll=True):
                x = real(0)
                if held:
                    for f in jit.range(size, unroll=True):
                        x += atoms[row * pitch + f] * signals[i * size + f]
                else:
                    x = columns[basis * size + row][min(first, last)]
                x *= x
                for rank in jit.range(sparsity, unroll=unrolled):  # insertion, with no branch
                    kept = top[i * sparsity + rank]
                    top[i * sparsity + rank] = cp.fmax(kept, x)
                    x = cp.fmin(kept, x)
                # The residual's energy is summed directly. Subtracting from the total would lose it
                # to rounding when the signal has a large offset.
                rest[i] += x
        for i in jit.range(each, unroll=True):
            total = rest[i]
            for rank in jit.range(sparsity, unroll=unrolled):
                total += top[i * sparsity + rank]
            count = np.int32(sparsity)
            if limit > real(resolution) * total:
                for rank in jit.range(sparsity - 1, -1, -1, unroll=unrolled):
                    if rest[i] + top[i * sparsity + rank] <= limit:
                        rest[i] += top[i * sparsity + rank]
                        count -= 1
            if first + i * SCORE_THREADS <= last:
                counts[basis][first + i * SCORE_THREADS] = count
                left[basis][first + i * SCORE_THREADS] = rest[i]

    return score


@rawkernel
def _choose(counts: Any, left: Any, assignment: Any) -> None:
    signal = np.int32(jit.blockIdx.x) * THREADS + np.int32(jit.threadIdx.x)
    if signal < len(assignment):
        best = np.int32(0)
        fewest = counts[0][signal]
        least = left[0][signal]
        for basis in range(1, np.int32(len(left))):
            count = counts[basis][signal]
            energy = left[basis][signal]
            if count < fewest or (count == fewest and energy < least):
                best = basis
                fewest = count
                least = energy
        assignment[signal] = best


def working_items(bases: Array) -> int:
    """The floats of working memory that `best_bases` needs for one signal."""
    n_bases, size, _ = bases.shape
    return 2 * n_bases + size * (2 if _is_held(size, bases.dtype) else n_bases)


def best_bases(signals: Array, bases: Array, sparsity: int, limit: Any) -> Array:
    """The basis that needs the fewest coefficients to reach `limit`, and then leaves the least."""
    (n_bases, size, _), real, count = bases.shape, real_of(signals), len(signals)
    columns = signals.T.copy() if _is_held(size, real) else bases.reshape(-1, size).dot(signals.T)
    counts, left = cp.empty((n_bases, count), np.int32), cp.empty((n_bases, count), real)
    blocks = n_bases * blocks_for(count, SCORE_THREADS * _signals_per_thread(size, sparsity, real))
    inputs = columns, bases.reshape(n_bases, -1), limit
    _score_kernel(size, sparsity, real)(blocks, SCORE_THREADS, *inputs, counts, left)
    assignment = cp.empty(count, np.int64)
    _choose(blocks_for(count, THREADS), THREADS, counts, left, assignment)
    return assignment
