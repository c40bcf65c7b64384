"""Dozens of bands or more, of whose principal axes only a few stand above the noise.

All of this works on spectra: an array of shape (pixels, bands).
"""

from __future__ import annotations

import math

import numpy as np

from dlbench.kernels.arrays import Array
from dlbench.kernels.threads import serial_blas

ROWS = 8192
"""The spectra that are held in float64 at once."""
EDGE_MARGIN, RARE_MARGIN = 3, 5
"""By how many deviations noise alone may pass its largest eigenvalue, and its energy in a pixel."""


def covariance(spectra: Array) -> Array:
    mean, sums = spectra.mean(axis=0, dtype=np.float64), np.zeros((spectra.shape[1],) * 2)
    with serial_blas:
        for start in range(0, len(spectra), ROWS):
            part = spectra[start : start + ROWS] - mean
            sums += part.T @ part
    return sums / len(spectra)


def unexplained(moments: Array, count: int) -> Array:
    """The deviation of what the other bands cannot predict of each, from `count` spectra.

    Noise is part of that, and where the bands are much alike it is all (Bioucas-Dias and
    Nascimento, 2008). It is infinite where there are too few spectra to tell.
    """
    if count < 4 * len(moments):
        return np.full(len(moments), np.inf)
    spreads = np.sqrt(np.diag(moments)).clip(1e-150)
    with serial_blas:
        inverse = np.linalg.inv(moments / np.outer(spreads, spreads) + 1e-12 * np.eye(len(spreads)))
    return spreads * np.sqrt(count / (count - len(moments)) / np.diag(inverse))


def strong_axes(moments: Array, count: int) -> Array:
    """The principal axes that noise of deviation 1 cannot explain, as rows, strongest first.

    The eigenvalues of noise end at Marchenko and Pastur's edge, within Tracy and Widom's scale.
    """
    roots = math.sqrt(count), math.sqrt(len(moments))
    edge, scale = sum(roots) ** 2, sum(roots) * (1 / roots[0] + 1 / roots[1]) ** (1 / 3)
    with serial_blas:
        variances, axes = np.linalg.eigh(moments)
    strong = np.sum(count * variances > edge + EDGE_MARGIN * scale)
    return axes.T[::-1][: max(strong, 1)]


def drop_the_rest(spectra: Array, there: Array, back: Array, levels: Array) -> None:
    """Remove in place what lies off the axes. A rare pixel with far more of it than noise keeps it.

    `there` takes spectra to the axes, and `back` returns them. A band's `levels` is its noise.
    """
    noisy, mean = levels > 0, spectra.mean(axis=0, dtype=np.float64).astype(spectra.dtype)
    weights = np.divide(1, levels, out=np.zeros(len(levels), spectra.dtype), where=noisy)
    freedom = noisy.sum() - len(there)
    limit = freedom + RARE_MARGIN * math.sqrt(2 * freedom)
    for start in range(0, len(spectra) if freedom else 0, ROWS):
        part = spectra[start : start + ROWS]
        rest = (part - mean) * noisy
        with serial_blas:
            rest -= rest @ there.T @ back
        energies = np.square(rest * weights).sum(axis=1, keepdims=True)
        part -= rest * np.where(energies > limit, freedom / energies.clip(1), 1)
