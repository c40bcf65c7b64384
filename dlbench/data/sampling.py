"""Drawing patches from recordings, images and volumes, to learn from or to test on."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dlbench.core.errors import NotApplicable
from dlbench.core.interfaces import Shape
from dlbench.kernels.arrays import Array

CELL = 4
"""The side, in patches, of the cells that are dealt whole to the training or held-out set."""
STRETCHES = 16
"""A long recording has this many cells. Sound changes so slowly that short ones would be alike."""
USUAL_SIDES = {1: 64, 2: 8, 3: 4}
"""The side of a patch by default, for each number of dimensions."""


def usual_shape(sides: Sequence[int]) -> Shape:
    """The default patch for an array with these sides: 64, 8x8 or 4x4x4, or as much as fits."""
    return tuple(min(side, USUAL_SIDES[len(sides)]) for side in sides)


def positions(sides: Sequence[int], shape: Shape) -> Shape:
    """How many places a patch can take along each axis of an array with these sides."""
    if len(sides) != len(shape):
        raise NotApplicable(f"a patch of shape {shape} does not suit data of shape {tuple(sides)}")
    if any(np.less(sides, shape)):
        raise NotApplicable(f"an array of shape {tuple(sides)} is smaller than a patch, {shape}")
    return tuple(side - own + 1 for side, own in zip(sides, shape, strict=True))


def centred(patches: Array, dimensions: int = 2) -> Array:
    """The patches in the last `dimensions` axes as rows, each with its mean removed."""
    rows = patches.reshape(-1, math.prod(patches.shape[-dimensions:]))
    rows = rows - rows[:, :1]  # so that a flat patch is exactly zero
    return rows - rows.mean(axis=1, keepdims=True)


def tiles(image: Array, shape: Shape) -> Array:
    """A view of the array as a grid of whole patches that do not overlap."""
    positions(image.shape, shape)
    return sliding_window_view(image, shape)[tuple(slice(None, None, side) for side in shape)]


def draw(regions: Sequence[Array], shape: Shape, count: int, rng: np.random.Generator) -> Array:
    """Up to `count` different patches, uniformly from all positions in the regions."""
    sides = (np.array([region.shape for region in regions]) - shape + 1).clip(0)
    sizes = sides.prod(axis=1)
    ends = np.cumsum(sizes)
    if ends[-1] == 0:
        raise NotApplicable(f"no part of the data is as large as a patch, {shape}")
    picks = rng.choice(ends[-1], min(count, ends[-1]), replace=False)
    owners = np.searchsorted(ends, picks, side="right")
    places = picks - (ends - sizes)[owners]
    patches = np.empty((len(picks), *shape), regions[0].dtype)
    order = np.argsort(owners, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(owners[order])) + 1):
        windows = sliding_window_view(regions[owners[rows[0]]], shape)
        patches[rows] = windows[np.unravel_index(places[rows], sides[owners[rows[0]]])]
    return patches


def split_patches(
    arrays: Sequence[Array],
    shape: Shape,
    n_train: int,
    n_test: int,
    rng: np.random.Generator,
    has_channels: bool = False,
) -> tuple[Array, Array]:
    """Training and held-out patches that share no item, yet come from all over every array.

    If the last axis holds channels, all those of one place or time stay on one side.
    """
    cells = [
        array[place]
        for array in arrays
        for place in _cells(array.shape, shape[:-1] if has_channels else shape)
    ]
    if len(cells) < 2:
        raise NotApplicable(f"the data is too small to hold out any patches of shape {shape}")
    cells = [cells[i] for i in rng.permutation(len(cells))]
    held = max(1, len(cells) // 4)
    # Held-out patches are drawn first, so they do not change with the training set's size.
    test = draw(cells[:held], shape, n_test, rng)
    return draw(cells[held:], shape, n_train, rng), test


def _cells(sides: Sequence[int], shape: Shape) -> list[tuple[slice, ...]]:
    """The cells that cover the first axes of an array, as many as the patch has."""
    lengths = [CELL * side for side in shape]
    if len(shape) == 1:
        lengths = [max(lengths[0], math.ceil(sides[0] / STRETCHES))]
    along = [
        [slice(start, start + length) for start in range(0, whole - side + 1, length)]
        for whole, side, length in zip(sides, shape, lengths, strict=False)
    ]
    return list(product(*along))
