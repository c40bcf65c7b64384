"""Polar factors, by one SVD a thread."""

from __future__ import annotations

import numpy as np

from ..arrays import Array, like
from ..limits import ANCHOR
from ..threads import map_batches, serial_blas


def polar(matrices: Array, anchors: Array) -> Array:
    factors = like(anchors, matrices).copy()

    def work(batch: slice) -> None:
        wide = matrices[batch.start].astype(np.float64)
        if norm := np.linalg.norm(wide):
            u, _, vt = np.linalg.svd(wide / norm + ANCHOR[factors.itemsize] * factors[batch.start])
            factors[batch.start] = u @ vt

    with serial_blas:
        map_batches(work, len(factors), 1)
    return factors
