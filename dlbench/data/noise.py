"""Estimates of the white noise in a plane (one band of an image), and of its range of values."""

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
    return min(plane.shape[:2]) >= MIN_SIDE


def bounds(plane: Array) -> tuple[float, float]:
    """Return a low and a high estimate of the noise's standard deviation.

    The patches with the least energy at low frequencies are chosen, which does not bias their noise
    at high frequencies, and the noise is measured there (Ponomarenko and others, 2007). Noise has a
    flat spectrum, so a spectrum that still falls holds fine texture, and the two estimates then
    differ. The low one assumes that the spectrum would fall by as much again.
    """
    from scipy.fft import dctn

    sample = _sample(plane)
    if ((sample == sample.min()) | (sample == sample.max())).mean() > TWO_VALUED:
        return 0.0, 0.0
    squares = dctn(_live_patches(plane), axes=(1, 2), norm="ortho") ** 2
    frequency = np.add.outer(np.arange(SIDE), np.arange(SIDE))
    slanted = np.multiply.outer(np.arange(SIDE), np.arange(SIDE)) > 0  # unlike ramps and stripes
    coarse = squares[:, slanted & (frequency < 6)].sum(axis=1)
    weakest = squares[np.argsort(coarse)[:WEAKEST]]
    middle = _variance(weakest[:, slanted & ((frequency == 6) | (frequency == 7))])
    high = _variance(weakest[:, frequency >= 10])
    fall = max(middle - (1 + CHANCE) * high, 0) * (1 + CHANCE)
    return math.sqrt(max(min(middle, high) - fall, 0)), math.sqrt(min(middle, high))


def level(plane: Array) -> float:
    """Return the low estimate of `bounds`: denoising too little does less harm than too much."""
    return bounds(plane)[0]


def spread(plane: Array) -> float:
    """Return the median standard deviation within a patch. No noise is much above it."""
    return float(np.median(_live_patches(plane).std(axis=(1, 2))))


def stillness(plane: Array) -> float:
    """Return the share of pixels that equal their right-hand neighbour. Noise makes it small."""
    rows = plane[:: len(plane) // 256 + 1]
    return float(np.mean(rows[:, 1:] == rows[:, :-1]))


def _sample(plane: Array) -> Array:
    """Up to 100,000 pixels, at random so that no pattern of stripes can pick them."""
    if plane.size <= 100_000:
        return plane
    rng = np.random.default_rng(0)
    return plane[
        rng.integers(plane.shape[0], size=100_000), rng.integers(plane.shape[1], size=100_000)
    ]


def _variance(squares: Array) -> float:
    """The variance of Gaussian values, from the median of each row's mean square."""
    median_of_chi_square = (1 - 2 / (9 * squares.shape[1])) ** 3
    return float(np.median(squares.mean(axis=1))) / median_of_chi_square


def _live_patches(plane: Array) -> Array:
    """Draw patches, leaving out the clipped and the partly flat, which have lost their noise."""
    patches = sampling.draw([plane], (SIDE, SIDE), SAMPLE, np.random.default_rng(0))
    patches = patches.astype(np.float64)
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
