"""Coding in orthonormal bases: each signal keeps its largest coefficients in one of them."""

from __future__ import annotations

from functools import cache
from typing import Any

import cupy as cp
import numpy as np
from cupyx import jit

from dlbench.kernels.arrays import Array, like
from dlbench.kernels.codes import Codes
from dlbench.kernels.rounding import NOISE_FLOOR, RESOLUTION

from . import batches
from .best_basis import best_bases, working_items
from .dialect import Kernel, rawkernel, registers
from .warps import ALL_LANES, WARP, blocks_for, lane_index, warp_argmax, warp_in_grid, warp_sum

WARPS = 4
MAX_UNROLLED = 32


@cache
def _keep_kernel(size: int, real: Any) -> Kernel:
    """One warp handles one signal, and lane l holds coefficients l, l + 32, and so on.

    The kernel takes the bases transposed.
    """
    epsilon, single, each = np.finfo(real).eps, real is np.float32, blocks_for(size, WARP)
    unrolled = each if each <= MAX_UNROLLED else 1

    @rawkernel
    def keep(
        signals: Any, bases: Any, assignment: Any, limit: Any, indices: Any, values: Any
    ) -> None:
        lane = lane_index()
        signal = warp_in_grid()
        if signal >= len(signals):
            return
        basis = np.int32(assignment[signal])
        own = registers(real, each)
        for v in jit.range(each, unroll=unrolled):
            own[v] = real(0)
        for f in jit.range(size, unroll=8):
            for v in jit.range(each, unroll=unrolled):
                if lane + v * WARP < size:
                    own[v] += bases[basis][f * size + lane + v * WARP] * signals[signal][f]
        energy = real(0)
        for v in jit.range(each, unroll=unrolled):
            energy += own[v] * own[v]
        energy = warp_sum(energy)
        floor = real(NOISE_FLOOR * epsilon) * cp.sqrt(energy)
        trusted = limit > real(RESOLUTION * epsilon) * energy
        is_unresolved = single and limit > 0 and not trusted
        for rank in range(np.int32(values.shape[1])):
            best = real(0)
            found = lane
            for v in jit.range(each, unroll=unrolled):
                if cp.abs(own[v]) > cp.abs(best):
                    best = own[v]
                    found = lane + v * WARP
            found = warp_argmax(best, found)
            x = jit.shfl_sync(ALL_LANES, best, found & (WARP - 1))
            for v in jit.range(each, unroll=unrolled):
                if found == lane + v * WARP:
                    own[v] = real(0)
            if is_unresolved or cp.abs(x) <= floor or (trusted and energy <= limit):
                x = real(0)
            energy -= x * x
            if lane == 0:
                indices[signal][rank] = basis * size + found
                values[signal][rank] = x
        if is_unresolved and lane == 0:  # the mark that `recoding` looks for
            indices[signal][0] = -1

    return keep


def _keep(signals: Array, bases: Array, assignment: Array, sparsity: int, limit: Any) -> Codes:
    n_bases, size, _ = bases.shape
    codes = batches.unfilled(signals, sparsity, n_bases * size)
    inputs = signals, bases.transpose(0, 2, 1).copy().reshape(n_bases, -1), assignment, limit
    kernel = _keep_kernel(size, batches.real_of(signals))
    kernel(blocks_for(len(signals), WARPS), WARPS * WARP, *inputs, codes.indices, codes.values)
    return codes


def select(signals: Array, bases: Array, sparsity: int, tolerance: float | None) -> Codes:
    bases = like(bases, signals)
    limit = batches.squared_limit(tolerance, bases.dtype.type)

    def code(batch: Array) -> Codes:
        return _keep(batch, bases, best_bases(batch, bases, sparsity, limit), sparsity, limit)

    items = working_items(bases) + 2 * sparsity
    return batches.in_batches(code, signals, items, trim=tolerance is not None)


def select_assigned(signals: Array, bases: Array, assignment: Array, sparsity: int) -> Codes:
    signals, bases = like(signals, signals), like(bases, signals)
    return _keep(signals, bases, assignment, sparsity, signals.dtype.type(0))
