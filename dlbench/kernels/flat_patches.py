"""Patches of any number of dimensions, as lines of the flattened array that they are cut from."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .arrays import Array, namespace


def line_starts(sides: Sequence[int], shape: Sequence[int]) -> Array:
    """How far each line of a patch of this `shape` is from its corner, in an array of `sides`.

    A line runs along the last axis, and the distances count items of the flattened array.
    """
    return np.ravel_multi_index(tuple(np.indices([*shape[:-1], 1])), sides).ravel()


def flat_corners(sides: Sequence[int], corners: Sequence[Array]) -> Array:
    """The places in the flattened array of corners that are given with one array for each axis."""
    places = namespace(corners[0]).asarray(corners[0], np.int64)
    for side, along in zip(sides[1:], corners[1:], strict=True):
        places = places * side + namespace(along).asarray(along, np.int64)
    return places
