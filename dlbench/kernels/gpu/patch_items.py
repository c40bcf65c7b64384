"""Cutting patches out and pasting them back, by CuPy's own indexing."""

from __future__ import annotations

import cupy as cp

from dlbench.kernels.arrays import Array, like


def _items(corners: Array, lines: Array, width: int) -> Array:
    """Where each patch's items lie in the flattened array."""
    offsets = (cp.asarray(lines)[:, None] + cp.arange(width)).ravel()
    return cp.asarray(corners)[:, None] + offsets


def cut(image: Array, corners: Array, lines: Array, width: int) -> tuple[Array, Array]:
    patches = like(image, image).ravel()[_items(corners, lines, width)]
    shifted = patches - patches[:, :1]
    shift = shifted.mean(axis=1)
    return shifted - shift[:, None], patches[:, 0] + shift


def paste(image: Array, corners: Array, lines: Array, patches: Array, means: Array) -> None:
    items = _items(corners, lines, patches.shape[1] // len(lines))
    cp.add.at(image.ravel(), items, patches + means[:, None])
