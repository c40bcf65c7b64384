"""OMP for small dictionaries: one warp codes one signal, and keeps all its state in registers.

Each chosen atom is made orthogonal to those before it, by Gram-Schmidt on its row of the Gram
matrix. So a step reads only one row, and the correlations with the residual are updated in place.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import cupy as cp
import numpy as np
from cupyx import jit, rsqrt

from .dialect import Kernel, rawkernel, registers
from .omp_stops import adds_nothing, enlist, is_parallel, is_unresolved, is_within
from .warps import (
    ALL_LANES,
    WARP,
    lane_index,
    warp_argmax,
    warp_energy,
    warp_in_block,
    warp_in_grid,
    warp_sum,
)

WARPS = 2
"""The signals of one block."""
ALIGNMENT = 2 * WARP
"""The atoms are padded to a multiple of this, so that one compiled kernel serves many sizes."""
MAX_REGISTERS = 176
"""What a lane may spend on rows. It has 255 registers in all."""


def fits(n_atoms: int, sparsity: int, real: Any) -> bool:
    """Whether the kernel can hold this many rows of a padded Gram matrix."""
    needed = (n_atoms // WARP + 1) * sparsity * np.dtype(real).itemsize // 4
    return needed <= MAX_REGISTERS and sparsity <= WARP and n_atoms <= WARP * WARP


@cache
def kernel_for(n_atoms: int, sparsity: int, real: Any) -> Kernel:
    """Lane l holds columns l, l + 32, ... of each row, and the l-th atom of the code.

    A row has one more item in each lane: how much of that lane's atom the row is made of.
    """
    columns, epsilon, single = n_atoms // WARP, np.finfo(real).eps, real is np.float32
    pitch, per_warp = columns + 1, max(sparsity - 1, 1) * n_atoms

    @rawkernel
    def warp_omp(
        signals: Any,
        correlations: Any,
        gram: Any,
        factors: Any,
        limit: Any,
        doubtful: Any,
        indices: Any,
        values: Any,
    ) -> None:
        lane = lane_index()
        signal = warp_in_grid()
        # Registers cannot be indexed by the chosen atom, so its column is read from this copy.
        copies = jit.shared_memory(real, WARPS * per_warp) + warp_in_block() * per_warp
        if signal >= len(signals):
            return
        live = registers(real, columns)
        rows = registers(real, sparsity * pitch)
        for v in jit.range(columns, unroll=True):
            live[v] = correlations[signal][lane + v * WARP]
        total = warp_energy(signals[signal], real(0))
        energy = total
        own_atom = np.int32(0)
        own_weight = real(0)
        in_doubt = np.bool_(False)
        for step in jit.range(sparsity, unroll=True):
            if is_within(limit, energy, total, epsilon):
                break
            if single and is_unresolved(energy, total, epsilon):
                in_doubt = np.bool_(True)
                break
            best = live[0]
            atom = lane
            for v in jit.range(1, columns, unroll=True):
                if cp.abs(live[v]) > cp.abs(best):
                    best = live[v]
                    atom = lane + v * WARP
            atom = warp_argmax(best, atom)
            correlation = jit.shfl_sync(ALL_LANES, best, atom & (WARP - 1))
            row = step * pitch
            for v in jit.range(columns, unroll=True):
                rows[row + v] = gram[atom][lane + v * WARP] if step < sparsity - 1 else real(0)
            rows[row + columns] = real(lane == step)
            pivot = real(1)
            for k in jit.range(sparsity, unroll=True):
                if k < step:
                    overlap = copies[k * n_atoms + atom]
                    pivot -= overlap * overlap
                    for v in jit.range(pitch, unroll=True):
                        rows[row + v] -= overlap * rows[k * pitch + v]
            squares = warp_sum(rows[row + columns] * rows[row + columns])
            if adds_nothing(correlation, pivot, squares, total, epsilon):
                in_doubt = total > real(0)
                break
            scale = rsqrt(pivot)
            projection = correlation * scale
            for v in jit.range(pitch, unroll=True):
                rows[row + v] *= scale
            own_weight += projection * rows[row + columns]
            if lane == step:
                own_atom = atom
            energy -= projection * projection
            if single and step == 0 and is_parallel(energy, total, epsilon):
                in_doubt = np.bool_(True)
                break
            if step < sparsity - 1:
                for v in jit.range(columns, unroll=True):
                    live[v] -= projection * rows[row + v]
                    copies[step * n_atoms + lane + v * WARP] = rows[row + v]
                jit.syncwarp()
        if lane < sparsity:
            indices[signal][lane] = own_atom
            values[signal][lane] = own_weight * real(factors[own_atom])
        if single and in_doubt and lane == 0:
            enlist(doubtful, signal)

    return warp_omp
