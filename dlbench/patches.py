"""Patches, for plugin authors: drawing them, and restoring an array from their codes.

The "image" of these functions may be a recording or a volume too. A patch has as many dimensions.
"""

from .data.restoring import GAIN, external_set, grid, restore, sample, tolerance_for, training_set
from .data.sampling import usual_shape
from .kernels.flat_patches import flat_corners, line_starts

__all__ = [
    "GAIN",
    "external_set",
    "flat_corners",
    "grid",
    "line_starts",
    "restore",
    "sample",
    "tolerance_for",
    "training_set",
    "usual_shape",
]
