"""The primitives: each sends its work to the device that holds its first array.

They compute in that array's precision, and trust the shapes that they are given.
"""

from __future__ import annotations

from typing import Literal

import numpy as np

from .arrays import Array, joined, like, namespace, on_gpu
from .backend import backend_for, cpu_kernels, gpu_kernels
from .codes import Codes
from .flat_patches import flat_corners, line_starts
from .recoding import resolved
from .threads import map_batches, serial_blas


def _width(sparsity: int | None, *bounds: int) -> int:
    """The most atoms that a code can hold: `sparsity`, if it is given and within the bounds."""
    return min(int(sparsity or bounds[0]), *bounds)


def omp(
    signals: Array,
    atoms: Array,
    sparsity: int | None,
    tolerance: float | None = None,
    *,
    owner: object = None,
) -> Codes:
    """Orthogonal matching pursuit, to `sparsity` atoms or a residual norm of `tolerance`.

    Atoms are chosen as if they had unit norm. Coefficients refer to the atoms as given. On the
    CPU, atoms that are not finite raise `ValueError`, and calls in a row with the same `owner`
    share the work of preparing the atoms. It is any object that can key a `WeakKeyDictionary`.
    """
    width = _width(sparsity, *atoms.shape)
    if on_gpu(signals):
        return gpu_kernels().omp(signals, atoms, width, tolerance)

    def code(rows: Array, limit: float | None) -> Codes:
        # The few signals that are coded again in float64 must not displace what is kept.
        return cpu_kernels().omp(rows, atoms, width, limit, owner if rows is signals else None)

    return resolved(code, signals, tolerance, lambda: atoms, residual)


def pursuit(
    signals: Array,
    atoms: Array,
    sparsity: int | None,
    tolerance: float | None = None,
    *,
    rule: Literal["threshold", "omp", "ols"] = "omp",
    positive: bool = False,
    mask: Array | None = None,
    ridge: float = 0.0,
) -> Codes:
    """Add atoms one at a time, and refit all coefficients by least squares after each. CPU only.

    Args:
        rule: Which atom is next. "threshold" takes the most correlated with the signal, "omp" the
            most correlated with the residual, and "ols" the one that leaves the smallest residual.
        positive: Fit by non-negative least squares. An atom may then leave the support again.
        mask: Booleans of the signals' shape, true where an entry is known. The others must be
            finite, and are ignored.
        ridge: Also minimise this times the squared coefficients that unit atoms would have.
    """
    if (rule == "omp" or sparsity == 1) and not positive and mask is None and not ridge:
        return omp(signals, atoms, sparsity, tolerance)
    return cpu_kernels().code(
        signals, atoms, rule, sparsity, tolerance, 0.0, positive, mask, float(ridge)
    )


def shortlist_omp(signals: Array, atoms: Array, sparsity: int, positive: bool = False) -> Codes:
    """Nearly OMP, and several times as fast on thousands of long atoms. CPU only.

    Atoms are chosen from a few shortlists, and not from all at every step. A signal whose atoms are
    too alike for that, as under a large offset, is coded by OMP itself.
    """
    width = _width(sparsity, *atoms.shape)
    codes, unsure = cpu_kernels().shortlist_omp(signals, atoms, width, bool(positive))
    if len(unsure):
        exact = pursuit(signals[unsure], atoms, width, positive=positive).padded(width)
        codes.indices[unsure], codes.values[unsure] = exact.indices, exact.values
    return codes


def lasso(
    signals: Array,
    atoms: Array,
    penalty: float,
    sparsity: int | None = None,
    tolerance: float | None = None,
    *,
    positive: bool = False,
    mask: Array | None = None,
    keep_atoms: bool = False,
) -> Codes:
    """The codes that minimise |y - x D|^2 / 2 + penalty |x|_1, found exactly. CPU only.

    It follows the solution down from a large penalty. It stops early where a code would need more
    than `sparsity` atoms, or where the residual's norm reaches `tolerance`. `positive` and `mask`
    are as in `pursuit`. With `keep_atoms` no atom ever leaves a code, which is least angle
    regression and no longer the lasso.
    """
    rule = "lars" if keep_atoms and not positive else "lasso"
    return cpu_kernels().code(
        signals, atoms, rule, sparsity, tolerance, float(penalty), positive, mask, 0.0
    )


def omp_separable(
    signals: Array, left: Array, right: Array, sparsity: int | None, tolerance: float | None = None
) -> Codes:
    """`omp` over `kron(left, right)`, for patches flattened row by row."""
    width = _width(sparsity, min(left.shape) * min(right.shape))
    if on_gpu(signals):
        atoms = namespace(signals).kron(like(left, signals), like(right, signals))
        return omp(signals, atoms, width, tolerance)

    def code(rows: Array, limit: float | None) -> Codes:
        return cpu_kernels().omp_separable(rows, left, right, width, limit)

    return resolved(code, signals, tolerance, lambda: namespace(left).kron(left, right), residual)


def omp_composite(
    signals: Array,
    first: Array,
    second: Array,
    sparsity: int | None,
    tolerance: float | None = None,
) -> Codes:
    """`omp` over two halves, each either atoms (2D) or a stack of orthonormal bases (3D). CPU only.

    Of a stack, a signal sees only the basis that `select` would choose. Indices count through all
    of the first half, and then all of the second.
    """
    width = _width(sparsity, signals.shape[1], first.shape[-2] + second.shape[-2])

    def code(rows: Array, limit: float | None) -> Codes:
        return cpu_kernels().omp_composite(rows, first, second, width, limit)

    return resolved(code, signals, tolerance, lambda: joined(first, second), residual)


def select(
    signals: Array, bases: Array, sparsity: int | None, tolerance: float | None = None
) -> Codes:
    """Code each signal by its largest coefficients in the best of `bases`, (n_bases, p, p).

    The best basis needs the fewest coefficients to reach `tolerance`, and among those leaves the
    smallest residual. At a fixed sparsity, a signal's basis is `codes.indices[:, 0] // p`.
    """

    def code(rows: Array, limit: float | None) -> Codes:
        return backend_for(rows).select(rows, bases, _width(sparsity, bases.shape[1]), limit)

    if not tolerance:  # only a tolerance can be too fine for float32 here
        return code(signals, tolerance)
    return resolved(code, signals, tolerance, lambda: bases.reshape(-1, bases.shape[2]), residual)


def select_assigned(signals: Array, bases: Array, assignment: Array, sparsity: int) -> Codes:
    """Code signal i by its largest coefficients in the basis `bases[assignment[i]]`.

    It is fastest when `assignment` is sorted.
    """
    width = _width(sparsity, bases.shape[1])
    return backend_for(signals).select_assigned(signals, bases, assignment, width)


def decode(codes: Codes, atoms: Array) -> Array:
    """X D: the signals that the codes stand for."""
    return backend_for(codes.values).decode(codes, atoms, None)


def residual(signals: Array, atoms: Array, codes: Codes) -> Array:
    """Return Y - X D, the signals minus their approximations, as a new array."""
    return backend_for(signals).decode(codes, atoms, signals)


def correlate(codes: Codes, signals: Array) -> Array:
    """X^T Y, of shape (n_atoms, n_features).

    Row j is the sum of the signals that use atom j, each times its coefficient for that atom.
    """
    return backend_for(signals).correlate(codes, signals)


def usage(codes: Codes) -> Array:
    """For each atom, the sum of its squared coefficients, as float64."""
    return backend_for(codes.values).usage(codes)


def energies(rows: Array) -> Array:
    """The squared norm of each row, as float64."""
    return backend_for(rows).energies(rows)


def replace_atoms(atoms: Array, wasted: Array, signals: Array, errors: Array) -> Array:
    """A copy of the atoms, with the `worst_rows` of the signals, at unit norm, where `wasted`."""
    return backend_for(atoms).replace_atoms(atoms, wasted, signals, errors)


def usage_gram(codes: Codes) -> Array:
    """X^T X, of shape (n_atoms, n_atoms). CPU only."""
    return cpu_kernels().usage_gram(codes)


def sweep(residual: Array, atoms: Array, codes: Codes, group: int = 1) -> tuple[Array, Codes]:
    """One pass of the AK-SVD update, which returns new atoms and codes.

    The contents of `residual` are destroyed. The atoms are updated `group` at a time, and those
    of one group all see the same residual. An unused atom stays as it is.
    """
    return backend_for(residual).sweep(residual, atoms, codes, group)


def refit_atoms(gram: Array, cross: Array, atoms: Array, positive: bool = False) -> Array:
    """New atoms: each in turn minimises |Y - X D|^2 among those of norm at most 1. CPU only.

    `gram` is X^T X, and `cross` is X^T Y. With `positive`, atoms have no negative entry. An unused
    atom stays as it is.
    """
    return cpu_kernels().refit_atoms(gram, cross, atoms, bool(positive))


def polar(matrices: Array, anchors: Array) -> Array:
    """The orthogonal matrix nearest to each square matrix in a stack: U V^T of its SVD.

    Where a matrix is singular, its orthogonal anchor settles the free directions. A zero matrix
    gives its anchor.
    """
    return backend_for(matrices).polar(matrices, anchors)


def principal_axes(signals: Array) -> Array:
    """A whole orthonormal basis of the signals' right singular vectors, strongest first."""

    def scatter(rows: slice) -> Array:
        wide = signals[rows].astype(np.float64)
        return wide.T @ wide

    length = max(len(signals), 1)
    step = length if on_gpu(signals) else max(length // 16, 2048)
    with serial_blas:
        _, vectors = namespace(signals).linalg.eigh(sum(map_batches(scatter, length, step)))
    return like(vectors.T[::-1], signals)


def cut(image: Array, shape: tuple[int, ...], *corners: Array) -> tuple[Array, Array]:
    """The patches at these corners, as rows with their means removed, and the means.

    The corners are one array for each axis, as in `cut(image, (8, 8), tops, lefts)`.
    """
    places = flat_corners(image.shape, corners), line_starts(image.shape, shape)
    return backend_for(image).cut(image, *places, shape[-1])


def paste(image: Array, shape: tuple[int, ...], *corners_and_values: Array) -> None:
    """Add patches, with their means restored, into the contiguous `image`.

    The corners come first, as in `paste(image, (8, 8), tops, lefts, patches, means)`.
    """
    *corners, patches, means = corners_and_values
    places = flat_corners(image.shape, corners), line_starts(image.shape, shape)
    backend_for(image).paste(image, *places, patches, means)
