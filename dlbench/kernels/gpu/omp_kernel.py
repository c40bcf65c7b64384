"""The GPU's one loop of orthogonal matching pursuit. One warp codes one signal.

It is the CPU's method: scratch memory holds only the support's small factor, and Gram rows are
read through the cache, so the number of atoms is not bound by shared memory.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import cupy as cp
import numpy as np
from cupyx import jit

from dlbench.kernels.rounding import DEPENDENT, NOISE_FLOOR, PARALLEL, RESOLUTION

from .warps import WARP, fits_shared, warp_argmax, warp_sum

WARPS = 2


@cache
def pursuit_kernel(real: Any, sparsity: int, n_features: int, stored: bool) -> tuple[Any, int]:
    """The kernel, and the items of global scratch that it needs for each signal.

    `table` is the Gram matrix if `stored`, and otherwise the transposed atoms.
    """
    # Offsets in a warp's scratch. Row k of the square at zero is the k-th orthogonalised atom,
    # as a combination of the support.
    weights, inverses, products, overlaps, fitted = (sparsity * (sparsity + i) for i in range(5))
    per_warp = fitted + (0 if stored else n_features)
    shared = fits_shared(WARPS * per_warp, real)
    epsilon = np.finfo(real).eps
    single = real is np.float32

    @jit.rawkernel()
    def kernel(
        correlations: Any,
        energies: Any,
        table: Any,
        factors: Any,
        limit: Any,
        spill: Any,
        indices: Any,
        values: Any,
    ) -> None:
        lane = np.int32(jit.threadIdx.x) % WARP
        warp = np.int32(jit.threadIdx.x) // WARP
        signal = np.int64(jit.blockIdx.x) * WARPS + warp
        n_atoms = np.int32(len(factors))
        if shared:
            scratch = jit.shared_memory(real, WARPS * per_warp)
            base = warp * per_warp
        else:
            scratch = spill
            base = signal * per_warp
        if signal >= len(energies):
            return
        energy = energies[signal]
        floor = real(NOISE_FLOOR * epsilon) * cp.sqrt(energy)
        trusted = limit > real(RESOLUTION * epsilon) * energy
        chosen = np.int32(0)
        doubtful = False
        while chosen < sparsity and not (trusted and energy <= limit):
            if single and energy < real(RESOLUTION * epsilon) * energies[signal]:
                doubtful = True
                break
            if not stored:
                for f in range(lane, n_features, WARP):
                    x = real(0)
                    for k in range(chosen):
                        x += scratch[base + weights + k] * table[f, indices[signal, k]]
                    scratch[base + fitted + f] = x
                jit.syncwarp()
            best = real(-1)
            atom = np.int32(0)
            for column in range(lane, n_atoms, WARP):
                x = correlations[signal, column]
                if stored:
                    for k in range(chosen):
                        x -= scratch[base + weights + k] * table[indices[signal, k], column]
                else:
                    for f in range(n_features):
                        x -= scratch[base + fitted + f] * table[f, column]
                if cp.abs(x) > best:
                    best = cp.abs(x)
                    atom = column
            atom = warp_argmax(best, atom)
            explained = real(0)
            for k in range(lane, chosen, WARP):
                if stored:
                    x = table[indices[signal, k], atom]
                else:
                    x = real(0)
                    for f in range(n_features):
                        x += table[f, indices[signal, k]] * table[f, atom]
                scratch[base + products + k] = x
                explained += scratch[base + weights + k] * x
            correlation = correlations[signal, atom] - warp_sum(explained)
            jit.syncwarp()
            inside = real(0)
            for k in range(lane, chosen, WARP):
                x = real(0)
                for i in range(k + 1):
                    x += scratch[base + k * sparsity + i] * scratch[base + products + i]
                scratch[base + overlaps + k] = x * scratch[base + inverses + k]
                inside += x * scratch[base + overlaps + k]
            pivot = real(1) - warp_sum(inside)
            jit.syncwarp()
            squares = real(0)
            for k in range(lane, chosen, WARP):
                x = real(0)
                for i in range(k, chosen):
                    x -= scratch[base + overlaps + i] * scratch[base + i * sparsity + k]
                scratch[base + chosen * sparsity + k] = x
                squares += x * x
            doubt = real(DEPENDENT * epsilon) * (real(1) + warp_sum(squares))
            if cp.abs(correlation) <= floor or pivot <= doubt:
                doubtful = energies[signal] > real(0)
                break
            weight = correlation / pivot
            for k in range(lane, chosen, WARP):
                scratch[base + weights + k] += weight * scratch[base + chosen * sparsity + k]
            if lane == 0:
                scratch[base + chosen * sparsity + chosen] = real(1)
                scratch[base + weights + chosen] = weight
                scratch[base + inverses + chosen] = real(1) / pivot
                indices[signal, chosen] = atom
            jit.syncwarp()
            energy -= correlation * weight
            chosen += 1
            if single and chosen == 1 and energy < real(PARALLEL * epsilon) * energies[signal]:
                doubtful = True
                break
        for k in range(lane, chosen, WARP):
            values[signal, k] = scratch[base + weights + k] * factors[indices[signal, k]]
        if single and doubtful and lane == 0:  # the mark that `recoding` looks for
            indices[signal, 0] = -1 - indices[signal, 0]

    return kernel, 0 if shared else per_warp
