"""Cutting an array into patches, and adding patches back. `flat_patches` says where they lie."""

from __future__ import annotations

import numpy as np

from dlbench.kernels.arrays import Array
from dlbench.kernels.simd.blocks import readable
from dlbench.kernels.simd.compiler import kernel


def cut(image: Array, corners: Array, lines: Array, width: int) -> tuple[Array, Array]:
    patches = np.empty((len(corners), len(lines) * width), image.dtype)
    means = np.empty(len(corners), image.dtype)
    places = readable(corners, np.uintp), readable(lines, np.uintp)
    _cut(readable(image).reshape(-1), *places, patches, means)
    return patches, means


def paste(image: Array, corners: Array, lines: Array, patches: Array, means: Array) -> None:
    places = readable(corners, np.uintp), readable(lines, np.uintp)
    values = readable(patches, image.dtype), readable(means, image.dtype)
    _paste(image.reshape(-1), *places, *values)


@kernel
def _cut(items: Array, corners: Array, lines: Array, patches: Array, means: Array) -> None:
    width = np.uintp(patches.shape[1] // len(lines))
    for k in range(len(corners)):
        # Summing differences from one item leaves a flat patch exactly zero.
        patch, first, offset = patches[k], items[corners[k]], 0.0
        for i in range(len(lines)):
            source, target, line = corners[k] + lines[i], np.uintp(i) * width, items.dtype.type(0)
            for j in range(width):
                patch[target + j] = items[source + j] - first
                line += items[source + j] - first
            offset += line
        shift = items.dtype.type(offset / len(patch))
        for j in range(len(patch)):
            patch[j] -= shift
        means[k] = first + shift


@kernel
def _paste(items: Array, corners: Array, lines: Array, patches: Array, means: Array) -> None:
    width = np.uintp(patches.shape[1] // len(lines))
    for k in range(len(corners)):
        for i in range(len(lines)):
            source, target = np.uintp(i) * width, corners[k] + lines[i]
            for j in range(width):
                items[target + j] += patches[k, source + j] + means[k]
