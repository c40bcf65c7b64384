"""Polar factors: by scaled Newton-Schulz steps for small matrices, and by an SVD for large ones."""

from __future__ import annotations

import numpy as np
import scipy.linalg  # noqa: F401  Numba calls its LAPACK, which `serial_blas` must find loaded

from dlbench.kernels.arrays import Array, like
from dlbench.kernels.rounding import ANCHOR, MAX_POLAR_STEPS, polar_scales
from dlbench.kernels.simd.allocation import zeros
from dlbench.kernels.simd.blocks import multiply_wide, readable
from dlbench.kernels.simd.compiler import kernel
from dlbench.kernels.simd.vectors import lanes_of
from dlbench.kernels.threads import map_batches, serial_blas

MAX_ROW_BYTES = 320
"""For matrices with longer rows than this, Newton-Schulz steps cost more than an SVD."""

WEAK = 4
"""A singular value is weak if it is less than this many times the weight of the anchor."""

_SCALES = {itemsize: np.array(polar_scales(itemsize)) for itemsize in ANCHOR}


def polar(matrices: Array, anchors: Array) -> Array:
    matrices, factors = readable(matrices), like(anchors, matrices).copy()
    size, itemsize = factors.shape[1], factors.itemsize

    def work(batch: slice) -> None:
        for matrix, factor in zip(matrices[batch], factors[batch], strict=True):
            if size * itemsize <= MAX_ROW_BYTES:
                _by_steps(matrix, factor, ANCHOR[itemsize], _SCALES[itemsize])
            else:
                _by_svd(matrix, factor, ANCHOR[itemsize])

    map_batches(work, len(factors), max(50_000 // size**3, 1))
    return factors


def _by_svd(matrix: Array, factor: Array, anchor: float) -> None:
    with serial_blas:
        wide = matrix.astype(np.float64)
        if not (norm := np.linalg.norm(wide)):
            return
        wide = wide / norm + np.float64(anchor) * factor
        u, strengths, vt = _svd(wide.astype(matrix.dtype))
        # Where little but the anchor acts, rounding has blurred it. Those directions go again.
        weak = strengths < WEAK * anchor
        if weak.any():
            inner = _svd((u[:, weak].T @ wide @ vt[weak].T).astype(matrix.dtype))
            vt[weak] = inner[0] @ inner[2] @ vt[weak]
        factor[:] = u @ vt


@kernel
def _svd(matrix: Array) -> tuple[Array, Array, Array]:
    """NumPy's own would work in float64, and take twice as long. SciPy's holds the GIL."""
    return np.linalg.svd(matrix)


@kernel
def _by_steps(matrix: Array, factor: Array, anchor: float, scales: Array) -> None:
    """Overwrite `factor`, which holds the anchor, with the polar factor of `matrix`.

    The anchor is left in place if `matrix` is zero or the steps do not converge.
    """
    size, lanes = len(matrix), lanes_of(matrix)
    norm = np.sqrt(np.sum(matrix.astype(np.float64) ** 2))
    if norm == 0:
        return
    scratch = zeros((3, size, (size + lanes - 1) // lanes * lanes), matrix.dtype)
    current, gram, following = scratch[0], scratch[1], scratch[2]
    for i in range(size):
        for j in range(size):
            current[i, j] = matrix[i, j] / norm + anchor * factor[i, j]
    for step in range(MAX_POLAR_STEPS):
        multiply_wide(current[:, :size].T, current, gram)
        scale = scales[step] if step < len(scales) else 1.0
        cubic, deviation = matrix.dtype.type(-0.5 * scale**3), 0.0
        for i in range(size):
            deviation += abs(1 - gram[i, i])
            for j in range(size):
                gram[i, j] *= cubic
            gram[i, i] += 1.5 * scale
        multiply_wide(current[:, :size], gram, following)
        current, following = following, current
        # A step squares the deviation, so this one has left only rounding.
        if step >= len(scales) and deviation < np.sqrt(np.finfo(matrix.dtype).eps):
            for i in range(size):
                for j in range(size):
                    factor[i, j] = current[i, j]
            return
