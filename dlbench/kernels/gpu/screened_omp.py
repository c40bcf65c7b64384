"""OMP for many atoms, with no Gram matrix: one product in float16 and one kernel for each step.

The product of the unit residuals with the unit atoms runs on the card's matrix units, and only
screens. Every atom that its rounding could have kept from first place is scored again in full
precision, so the choices are those of exact OMP.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import cupy as cp
import numpy as np
from cupyx import jit

from dlbench.kernels.arrays import Array
from dlbench.kernels.codes import Codes

from .batches import real_of
from .block_steps import scratch_items, steps_for
from .dialect import Kernel, pointer, rawkernel, warp_max
from .omp_stops import enlist, is_parallel, is_unresolved, is_within
from .rows import normalised
from .warps import ARGMAX_ITEMS, WARP, block_argmax, lane_index, spill, warp_energy

THREADS = 128
ALIGNMENT = THREADS
INPUT_ERROR, SUM_ERROR, OUTPUT_ERROR = 1.01 * 2.0**-10, 2.0**-23, 2.0**-8
"""A bound on a score's error: a constant, a part for each feature, and a share of the top score.

The first is from rounding two unit vectors to float16, and the second from summing in float32. The
last allows for eight roundings of the result, since cuBLAS may round partial sums.
"""
LOOK_EVERY = 8
"""With a tolerance, the host asks after this many steps whether any signal needs more."""


@cache
def _step_kernel(real: Any) -> Kernel:
    """One block takes one step for one signal. `counts` holds the steps that each is ready for."""
    epsilon, single = np.finfo(real).eps, real is np.float32
    team_dot, subtract, find_products, extend = steps_for(real, WARP)

    @jit.rawkernel(device=True)
    def best_of_screened(scores: Any, residual: Any, atoms: Any, factors: Any, tops: Any) -> Any:
        thread = np.int32(jit.threadIdx.x)
        own = real(0)
        for column in range(thread, np.int32(len(scores)), THREADS):
            own = cp.fmax(own, cp.abs(real(scores[column])))
        top, _ = block_argmax(own, thread, tops)
        bar = top - 2 * (INPUT_ERROR + SUM_ERROR * real(len(residual)) + OUTPUT_ERROR * top)
        best = real(0)
        atom = np.int32(0)
        if warp_max(own) >= bar:
            for column in range(thread, np.int32(len(scores)), THREADS):
                is_waiting = column < len(atoms) and cp.abs(real(scores[column])) >= bar
                while True:  # the warp scores its lanes' candidates one by one, lowest first
                    lane = WARP - warp_max(WARP - lane_index() if is_waiting else np.int32(0))
                    if lane == WARP:
                        break
                    is_waiting = is_waiting and lane != lane_index()
                    candidate = column - lane_index() + lane
                    x = team_dot(residual, atoms[candidate]) * real(factors[candidate])
                    if cp.abs(x) > cp.abs(best):
                        best = x
                        atom = candidate
        return block_argmax(best, atom, tops)

    @rawkernel
    def screened_step(
        step: Any,
        scores: Any,
        signals: Any,
        atoms: Any,
        factors: Any,
        limit: Any,
        counts: Any,
        scratches: Any,
        residuals: Any,
        screens: Any,
        doubtful: Any,
        indices: Any,
        values: Any,
    ) -> None:
        number = np.int32(jit.blockIdx.x)
        thread = np.int32(jit.threadIdx.x)
        sparsity = np.int32(values.shape[1])
        tops = jit.shared_memory(real, ARGMAX_ITEMS)
        scratch = pointer(scratches[number])
        residual = residuals[number]
        if counts[number] != step:
            return
        total = warp_energy(signals[number], real(0))
        energy = warp_energy(residual, real(0))
        if is_within(limit, energy, total, epsilon) or not energy > 0:
            return
        in_doubt = single and is_unresolved(energy, total, epsilon)
        if not in_doubt:
            correlation, atom = best_of_screened(scores[number], residual, atoms, factors, tops)
            find_products(atom, atoms, factors, scratch, sparsity, step)
            gain = extend(atom, correlation, total, scratch, sparsity, step)
            for k in range(thread, step + 1 if gain >= 0 else np.int32(0), THREADS):
                indices[number][k] = np.int32(scratch[k])
                values[number][k] = scratch[sparsity + k] * real(factors[np.int32(scratch[k])])
            is_first = single and step == 0
            in_doubt = gain < 0 or (is_first and is_parallel(energy - gain, total, epsilon))
        if in_doubt:
            if single and thread == 0:
                enlist(doubtful, number)
            return
        if step + 1 < sparsity:
            subtract(signals[number], atoms, factors, scratch, sparsity, step + 1, residual)
            norm = cp.sqrt(warp_energy(residual, real(0)))
            for f in range(thread, np.int32(len(residual)), THREADS):
                screens[number][f] = np.float32(residual[f] / norm if norm > 0 else real(0))
            if thread == 0:
                counts[number] = step + 1

    return screened_step


def code(
    signals: Array,
    atoms: Array,
    halves: Array,
    factors: Array,
    limit: Any,
    doubtful: Array,
    codes: Codes,
) -> None:
    """Fill `codes`, which start empty. `halves` are the unit atoms in float16, padded."""
    count, sparsity, real = len(signals), codes.values.shape[1], real_of(signals)
    counts, screens = cp.zeros(count, np.int32), normalised(signals, count, dtype=np.float16)[0]
    state = counts, spill(count, scratch_items(sparsity), real), signals.copy(), screens
    arguments = signals, atoms, factors, limit, *state, doubtful, codes.indices, codes.values
    scores = cp.empty((count, len(halves)), np.float16)
    for step in range(sparsity if count else 0):
        if limit and step and step % LOOK_EVERY == 0 and int(counts.max()) < step:
            break
        screens.dot(halves.T, out=scores)
        _step_kernel(real)(count, THREADS, np.int32(step), scores, *arguments)
