"""Denoising an array patch by patch: what to learn from, and how the array is put back together."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce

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
BANDS = {1: 8192, 2: 16, 3: 4}
"""The positions along the first axis that one thread takes at a time, by number of dimensions."""
PIECE_ITEMS = {"cpu": 1 << 19, "gpu": 1 << 25}
"""The pixels of the patches that are held at once, so memory does not grow with the image."""


def sample(image: Array, shape: Shape, count: int, rng: np.random.Generator) -> Array:
    """Up to `count` different patches of the image, as rows with their means removed."""
    places = sampling.positions(image.shape, shape)
    picks = rng.choice(math.prod(places), min(count, math.prod(places)), replace=False)
    return dispatch.cut(image, shape, *np.unravel_index(picks, places))[0]


def training_set(image: Array, shape: Shape, seed: int | None, count: int = N_PATCHES) -> Array:
    """Return the patches of a noisy image that every learner is given for this `seed`."""
    return sample(image, shape, count, data_rng(seed, 2))


def external_set(
    photos: Sequence[Array], shape: Shape, seed: int | None, count: int = N_EXTERNAL
) -> Array:
    """Draw the clean patches that a composite method learns its external dictionary from.

    White is 1 in `photos`, and 255 in the patches.
    """
    if len(shape) != 2:
        raise NotApplicable("it learns from photographs too, so it denoises only images")
    return 255 * sampling.centred(sampling.draw(photos, shape, count, data_rng(seed)))


def grid(positions: int, stride: int) -> Array:
    """Every `stride`-th position and the last, so that no pixel is left out."""
    return np.append(np.arange(0, positions - 1, stride), positions - 1)


def tolerance_for(sigma: float, shape: Shape, gain: float = GAIN) -> float:
    """Return `gain` times the expected norm of noise of deviation `sigma` in one patch."""
    return gain * sigma * math.prod(shape) ** 0.5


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
    xp, image, size = namespace(image), like(image, image), math.prod(shape)
    starts = [
        grid(count, min(stride, side))
        for count, side in zip(sampling.positions(image.shape, shape), shape, strict=True)
    ]
    most, atoms = min(max_atoms or size, *dictionary.shape), dictionary.atoms
    piece = max(PIECE_ITEMS["gpu" if on_gpu(image) else "cpu"] // size, 4096)

    def band(rows: slice) -> tuple[int, Array]:
        first = int(starts[0][rows][0])
        own = [starts[0][rows] - first, *starts[1:]]
        strip, counts = image[first : first + own[0][-1] + shape[0]], [len(x) for x in own]
        sums, count = xp.zeros_like(strip), math.prod(counts)
        with use_threads(1):
            for places in np.array_split(np.arange(count), -(-count // piece)):
                corners = list(map(np.take, own, np.unravel_index(places, counts)))
                patches, means = dispatch.cut(strip, shape, *corners)
                codes = checked_codes(
                    dictionary.encode(patches, most, tolerance), (len(patches), len(atoms)), most
                )
                estimates = dictionary.with_bias(dispatch.decode(codes, atoms))
                dispatch.paste(sums, shape, *corners, estimates, means)
        return first, sums

    total, across = image * image.dtype.type(noisy_weight), math.prod(map(len, starts[1:]))
    height = max(piece // across, 1) if on_gpu(image) else BANDS[len(shape)]
    with use_threads(1 if on_gpu(image) else None):
        for first, sums in map_batches(band, len(starts[0]), height):
            total[first : first + len(sums)] += sums
    uses = (like(_uses(own, side), image) for own, side in zip(starts, shape, strict=True))
    total /= reduce(lambda x, y: x[..., None] * y, uses) + image.dtype.type(noisy_weight)
    return total


def _uses(starts: Array, side: int) -> Array:
    """How many patches with these starts cover each place along one axis."""
    changes = np.zeros(starts[-1] + side + 1, np.int32)
    changes[starts] += 1
    changes[starts + side] -= 1
    return np.cumsum(changes[:-1])
