"""Hot pixels and fill values, which are not noise, and would upset what a denoiser learns."""

from __future__ import annotations

from typing import Any

import numpy as np

from dlbench.kernels.arrays import Array

from . import noise

WILD_SIGMAS = 100
"""A pixel is wild, like a hot pixel or a fill value, if it is far outside the picture's range.

It must be outside by more than the width of that range, and by more than this many sigmas.
"""
OBJECT_SIGMAS = 20_000
"""A solid area of wild pixels within this many sigmas of the range is an object in the picture."""


def tame(bands: Array, sigma: float | None) -> list[tuple[Any, Array]]:
    """Overwrite each wild pixel with the nearest pixel that is not wild.

    Returns their positions and old values in each band, so that they can be put back.
    """
    from scipy.ndimage import distance_transform_edt

    replaced = []
    for plane in np.moveaxis(bands, -1, 0):
        wild = _wild(plane, sigma)
        where = np.nonzero(wild)
        replaced.append((where, plane[where]))
        if len(where[0]):
            nearest = distance_transform_edt(wild, return_distances=False, return_indices=True)
            plane[where] = plane[tuple(along[where] for along in nearest)]
    return replaced


def _wild(plane: Array, sigma: float | None) -> Array:
    """The pixels far outside the picture's range, other than those of a small, bright object."""
    from scipy.ndimage import binary_erosion, binary_propagation

    low, high = noise.robust_range(plane)
    deviation = (high - low) / 10 if sigma is None else sigma

    def outside(margin: float) -> Array:
        return (plane < np.float64(low - margin)) | (plane > np.float64(high + margin))

    wild = outside(max(high - low, WILD_SIGMAS * deviation))
    if wild.any():
        # An object is a solid area whose values vary, as those of a fill do not. One that is beyond
        # OBJECT_SIGMAS still counts as wild.
        near = wild & ~outside(max(high - low, OBJECT_SIGMAS * deviation))
        varied = near & (plane != np.roll(plane, 1, axis=-1))
        wild &= ~binary_propagation(binary_erosion(varied, np.ones([3] * plane.ndim)), mask=near)
    return wild
