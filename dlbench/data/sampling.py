"""Drawing patches from images, to learn from or to test on."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dlbench.core.errors import NotApplicable
from dlbench.core.interfaces import Shape
from dlbench.kernels.arrays import Array

CELL = 4
"""The side, in patches, of the squares that are dealt whole to the training or held-out set."""


def centred(patches: Array) -> Array:
    """Patches as rows, each with its mean removed."""
    rows = patches.reshape(-1, patches.shape[-2] * patches.shape[-1])
    rows = rows - rows[:, :1]  # so that a flat patch is exactly zero
    return rows - rows.mean(axis=1, keepdims=True)


def tiles(image: Array, shape: Shape) -> Array:
    """A view of the image as a grid of whole patches that do not overlap."""
    if image.shape[0] < shape[0] or image.shape[1] < shape[1]:
        raise NotApplicable(f"an image of shape {image.shape} is smaller than a patch, {shape}")
    return sliding_window_view(image, shape)[:: shape[0], :: shape[1]]


def draw(regions: Sequence[Array], shape: Shape, count: int, rng: np.random.Generator) -> Array:
    """Up to `count` different patches, uniformly from all positions in the regions."""
    heights, widths = (np.array([region.shape for region in regions]) - shape + 1).clip(0).T
    ends = np.cumsum(heights * widths)
    if ends[-1] == 0:
        raise NotApplicable(f"no image is as large as a patch, {shape}")
    picks = rng.choice(ends[-1], min(count, ends[-1]), replace=False)
    owners = np.searchsorted(ends, picks, side="right")
    tops, lefts = np.divmod(picks - (ends - heights * widths)[owners], widths[owners])
    patches = np.empty((len(picks), *shape), regions[0].dtype)
    order = np.argsort(owners, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(owners[order])) + 1):
        patches[rows] = sliding_window_view(regions[owners[rows[0]]], shape)[
            tops[rows], lefts[rows]
        ]
    return patches


def split_patches(
    images: Sequence[Array], shape: Shape, n_train: int, n_test: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Training and held-out patches that share no pixel, yet come from all over every image."""
    height, width = CELL * shape[0], CELL * shape[1]
    cells = [
        image[top : top + height, left : left + width]
        for image in images
        for top in range(0, image.shape[0] - shape[0] + 1, height)
        for left in range(0, image.shape[1] - shape[1] + 1, width)
    ]
    if len(cells) < 2:
        raise NotApplicable(f"the images are too small to hold out any patches of shape {shape}")
    cells = [cells[i] for i in rng.permutation(len(cells))]
    held = max(1, len(cells) // 4)
    # Held-out patches are drawn first, so they do not change with the training set's size.
    test = draw(cells[:held], shape, n_test, rng)
    return draw(cells[held:], shape, n_train, rng), test
