"""The compiled update of K-SVD. Lanczos steps find each leading singular pair to rounding."""

from typing import Any

import numpy as np

from dlbench import Array, Codes
from dlbench.simd import (
    add_scaled,
    dot,
    empty,
    fetch_ahead,
    index_users,
    kernel,
    routine,
    widened,
    zeros,
)


def update(residual: Array, atoms: Array, codes: Codes) -> tuple[Array, Codes]:
    """Run one K-SVD sweep, and return the new atoms and codes. `residual` is overwritten."""
    wide, values = widened(atoms), codes.values.copy()
    _sweep(residual, wide, values, index_users(codes.indices, values, len(atoms)))
    return wide[:, : atoms.shape[1]].copy(), Codes(codes.indices, values, codes.n_atoms)


@kernel
def _sweep(residual: Array, atoms: Array, values: Array, users: Any) -> None:
    """Refit each atom and its coefficients, in place, to the signals that use it.

    `wanted` holds those signals' residuals, with the atom's own contribution added back.
    """
    size = residual.shape[1]
    wanted = zeros((np.diff(users.starts).max(), atoms.shape[1]), atoms.dtype)
    basis = empty((size + 1, atoms.shape[1]), atoms.dtype)
    for atom in range(len(atoms)):
        first, count = users.starts[atom], users.starts[atom + 1] - users.starts[atom]
        for i in range(count):
            fetch_ahead(residual, users, first + i)
            for column in range(size):
                wanted[i, column] = residual[users.signals[first + i], column]
            add_scaled(wanted, i, users.weights[first + i], atoms, atom, size)
        _leading_direction(wanted[:count], atoms, atom, basis)
        for i in range(count):
            fetch_ahead(residual, users, first + i)
            fetch_ahead(values, users, first + i)
            row, value = users.signals[first + i], dot(wanted, i, atoms, atom, atoms.shape[1])
            values[row, users.slots[first + i]] = value
            for column in range(size):
                residual[row, column] = wanted[i, column] - value * atoms[atom, column]


@kernel
def _leading_direction(rows: Array, atoms: Array, atom: int, basis: Array) -> None:
    """Move an atom to the first right singular vector of `rows`, keeping its sign."""
    width, most = rows.shape[1], min(len(basis) - 1, len(rows) + 1)
    energy = 0.0
    for i in range(len(rows)):
        energy += dot(rows, i, rows, i, width)
    if energy == 0:
        return
    diagonal, beside, vector = zeros(most, np.float64), zeros(most, np.float64), np.ones(1)
    basis[0] = 0
    for column in range(len(basis) - 1):  # nudged, since the atom may be a lesser singular vector
        basis[0, column] = atoms[atom, column] + 0.01 * np.cos(1.0 + column**2) / np.sqrt(width)
    _orthonormalise(basis, 0)
    for step in range(most):
        basis[step + 1] = 0
        for i in range(len(rows)):  # dividing by the energy prevents overflow
            add_scaled(basis, step + 1, dot(rows, i, basis, step, width) / energy, rows, i, width)
        diagonal[step] = dot(basis, step, basis, step + 1, width)
        beside[step] = _orthonormalise(basis, step + 1)
        small = 8 * np.finfo(rows.dtype).eps * diagonal[0]
        if step % 3 == 2 or step == most - 1 or beside[step] <= small:
            vector = _top_eigenvector(diagonal[: step + 1], beside)
            if beside[step] * abs(vector[-1]) <= small:
                break
    basis[-1] = 0
    for step in range(len(vector)):
        add_scaled(basis, len(basis) - 1, vector[step], basis, step, width)
    factor = np.copysign(
        1 / np.sqrt(dot(basis, len(basis) - 1, basis, len(basis) - 1, width)), vector[0]
    )
    for column in range(width):
        atoms[atom, column] = factor * basis[-1, column]


@routine
def _orthonormalise(basis: Array, row: int) -> float:
    """Make a row orthonormal to those before it, and return the norm that was left."""
    width = basis.shape[1]
    for other in range(2 * row):  # once is not enough against rounding
        add_scaled(
            basis, row, -dot(basis, row, basis, other % row, width), basis, other % row, width
        )
    norm = np.sqrt(dot(basis, row, basis, row, width))
    for column in range(width if norm else 0):
        basis[row, column] /= norm
    return norm


@kernel
def _top_eigenvector(diagonal: Array, beside: Array) -> Array:
    """Return the top eigenvector of the symmetric tridiagonal matrix with off-diagonal `beside`."""
    matrix = zeros((len(diagonal), len(diagonal)), np.float64)
    for i in range(len(diagonal)):
        matrix[i, i] = diagonal[i]
        if i:
            matrix[i, i - 1] = matrix[i - 1, i] = beside[i - 1]
    return np.linalg.eigh(matrix)[1][:, -1].copy()
