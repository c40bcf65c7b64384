"""Kernels for products of sparse codes with dense matrices."""

from __future__ import annotations

from typing import Any

import numpy as np
from cupyx import jit

from .warps import WARP, warp_sum

THREADS = 256


@jit.rawkernel()
def add_atoms(out: Any, indices: Any, values: Any, atoms: Any, sign: Any) -> None:
    """Compute `out += sign * codes @ atoms`, with one thread for each item of `out`."""
    item = np.int64(jit.blockIdx.x) * THREADS + np.int32(jit.threadIdx.x)
    if item < out.size:
        row = item // out.shape[1]
        feature = item - row * out.shape[1]
        x = out[row, feature]
        for k in range(values.shape[1]):
            x += sign * values[row, k] * atoms[indices[row, k], feature]
        out[row, feature] = x


@jit.rawkernel()
def add_signals(sums: Any, indices: Any, values: Any, signals: Any) -> None:
    """Add `codes.T @ signals` to the flat `sums`, with one thread for each item of `signals`."""
    item = np.int64(jit.blockIdx.x) * THREADS + np.int32(jit.threadIdx.x)
    if item < signals.size:
        row = item // signals.shape[1]
        feature = item - row * signals.shape[1]
        for k in range(values.shape[1]):
            if values[row, k] != 0:
                place = np.int64(indices[row, k]) * signals.shape[1] + feature
                jit.atomic_add(sums, place, values[row, k] * signals[row, feature])


@jit.rawkernel()
def refit_values(
    residual: Any, atoms: Any, overlaps: Any, indices: Any, values: Any, out: Any
) -> None:
    """Write AK-SVD's new coefficients to `out`, which starts as zeros. A warp handles a signal.

    Each is the residual's product with the new atom, plus the old coefficient times `overlaps`, the
    product of the old atom with the new.
    """
    lane = np.int32(jit.threadIdx.x) % WARP
    row = (np.int64(jit.blockIdx.x) * THREADS + np.int32(jit.threadIdx.x)) // WARP
    if row < residual.shape[0]:
        for k in range(values.shape[1]):
            if values[row, k] != 0:
                atom = indices[row, k]
                x = values[row, k] - values[row, k]
                for feature in range(lane, np.int32(residual.shape[1]), WARP):
                    x += residual[row, feature] * atoms[atom, feature]
                x = warp_sum(x)
                if lane == 0:
                    out[row, k] = x + values[row, k] * overlaps[atom]
