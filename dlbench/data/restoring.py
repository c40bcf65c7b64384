"""Denoising an image patch by patch: what to learn from, and how the image is put back together."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from dlbench.core.datasets import data_rng
from dlbench.core.dictionary import Dictionary
from dlbench.core.errors import NotApplicable
from dlbench.core.interfaces import Shape
from dlbench.core.outputs import checked_codes
from dlbench.kernels import dispatch
from dlbench.kernels.arrays import Array, like, namespace, on_gpu
from dlbench.kernels.threads import map_batches, use_threads

from . import sampling

GAIN = 1.15
"""A patch is coded until its residual is this multiple of the norm that its noise should have."""
N_PATCHES, N_EXTERNAL = 4000, 8192
"""How many noisy patches a learner gets, and how many clean ones a composite method also gets."""
BAND = 16
"""Rows of patches that one thread takes at a time."""
PIECE_ITEMS = {"cpu": 1 << 19, "gpu": 1 << 25}
"""The pixels of the patches that are held at once, so memory does not grow with the image."""


def _positions(image: Array, shape: Shape) -> Shape:
    if image.shape[0] < shape[0] or image.shape[1] < shape[1]:
        raise NotApplicable(f"an image of shape {image.shape} is smaller than a patch, {shape}")
    return image.shape[0] - shape[0] + 1, image.shape[1] - shape[1] + 1


def sample(image: Array, shape: Shape, count: int, rng: np.random.Generator) -> Array:
    """Up to `count` different patches of the image, as rows with their means removed."""
    rows, columns = _positions(image, shape)
    picks = rng.choice(rows * columns, min(count, rows * columns), replace=False)
    return dispatch.cut(image, shape, *np.divmod(picks, columns))[0]


def training_set(image: Array, shape: Shape, seed: int | None, count: int = N_PATCHES) -> Array:
    """Return the patches of a noisy image that every learner is given for this `seed`."""
    return sample(image, shape, count, data_rng(seed, 2))


def external_set(
    photos: Sequence[Array], shape: Shape, seed: int | None, count: int = N_EXTERNAL
) -> Array:
    """Draw the clean patches that a composite method learns its external dictionary from.

    White is 1 in `photos`, and 255 in the patches.
    """
    return 255 * sampling.centred(sampling.draw(photos, shape, count, data_rng(seed)))


def grid(positions: int, stride: int) -> Array:
    """Every `stride`-th position and the last, so that no pixel is left out."""
    return np.unique(np.append(np.arange(0, positions, stride), positions - 1))


def tolerance_for(sigma: float, shape: Shape, gain: float = GAIN) -> float:
    """Return `gain` times the expected norm of noise of deviation `sigma` in one patch."""
    return gain * sigma * (shape[0] * shape[1]) ** 0.5


def restore(
    image: Array,
    dictionary: Dictionary,
    shape: Shape,
    tolerance: float,
    max_atoms: int | None = None,
    stride: int = 1,
    noisy_weight: float = 0.0,
) -> Array:
    """Code every patch to `tolerance`, restore its mean, and average where patches overlap.

    `max_atoms` is all the pixels of a patch by default. The image itself joins each average
    with `noisy_weight`, where a patch has weight one. `stride` is capped at the patch's size.
    """
    xp, image, size = namespace(image), like(image, image), shape[0] * shape[1]
    tops, lefts = (
        grid(n, min(stride, side)) for n, side in zip(_positions(image, shape), shape, strict=True)
    )
    most = min(max_atoms or size, *dictionary.shape)
    atoms, piece = (
        dictionary.atoms,
        max(PIECE_ITEMS["gpu" if on_gpu(image) else "cpu"] // size, 4096),
    )

    def band(rows: slice) -> tuple[int, Array]:
        first = int(tops[rows][0])
        strip = image[first : tops[rows][-1] + shape[0]]
        sums, count = xp.zeros_like(strip), len(tops[rows]) * len(lefts)
        with use_threads(1):
            for places in np.array_split(np.arange(count), -(-count // piece)):
                down, across = np.divmod(places, len(lefts))
                corners = tops[rows][down] - first, lefts[across]
                patches, means = dispatch.cut(strip, shape, *corners)
                codes = checked_codes(
                    dictionary.encode(patches, most, tolerance), (len(patches), len(atoms)), most
                )
                estimates = dictionary.with_bias(dispatch.decode(codes, atoms))
                dispatch.paste(sums, shape, *corners, estimates, means)
        return first, sums

    total = image * image.dtype.type(noisy_weight)
    height = max(piece // len(lefts), 1) if on_gpu(image) else BAND
    with use_threads(1 if on_gpu(image) else None):
        for first, sums in map_batches(band, len(tops), height):
            total[first : first + len(sums)] += sums
    down, across = (
        like(np.convolve(np.bincount(starts), np.ones(side)), image)
        for starts, side in ((tops, shape[0]), (lefts, shape[1]))
    )
    total /= down[:, None] * across + image.dtype.type(noisy_weight)
    return total
