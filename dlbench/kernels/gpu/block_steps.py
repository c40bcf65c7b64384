"""The parts of an OMP step that one block takes for one signal.

Its scratch holds four vectors and a triangular factor, whose row k is the k-th atom, made
orthonormal to those before it, as a combination of the support. The first vector is the support,
as floats, which hold its indices exactly. The second is the coefficients that unit atoms have, and
the third takes a new atom's products with the support.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import cupy as cp
import numpy as np
from cupyx import jit

from .dialect import registers
from .omp_stops import adds_nothing
from .warps import ALL_LANES, WARP, lane_index, warp_sum

FEATURES = 4
"""The features of the residual that a thread computes at once."""


def scratch_items(sparsity: int) -> int:
    """The factor's rows are an odd number apart, which spreads them over shared memory's banks."""
    return sparsity * (4 + (sparsity | 1))


class Steps(NamedTuple):
    """Device functions. They take the atoms as given, with the factors that normalise them."""

    team_dot: Callable[..., Any]
    subtract: Callable[..., Any]
    find_products: Callable[..., Any]
    extend: Callable[..., Any]


@cache
def steps_for(real: Any, team: int) -> Steps:
    """The steps in this precision, where `team` lanes share each inner product."""
    epsilon, halvings = np.finfo(real).eps, team.bit_length() - 1

    @jit.rawkernel(device=True)
    def team_dot(left: Any, right: Any) -> Any:
        x = real(0)
        for f in range(lane_index() & (team - 1), np.int32(len(left)), team):
            x += real(left[f]) * real(right[f])
        for bit in jit.range(halvings, unroll=True):
            x += jit.shfl_xor_sync(ALL_LANES, x, 1 << bit)
        return x

    @jit.rawkernel(device=True)
    def subtract(
        signal: Any, atoms: Any, factors: Any, scratch: Any, sparsity: Any, chosen: Any, out: Any
    ) -> None:
        """Write the residual to `out`."""
        threads = np.int32(jit.blockDim.x)
        last = np.int32(len(out)) - 1
        x = registers(real, FEATURES)
        for first in range(np.int32(jit.threadIdx.x), last + 1, FEATURES * threads):
            for v in jit.range(FEATURES, unroll=True):
                x[v] = real(signal[min(first + v * threads, last)])
            for k in range(chosen):
                atom = np.int32(scratch[k])
                weight = scratch[sparsity + k] * real(factors[atom])
                for v in jit.range(FEATURES, unroll=True):
                    if first + v * threads <= last:
                        x[v] -= weight * atoms[atom][first + v * threads]
            for v in jit.range(FEATURES, unroll=True):
                if first + v * threads <= last:
                    out[first + v * threads] = x[v]
        jit.syncthreads()

    @jit.rawkernel(device=True)
    def find_products(
        atom: Any, atoms: Any, factors: Any, scratch: Any, sparsity: Any, chosen: Any
    ) -> None:
        for first in range(0, chosen, np.int32(jit.blockDim.x) >> halvings):
            k = first + (np.int32(jit.threadIdx.x) >> halvings)
            other = np.int32(scratch[min(k, chosen - 1)])
            x = team_dot(atoms[other], atoms[atom]) * real(factors[other]) * real(factors[atom])
            if k < chosen and (lane_index() & (team - 1)) == 0:
                scratch[2 * sparsity + k] = x

    @jit.rawkernel(device=True)
    def extend(
        atom: Any, correlation: Any, total: Any, scratch: Any, sparsity: Any, chosen: Any
    ) -> Any:
        """Add an atom whose products are in the scratch, and refit the coefficients.

        Returns the energy that it takes from the residual, or -1 if it adds nothing.
        """
        thread = np.int32(jit.threadIdx.x)
        threads = np.int32(jit.blockDim.x)
        pitch = np.int64(sparsity | 1)
        weights = scratch + sparsity
        vector = weights + sparsity
        overlaps = vector + sparsity
        factor = overlaps + sparsity
        jit.syncthreads()
        for k in range(thread, chosen, threads):
            x = real(0)
            for i in range(k + 1):
                x += factor[k * pitch + i] * vector[i]
            overlaps[k] = x
        jit.syncthreads()
        for k in range(thread, chosen, threads):  # the vector becomes the new row, not yet scaled
            x = real(0)
            for i in range(k, chosen):
                x -= overlaps[i] * factor[i * pitch + k]
            vector[k] = x
        jit.syncthreads()
        inside = real(0)
        squares = real(0)
        for k in range(lane_index(), chosen, WARP):
            inside += overlaps[k] * overlaps[k]
            squares += vector[k] * vector[k]
        pivot = real(1) - warp_sum(inside)
        if adds_nothing(correlation, pivot, real(1) + warp_sum(squares), total, epsilon):
            return real(-1)
        scale = real(1) / cp.sqrt(pivot)
        weight = correlation / pivot
        for k in range(thread, chosen, threads):
            weights[k] += weight * vector[k]
            factor[chosen * pitch + k] = scale * vector[k]
        if thread == 0:
            scratch[chosen] = atom
            weights[chosen] = weight
            factor[chosen * pitch + chosen] = scale
        jit.syncthreads()
        return correlation * weight

    return Steps(team_dot, subtract, find_products, extend)
