"""Polar factors, by SVDs that share out among the threads."""

from __future__ import annotations

from contextlib import nullcontext

import numpy as np

from ..arrays import Array, like
from ..limits import ANCHOR
from ..threads import map_batches, serial_blas

SMALL = 24
"""Up to this size BLAS starts no threads, and one SVD would not repay ours."""


def polar(matrices: Array, anchors: Array) -> Array:
    factors = like(anchors, matrices).copy()

    def work(batch: slice) -> None:
        wide = matrices[batch].astype(np.float64)
        norms = np.sqrt(np.einsum("kij,kij->k", wide, wide))[:, None, None]
        u, _, vt = np.linalg.svd(wide + ANCHOR[factors.itemsize] * norms * factors[batch])
        np.copyto(factors[batch], u @ vt, "same_kind", where=norms > 0)

    size = matrices.shape[1]
    with serial_blas if size > SMALL else nullcontext():
        map_batches(work, len(factors), max(4 * SMALL**2 // size**2, 1))
    return factors
