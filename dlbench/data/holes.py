"""A smooth first guess at the missing values of an array, and how far off such a guess is."""

from __future__ import annotations

import numpy as np

from dlbench.kernels.arrays import Array

FEW = 0.25
"""Below this share, missing pixels may lie in holes or scratches, and not be scattered."""


def smooth_fill(plane: Array, known: Array) -> Array:
    """The plane with each unknown pixel at a weighted mean of the known ones nearby.

    Pixels with none nearby take their values from the same fill at half the resolution.
    """
    from scipy.ndimage import gaussian_filter

    sums, weights = (gaussian_filter(np.float32(x), 0.8) for x in (plane * known, known))
    reached, filled = weights > 1e-3, sums / np.maximum(weights, 1e-9)
    if not reached.all():
        halved = (slice(None, None, 2),) * plane.ndim
        coarse = smooth_fill(filled[halved], reached[halved])
        wide = coarse[np.ix_(*(np.arange(side) // 2 for side in plane.shape))]
        filled = np.where(reached, filled, wide)
    return np.where(known, plane, filled)


def fill_error(plane: Array, known: Array) -> float:
    """The RMSE of `smooth_fill`, measured on known pixels that are hidden like the missing."""
    # A pattern with no period. A seeded draw could be the very one that made the user's mask.
    places = np.arange(plane.size, dtype=np.float64).reshape(plane.shape)
    hidden = known & (places * places * 0.6180339887 % 1 < 0.1)
    if known.mean() > 1 - FEW:
        shifts = [side // part + 1 for side, part in zip(plane.shape, (7, 5, 3), strict=False)]
        shifted = known & ~np.roll(known, shifts, range(plane.ndim))
        hidden = shifted if shifted.sum() >= 20 else hidden
    if not hidden.any() or not (known & ~hidden).any():
        return 0.0
    errors = (smooth_fill(plane, known & ~hidden) - plane)[hidden]
    return float(np.sqrt(np.mean(np.square(errors, dtype=np.float64))))
