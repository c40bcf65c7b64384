"""OMP at any size: one block codes one signal at a time, and holds only the support's factor.

Row k of that triangular factor is the k-th atom, made orthonormal to those before it, as a
combination of the support. Each step finds the correlations with the residual afresh.
"""

from __future__ import annotations

from functools import cache
from typing import Any, Literal, TypeAlias

import cupy as cp
import numpy as np
from cupyx import jit

from dlbench.kernels.rounding import CANCELLING, EXACT, SPOILT

from .dialect import Kernel, pointer, rawkernel, registers
from .omp_stops import adds_nothing, enlist, is_parallel, is_unresolved, is_within
from .warps import (
    ALL_LANES,
    MAX_WARPS,
    WARP,
    block_argmax,
    lane_index,
    warp_energy,
    warp_in_block,
    warp_sum,
)

Route: TypeAlias = Literal["gram", "residual", "recode"]
"""Where correlations come from: rows of the Gram matrix, or the residual itself.

"recode" is the latter in float64, for the float32 signals that are listed as doubtful. It follows
the rules of `dlbench.kernels.recoding`, and needs no round trip to the host.
"""

COLUMNS = 8
"""The columns of a Gram row that a lane reads at once."""
ALIGNMENT = COLUMNS * WARP
TEAM = 8
"""The lanes that share an inner product with one atom."""
_SINGLE_EPSILON = float(np.finfo(np.float32).eps)


def scratch_items(sparsity: int) -> int:
    """Room for `block_argmax`, four vectors, and the factor, whose odd pitch suits the banks."""
    return 2 * MAX_WARPS + sparsity * (4 + (sparsity | 1))


@cache
def kernel_for(route: Route, real: Any, shared: bool) -> Kernel:
    """Atoms' indices lie in the scratch as floats, which hold them exactly."""
    epsilon, single = np.finfo(real).eps, real is np.float32
    by_gram, recoding = route == "gram", route == "recode"

    @jit.rawkernel(device=True)
    def best_by_gram(start: Any, gram: Any, support: Any, weights: Any, chosen: Any) -> Any:
        best = real(0)
        atom = np.int32(0)
        live = registers(real, COLUMNS)
        stride = np.int32(jit.blockDim.x) * COLUMNS
        for first in range(
            warp_in_block() * ALIGNMENT + lane_index(), np.int32(len(start)), stride
        ):
            for v in jit.range(COLUMNS, unroll=True):
                live[v] = start[first + v * WARP]
            for k in range(chosen):
                for v in jit.range(COLUMNS, unroll=True):
                    live[v] -= weights[k] * gram[np.int32(support[k])][first + v * WARP]
            for v in jit.range(COLUMNS, unroll=True):
                if cp.abs(live[v]) > cp.abs(best):
                    best = live[v]
                    atom = first + v * WARP
        return best, atom

    @jit.rawkernel(device=True)
    def team_dot(left: Any, right: Any) -> Any:
        x = real(0)
        for f in range(lane_index() & (TEAM - 1), np.int32(len(left)), TEAM):
            x += real(left[f]) * real(right[f])
        for bit in jit.range(3, unroll=True):
            x += jit.shfl_xor_sync(ALL_LANES, x, 1 << bit)
        return x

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

    @jit.rawkernel(device=True)
    def subtract(
        signal: Any, atoms: Any, factors: Any, support: Any, weights: Any, chosen: Any, out: Any
    ) -> None:
        for f in range(np.int32(jit.threadIdx.x), np.int32(len(out)), np.int32(jit.blockDim.x)):
            x = real(signal[f])
            for k in range(chosen):
                atom = np.int32(support[k])
                x -= weights[k] * real(factors[atom]) * atoms[atom][f]
            out[f] = x
        jit.syncthreads()

    @jit.rawkernel(device=True)
    def products_of(
        atom: Any, atoms: Any, factors: Any, support: Any, chosen: Any, out: Any
    ) -> None:
        for first in range(0, chosen, np.int32(jit.blockDim.x) // TEAM):
            k = first + np.int32(jit.threadIdx.x) // TEAM
            other = np.int32(support[min(k, chosen - 1)])
            x = team_dot(atoms[other], atoms[atom]) * real(factors[other]) * real(factors[atom])
            if k < chosen and (lane_index() & (TEAM - 1)) == 0:
                out[k] = x

    @jit.rawkernel(device=True)
    def orthogonalise(factor: Any, pitch: Any, chosen: Any, vector: Any, overlaps: Any) -> Any:
        """Turn an atom's products with the support into its row of the factor, not yet scaled.

        Returns the `pivot` and the `squares` that `adds_nothing` takes.
        """
        jit.syncthreads()
        for k in range(np.int32(jit.threadIdx.x), chosen, np.int32(jit.blockDim.x)):
            x = real(0)
            for i in range(k + 1):
                x += factor[k * pitch + i] * vector[i]
            overlaps[k] = x
        jit.syncthreads()
        for k in range(np.int32(jit.threadIdx.x), chosen, np.int32(jit.blockDim.x)):
            x = real(0)
            for i in range(k, chosen):
                x -= overlaps[i] * factor[np.int64(i) * pitch + k]
            vector[k] = x
        jit.syncthreads()
        inside = real(0)
        squares = real(0)
        for k in range(lane_index(), chosen, WARP):
            inside += overlaps[k] * overlaps[k]
            squares += vector[k] * vector[k]
        return real(1) - warp_sum(inside), real(1) + warp_sum(squares)

    @rawkernel
    def block_omp(
        signals: Any,
        atoms: Any,
        correlations: Any,
        gram: Any,
        factors: Any,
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
        pitch = np.int64(sparsity | 1)
        if shared:  # noqa: SIM108
            scratch = jit.shared_memory(real, None)
        else:
            scratch = pointer(spill[block])
        support = scratch + 2 * MAX_WARPS
        weights = support + sparsity
        vector = weights + sparsity
        overlaps = vector + sparsity
        factor = overlaps + sparsity
        residual = residuals[block]
        count = np.int32(len(signals))
        if recoding:
            count = doubtful[0]
        for item in range(block, count, np.int32(jit.gridDim.x)):
            jit.syncthreads()
            signal = item
            if recoding:
                signal = doubtful[1 + item]
            total = warp_energy(signals[signal], real(0))
            limit = given_limit
            if recoding:
                for k in range(thread, sparsity, threads):
                    support[k] = indices[signal][k]
                    weights[k] = real(0)
                    if values[signal][k] != 0:
                        weights[k] = values[signal][k] / factors[indices[signal][k]]
                jit.syncthreads()
                subtract(signals[signal], atoms, factors, support, weights, sparsity, residual)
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
                if by_gram:
                    best, atom = best_by_gram(correlations[signal], gram, support, weights, chosen)
                else:
                    subtract(signals[signal], atoms, factors, support, weights, chosen, residual)
                    best, atom = best_by_residual(residual, atoms, factors)
                correlation, atom = block_argmax(best, atom, scratch)
                if by_gram:
                    for k in range(thread, chosen, threads):
                        vector[k] = gram[np.int32(support[k])][atom]
                else:
                    products_of(atom, atoms, factors, support, chosen, vector)
                pivot, squares = orthogonalise(factor, pitch, chosen, vector, overlaps)
                if adds_nothing(correlation, pivot, squares, total, epsilon):
                    in_doubt = total > real(0)
                    break
                scale = real(1) / cp.sqrt(pivot)
                weight = correlation / pivot
                for k in range(thread, chosen, threads):
                    weights[k] += weight * vector[k]
                    factor[chosen * pitch + k] = scale * vector[k]
                if thread == 0:
                    support[chosen] = atom
                    weights[chosen] = weight
                    factor[chosen * pitch + chosen] = scale
                jit.syncthreads()
                energy -= correlation * weight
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
                atom = np.int32(support[k]) if k < chosen else np.int32(0)
                indices[signal][k] = atom
                values[signal][k] = weights[k] * real(factors[atom]) if k < chosen else real(0)
            if single and in_doubt and thread == 0:
                enlist(doubtful, signal)

    return block_omp
