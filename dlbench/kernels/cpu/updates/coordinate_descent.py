"""Block coordinate descent on the atoms, from sums over the codes (Mairal and others, 2010)."""

from __future__ import annotations

import numpy as np

from dlbench.kernels.arrays import Array, like
from dlbench.kernels.simd.allocation import empty
from dlbench.kernels.simd.blocks import add_scaled, dot, readable
from dlbench.kernels.simd.compiler import kernel


def refit_atoms(gram: Array, cross: Array, atoms: Array, positive: bool) -> Array:
    moved = like(atoms, cross).copy()
    _descend(readable(like(gram, cross)), readable(cross), moved, positive)
    return moved


@kernel
def _descend(gram: Array, cross: Array, atoms: Array, positive: bool) -> None:
    size, real = atoms.shape[1], atoms.dtype.type
    best = empty((1, size), real)
    for atom in range(len(atoms)):
        if not gram[atom, atom] >= np.finfo(real).tiny:
            continue
        inverse = real(1) / gram[atom, atom]
        best[:] = 0
        add_scaled(best, 0, inverse, cross, atom, size)
        for other in range(len(atoms)):
            if other != atom and gram[atom, other] != 0:
                add_scaled(best, 0, -inverse * gram[atom, other], atoms, other, size)
        for column in range(size if positive else 0):
            best[0, column] = max(best[0, column], 0)
        atoms[atom] = 0
        add_scaled(atoms, atom, 1 / np.sqrt(max(dot(best, 0, best, 0, size), 1)), best, 0, size)
