"""The last step on a grey image: smooth what is nearly flat, and give back lost texture.

Arrays are in units of the noise's deviation. The constants were fitted by least squares on
photographs of `photos` and `sipi`.
"""

import numpy as np
from scipy.ndimage import gaussian_filter

from dlbench import Array

BLOTCH_WIDTH, BLOTCH_DEPTH = 4, 0.11
"""Patches are too small to see noise at this scale, in pixels, so it stays as blotches so deep."""
GRAIN_WIDTH, REGION_WIDTH = 1, 3
GRAIN_NOISE = 1 / (4 * np.pi * GRAIN_WIDTH**2)
"""The variance that white noise has after a blur of GRAIN_WIDTH."""
RETURNED, MOST_EXCESS = 0.06, 3
"""This share of the removed grain goes back for each unit of its variance beyond the noise's."""


def finished(noisy: Array, estimate: Array) -> Array:
    to_blurred = gaussian_filter(estimate, BLOTCH_WIDTH) - estimate
    flatness = np.exp(-gaussian_filter(to_blurred**2, BLOTCH_WIDTH) / BLOTCH_DEPTH**2)
    grain = gaussian_filter(noisy - estimate, GRAIN_WIDTH)
    excess = np.minimum(gaussian_filter(grain**2, REGION_WIDTH) / GRAIN_NOISE - 1, MOST_EXCESS)
    return estimate + flatness * to_blurred + RETURNED * excess * grain
