"""Cutting an image into patches, and adding patches back into an image."""

from __future__ import annotations

import numpy as np

from dlbench.kernels.arrays import Array
from dlbench.kernels.simd.blocks import readable
from dlbench.kernels.simd.compiler import kernel


def cut(image: Array, shape: tuple[int, int], tops: Array, lefts: Array) -> tuple[Array, Array]:
    image = readable(image)
    patches = np.empty((len(tops), shape[0] * shape[1]), image.dtype)
    means = np.empty(len(tops), image.dtype)
    _cut(image, readable(tops, np.uintp), readable(lefts, np.uintp), shape[1], patches, means)
    return patches, means


def paste(
    image: Array, shape: tuple[int, int], tops: Array, lefts: Array, patches: Array, means: Array
) -> None:
    corners = readable(tops, np.uintp), readable(lefts, np.uintp)
    _paste(image, *corners, shape[1], readable(patches, image.dtype), readable(means, image.dtype))


@kernel
def _cut(image: Array, tops: Array, lefts: Array, width: int, patches: Array, means: Array) -> None:
    height = patches.shape[1] // width
    for k in range(len(tops)):
        patch, window = patches[k], image[tops[k] :, lefts[k] :]
        # Summing differences from one pixel leaves a flat patch exactly zero.
        corner, offset = window[0, 0], 0.0
        for i in range(height):
            line = image.dtype.type(0)
            for j in range(width):
                patch[np.uintp(i * width + j)] = window[i, j] - corner
                line += window[i, j] - corner
            offset += line
        shift = image.dtype.type(offset / len(patch))
        for j in range(len(patch)):
            patch[j] -= shift
        means[k] = corner + shift


@kernel
def _paste(
    image: Array, tops: Array, lefts: Array, width: int, patches: Array, means: Array
) -> None:
    height = patches.shape[1] // width
    for k in range(len(tops)):
        window = image[tops[k] :, lefts[k] :]
        for i in range(height):
            for j in range(width):
                window[i, j] += patches[k, np.uintp(i * width + j)] + means[k]
