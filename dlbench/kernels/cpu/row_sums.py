"""The primitives that NumPy alone does quickly enough."""

from __future__ import annotations

import numpy as np

from dlbench.kernels.arrays import Array, unit_rows, worst_rows
from dlbench.kernels.codes import Codes


def energies(rows: Array) -> Array:
    return np.einsum("ij,ij->i", rows, rows).astype(np.float64)


def usage(codes: Codes) -> Array:
    sums = np.zeros(codes.n_atoms)
    np.add.at(sums, codes.indices.ravel(), codes.values.ravel().astype(np.float64) ** 2)
    return sums


def replace_atoms(atoms: Array, wasted: Array, signals: Array, errors: Array) -> Array:
    places = np.flatnonzero(wasted)
    worst = worst_rows(errors, len(places))
    atoms = atoms.copy()
    atoms[places[: len(worst)]] = unit_rows(signals[worst])[0]
    return atoms
