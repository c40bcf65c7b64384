"""AK-SVD's update on the GPU. All the atoms of a group are refitted at once."""

from __future__ import annotations

from typing import Any

import cupy as cp
import numpy as np

from dlbench.kernels.arrays import Array, like
from dlbench.kernels.codes import Codes

from .dialect import rawkernel
from .products import add_atoms, correlate, usage
from .warps import MAX_WARPS, THREADS, WARP, blocks_for, lane_index, warp_in_grid, warp_sum


@rawkernel
def _refit_atoms(atoms: Any, use: Any, pulls: Any, overlaps: Any) -> None:
    """Overwrite `pulls` with the new atoms, and write each one's product with the old atom.

    A new atom lies along its pull plus its use times the old atom. A warp handles an atom.
    """
    atom = warp_in_grid()
    if atom >= len(atoms):
        return
    energy = np.float64(0)
    for f in range(lane_index(), np.int32(atoms.shape[1]), WARP):
        x = pulls[atom][f] + use[atom] * atoms[atom][f]
        energy += x * x
    norm = cp.sqrt(warp_sum(energy))
    overlap = np.float64(0)
    for f in range(lane_index(), np.int32(atoms.shape[1]), WARP):
        x = np.float64(atoms[atom][f])
        if norm > 0:
            x = (pulls[atom][f] + use[atom] * x) / norm
        pulls[atom][f] = x
        overlap += x * atoms[atom][f]
    overlap = warp_sum(overlap)
    if lane_index() == 0:
        overlaps[atom] = overlap


@rawkernel
def _refit_values(
    residual: Any, atoms: Any, overlaps: Any, indices: Any, values: Any, out: Any
) -> None:
    """Write the new coefficient of each used slot to `out`. A warp handles a signal.

    It is the residual's product with the new atom, plus the old coefficient times `overlaps`.
    """
    row = warp_in_grid()
    if row < len(residual):
        for k in range(np.int32(values.shape[1])):
            old = values[row][k]
            if old != 0:
                atom = indices[row][k]
                x = old - old
                for f in range(lane_index(), np.int32(residual.shape[1]), WARP):
                    x += residual[row][f] * atoms[atom][f]
                x = warp_sum(x)
                if lane_index() == 0:
                    out[row][k] = x + old * overlaps[atom]


def sweep(residual: Array, atoms: Array, codes: Codes, group: int) -> tuple[Array, Codes]:
    atoms, indices, n_atoms = like(atoms, residual), codes.indices, len(atoms)
    values, overlaps = cp.zeros(indices.shape, atoms.dtype), cp.empty(n_atoms, atoms.dtype)
    for first in range(0, n_atoms, group):
        part = codes
        if group < n_atoms:
            inside = (indices >= first) & (indices < first + group)
            part = Codes(indices, codes.values * inside, n_atoms)
        # No signal in `part` uses an atom outside the group, so those stay as they are.
        fitted = correlate(part, residual)
        _refit_atoms(blocks_for(n_atoms, MAX_WARPS), THREADS, atoms, usage(part), fitted, overlaps)
        inputs = residual, fitted, overlaps, indices, part.values
        _refit_values(blocks_for(len(codes), MAX_WARPS), THREADS, *inputs, values)
        if first + group < n_atoms:
            add_atoms(residual, part, atoms, 1, residual)
            add_atoms(residual, Codes(indices, values * inside, n_atoms), fitted, -1, residual)
        atoms = fitted
    return atoms, Codes(indices, values, n_atoms)
