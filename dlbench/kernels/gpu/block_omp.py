"""OMP in which one block takes all the steps of a signal, and then moves on to another.

Each step finds the correlations with the residual afresh. Usually they come from rows of the Gram
matrix. When `recoding`, they come from the residual itself, in float64, for the float32 signals
that are listed as doubtful. That follows the rules of `dlbench.kernels.recoding`.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import cupy as cp
import numpy as np
from cupyx import jit

from dlbench.kernels.rounding import CANCELLING, EXACT, SPOILT

from .block_steps import steps_for
from .dialect import Kernel, pointer, rawkernel, registers
from .omp_stops import enlist, is_parallel, is_unresolved, is_within
from .warps import ARGMAX_ITEMS, WARP, block_argmax, lane_index, warp_energy, warp_in_block

COLUMNS = 8
"""The columns of a Gram row that a lane reads at once."""
ALIGNMENT = COLUMNS * WARP
TEAM = 8
"""The lanes that share an inner product with one atom."""
_SINGLE_EPSILON = float(np.finfo(np.float32).eps)


@cache
def kernel_for(recoding: bool, real: Any, shared: bool) -> Kernel:
    epsilon, single = np.finfo(real).eps, real is np.float32
    team_dot, subtract, find_products, extend = steps_for(real, TEAM)

    @jit.rawkernel(device=True)
    def best_by_gram(start: Any, gram: Any, support: Any, weights: Any, chosen: Any) -> Any:
        best = real(0)
        atom = np.int32(0)
        live = registers(real, COLUMNS)
        own = warp_in_block() * ALIGNMENT + lane_index()
        for first in range(own, np.int32(len(start)), np.int32(jit.blockDim.x) * COLUMNS):
            for v in jit.range(COLUMNS, unroll=True):
                live[v] = start[first + v * WARP]
            for k in range(chosen):
                row = pointer(gram[np.int32(support[k])]) + first
                for v in jit.range(COLUMNS, unroll=True):
                    live[v] -= weights[k] * row[v * WARP]
            for v in jit.range(COLUMNS, unroll=True):
                if cp.abs(live[v]) > cp.abs(best):
                    best = live[v]
                    atom = first + v * WARP
        return best, atom

    @jit.rawkernel(device=True)
    def best_by_residual(residual: Any, atoms: Any, factors: Any) -> Any:
        best = real(0)
        atom = np.int32(0)
        n_atoms = np.int32(len(atoms))
        for first in range(0, n_atoms, np.int32(jit.blockDim.x) // TEAM):
            column = min(first + np.int32(jit.threadIdx.x) // TEAM, n_atoms - 1)
            x = team_dot(residual, atoms[column]) * real(factors[column])
            if cp.abs(x) > cp.abs(best):
                best = x
                atom = column
        return best, atom

    @rawkernel
    def block_omp(
        signals: Any,
        atoms: Any,
        factors: Any,
        correlations: Any,
        gram: Any,
        given_limit: Any,
        spill: Any,
        residuals: Any,
        doubtful: Any,
        indices: Any,
        values: Any,
    ) -> None:
        block = np.int32(jit.blockIdx.x)
        thread = np.int32(jit.threadIdx.x)
        threads = np.int32(jit.blockDim.x)
        sparsity = np.int32(values.shape[1])
        tops = jit.shared_memory(real, None)
        if shared:  # noqa: SIM108
            scratch = tops + ARGMAX_ITEMS
        else:
            scratch = pointer(spill[block])
        weights = scratch + sparsity
        residual = residuals[block]
        count = np.int32(len(signals))
        if recoding:
            count = doubtful[0]
        for item in range(block, count, np.int32(jit.gridDim.x)):
            jit.syncthreads()
            number = item
            if recoding:
                number = doubtful[1 + item]
            signal = signals[number]
            total = warp_energy(signal, real(0))
            limit = given_limit
            if recoding:
                for k in range(thread, sparsity, threads):
                    scratch[k] = indices[number][k]
                    weights[k] = real(0)
                    if values[number][k] != 0:
                        weights[k] = values[number][k] / factors[indices[number][k]]
                jit.syncthreads()
                subtract(signal, atoms, factors, scratch, sparsity, sparsity, residual)
                first_energy = warp_energy(residual, real(0))
                limit = cp.fmax(limit, real((EXACT * _SINGLE_EPSILON) ** 2) * total)
                if first_energy <= limit:
                    continue
                jit.syncthreads()
            energy = total
            chosen = np.int32(0)
            in_doubt = np.bool_(False)
            while chosen < sparsity and not is_within(limit, energy, total, epsilon):
                if single and is_unresolved(energy, total, epsilon):
                    in_doubt = np.bool_(True)
                    break
                if recoding:
                    subtract(signal, atoms, factors, scratch, sparsity, chosen, residual)
                    best, atom = best_by_residual(residual, atoms, factors)
                    correlation, atom = block_argmax(best, atom, tops)
                    find_products(atom, atoms, factors, scratch, sparsity, chosen)
                else:
                    best, atom = best_by_gram(correlations[number], gram, scratch, weights, chosen)
                    correlation, atom = block_argmax(best, atom, tops)
                    for k in range(thread, chosen, threads):
                        scratch[2 * sparsity + k] = gram[np.int32(scratch[k])][atom]
                gain = extend(atom, correlation, total, scratch, sparsity, chosen)
                if gain < 0:
                    in_doubt = total > real(0)
                    break
                energy -= gain
                chosen += 1
                if single and chosen == 1 and is_parallel(energy, total, epsilon):
                    in_doubt = np.bool_(True)
                    break
            if recoding:
                terms = real(0)
                for k in range(chosen):
                    terms += cp.abs(weights[k])
                spoilt = real(SPOILT / _SINGLE_EPSILON) * cp.sqrt(first_energy)
                if terms > cp.fmax(CANCELLING * cp.sqrt(total), spoilt):
                    continue
            for k in range(thread, sparsity, threads):
                atom = np.int32(scratch[k]) if k < chosen else np.int32(0)
                indices[number][k] = atom
                values[number][k] = weights[k] * real(factors[atom]) if k < chosen else real(0)
            if single and in_doubt and thread == 0:
                enlist(doubtful, number)

    return block_omp
