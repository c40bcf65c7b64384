"""Estimates of the white noise in a plane, and of its range of values.

A plane is one channel of a recording, an image or a volume.
"""

from __future__ import annotations

import math

import numpy as np

from dlbench.kernels.arrays import Array

from . import sampling

SIDE = 8
MIN_SIDE = 12
"""A narrower image has too few patches to show its noise."""
SAMPLE, WEAKEST = 30_000, 1500
"""How many patches are drawn, and on how many of the least textured the noise is measured."""
CHANCE = 0.1
"""A fall in power from middle to high frequencies by less than this share may be chance."""
TAIL = 0.1
"""The share of a picture, at each end, that is left out of its robust range."""
TWO_VALUED = 0.99
"""With this share of its pixels black or white, a picture is a mask or a dither, and not noisy."""


def measurable(plane: Array) -> bool:
    return sorted(plane.shape)[-2] >= MIN_SIDE if plane.ndim > 1 else len(plane) >= MIN_SIDE**2


def bounds(plane: Array, share: float = 1.0) -> tuple[float, float]:
    """Return a low and a high estimate of the noise's standard deviation.

    The patches with the least energy at low frequencies are chosen, which does not bias their noise
    at high frequencies, and the noise is measured there (Ponomarenko and others, 2007). Noise has a
    flat spectrum, so a spectrum that still falls holds fine texture, and the two estimates then
    differ. The low one assumes that the spectrum would fall by as much again. It looks at this
    `share` of the usual number of patches.
    """
    from scipy.fft import dctn

    sample = _sample(plane)
    if ((sample == sample.min()) | (sample == sample.max())).mean() > TWO_VALUED:
        return 0.0, 0.0
    patches, sides = _live_patches(plane, share), (SIDE, SIDE) if plane.ndim > 1 else (SIDE**2,)
    spectra = dctn(patches.reshape(-1, *sides), axes=range(1, len(sides) + 1), norm="ortho")
    squares, (lows, middles, highs) = spectra**2, _frequencies(plane.ndim)
    count = round(share * WEAKEST)
    if plane.ndim == 1:  # a short recording has few quiet moments
        count = min(count, max(len(patches) // 20, 200))
    weakest = squares[np.argsort(squares[:, lows].sum(axis=1))[:count]]
    middle, high = _variance(weakest[:, middles]), _variance(weakest[:, highs])
    fall = max(middle - (1 + CHANCE) * high, 0) * (1 + CHANCE)
    return math.sqrt(max(min(middle, high) - fall, 0)), math.sqrt(min(middle, high))


def _frequencies(dimensions: int) -> tuple[Array, Array, Array]:
    """Which cosines of a patch count as low, middle and high."""
    if dimensions == 1:
        frequency = np.arange(SIDE**2)
        return (frequency > 1) & (frequency < 24), abs(frequency - 31.5) < 8, frequency >= 48
    frequency = np.add.outer(np.arange(SIDE), np.arange(SIDE))
    slanted = np.multiply.outer(np.arange(SIDE), np.arange(SIDE)) > 0  # unlike ramps and stripes
    return slanted & (frequency < 6), slanted & (frequency // 2 == 3), frequency >= 10


def level(plane: Array) -> float:
    """Return the low estimate of `bounds`: denoising too little does less harm than too much."""
    return bounds(plane)[0]


def spread(plane: Array) -> float:
    """Return the median standard deviation within a patch. No noise is much above it."""
    return float(np.median(_live_patches(plane).std(axis=(1, 2))))


def stillness(plane: Array) -> float:
    """Return the share of pixels that equal their right-hand neighbour. Noise makes it small."""
    rows = plane.reshape(-1, plane.shape[-1])
    rows = rows[:: len(rows) // 256 + 1]
    return float(np.mean(rows[:, 1:] == rows[:, :-1]))


def _sample(plane: Array) -> Array:
    """Up to 100,000 pixels, at random so that no pattern of stripes can pick them."""
    if plane.size <= 100_000:
        return plane
    rng = np.random.default_rng(0)
    return plane[tuple(rng.integers(side, size=100_000) for side in plane.shape)]


def _variance(squares: Array) -> float:
    """The variance of Gaussian values, from the median of each row's mean square."""
    median_of_chi_square = (1 - 2 / (9 * squares.shape[1])) ** 3
    return float(np.median(squares.mean(axis=1))) / median_of_chi_square


def _live_patches(plane: Array, share: float = 1.0) -> Array:
    """Draw patches, leaving out the clipped and the partly flat, which have lost their noise.

    Those of a volume are flat, along its two longest sides. Those of a recording are folded.
    """
    longest = np.argsort(plane.shape, kind="stable")[-2:]
    shape = [SIDE ** (3 - len(longest)) if axis in longest else 1 for axis in range(plane.ndim)]
    drawn = sampling.draw([plane], tuple(shape), round(share * SAMPLE), np.random.default_rng(0))
    patches = drawn.reshape(-1, SIDE, SIDE).astype(np.float64)
    black, white = np.quantile(patches[:, 0], [0.001, 0.999])
    clipped = ((patches <= black) | (patches >= white)).mean(axis=(1, 2)) > 0.1
    flat_rows = (patches == patches[:, :, :1]).all(axis=2).any(axis=1)
    flat_columns = (patches == patches[:, :1, :]).all(axis=1).any(axis=1)
    live = ~(clipped | flat_rows | flat_columns)
    return patches[live] if live.mean() > 0.02 else patches


def robust_range(plane: Array) -> tuple[float, float]:
    """Return a dark and a bright level of the plane, unaffected by hot pixels and fill values."""
    sample = _sample(plane)
    inner = sample[(sample > sample.min()) & (sample < sample.max())]
    low, high = np.quantile(inner if inner.size else sample, [TAIL, 1 - TAIL], method="nearest")
    return float(low), float(high)
