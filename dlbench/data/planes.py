"""Splitting an image into the grey planes that denoisers are given, and putting it back together.

`dlbench.denoise` and the image task both come through here, so the task measures what users call.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dlbench.kernels.arrays import Array

from . import noise, sampling

WILD_SIGMAS = 100
"""A pixel is wild, like a hot pixel or a fill value, if it is far outside the picture's range.

It must be outside by more than the width of that range, and by more than this many sigmas.
"""
OBJECT_SIGMAS = 20_000
"""A solid area of wild pixels within this many sigmas of the range is an object in the picture."""
CLEAN_BAND = 0.25
"""A band with less than this share of the others' noise, such as alpha, is treated as clean."""
EMPTY_AXIS = 0.1
"""A colour axis whose patches vary by less than this share of the noise is treated as clean."""
RESOLVED = 80
"""Noise below this many epsilons of the picture's range is lost in a denoiser's rounding."""


@dataclass(frozen=True)
class Plane:
    """What a denoiser is given: float pixels, in units where white is about 255."""

    noisy: Array
    sigma: float
    """Zero if the noise is too weak for the denoiser's precision."""
    peak: float


Change = Callable[[Plane], Array]
"""A function that returns the denoised plane minus the noisy one."""


def denoise_in_place(
    bands: Array, sigma: float | None, dtype: str, change: Change, takes_colour: bool = False
) -> None:
    """Denoise floats of shape (height, width, bands) by a method that computes in `dtype`.

    The bands are turned to their principal axes, and each axis that holds noise is a plane. A
    method that `takes_colour` is given three noisy axes at once, as the bands that they came from.
    """
    wild = _tame(bands, sigma)
    levels = _band_levels(bands, sigma)
    noisy = np.flatnonzero(levels).tolist() if len(levels) > 1 else [0]
    if len(noisy) == 1:
        bands[..., noisy[0]] += _changed(bands[..., noisy[0]], levels[noisy[0]], dtype, change)
    elif noisy:
        # With each band divided by its level, the noise is the same along any axis.
        scales = (levels[noisy] / levels.max()).astype(bands.dtype)
        axes = np.zeros((2, len(noisy), len(levels)), bands.dtype)
        turn = _principal_axes(bands, noisy, scales)
        axes[0][:, noisy], axes[1][:, noisy] = turn / scales, turn * scales
        sigmas = _axis_levels(bands, axes[0], sigma)
        if takes_colour and len(noisy) == 3 and sigmas.all():
            bands[..., noisy] += _changed(
                bands[..., noisy], np.median(levels[noisy]), dtype, change
            )
        else:
            for there, back, level in zip(*axes[:, sigmas > 0], sigmas[sigmas > 0], strict=True):
                added = _changed(_along(bands, there), level, dtype, change)
                for band in noisy:  # the axes are orthogonal, so this leaves the others alone
                    bands[..., band] += back[band] * added
    for band, (where, values) in enumerate(wild):
        bands[..., band][where] = values


def estimate_level(bands: Array) -> float:
    """The noise of the typical band. Wild pixels in `bands` are overwritten."""
    _tame(bands, None)
    return _typical(np.array([noise.level(band) for band in np.moveaxis(bands, 2, 0)]))


def _typical(levels: Array) -> float:
    """Return the upper median of the bands' noise levels, so that a clean band cannot lower it."""
    return float(np.sort(levels)[len(levels) // 2])


def _band_levels(bands: Array, sigma: float | None) -> Array:
    """The noise of each band: `sigma` if it is given, and zero for a clean band."""
    count = bands.shape[2]
    if sigma is not None and (count == 1 or not noise.measurable(bands)):
        return np.full(count, sigma)
    low, high = np.transpose([noise.bounds(band) for band in np.moveaxis(bands, 2, 0)])
    limit = CLEAN_BAND * (_typical(low) if sigma is None else min(sigma, high.max()))
    clean = (low if sigma is None else high) < limit
    if count in (2, 4):  # the last band is often alpha, so weaker evidence marks it as clean
        flatter = noise.stillness(bands[..., -1]) - noise.stillness(bands[..., 0])
        clean[-1] |= low[-1] < limit or flatter > 0.3
    return np.where(clean, 0, low if sigma is None else sigma)


def _axis_levels(bands: Array, axes: Array, sigma: float | None) -> Array:
    """Return the noise along each colour axis. Grey stored as colour has it all along one."""
    if sigma is None:
        return np.array([noise.level(_along(bands, axis)) for axis in axes])
    if not noise.measurable(bands):
        spreads = np.array([_along(bands, axis).std() for axis in axes])
    else:
        spreads = np.array([noise.spread(_along(bands, axis)) for axis in axes])
    live = spreads >= EMPTY_AXIS * min(sigma, spreads.max())
    return live * sigma * math.sqrt(len(axes) / live.sum())


def _along(bands: Array, axis: Array) -> Array:
    return np.einsum("ijk,k->ij", bands, axis)


def _principal_axes(bands: Array, chosen: list[int], scales: Array) -> Array:
    """Return the principal colour axes of the `chosen` bands, as rows, strongest first.

    They come from the differences between neighbouring blocks. The largest differences are capped,
    so that a few strong edges cannot decide the axes.
    """
    # Of a large image, strips of 16 rows from all over it are enough.
    rows = np.arange(len(bands)) // 16 % (bands.shape[0] * bands.shape[1] // 500_000 + 1) == 0
    means = _block_means(bands[rows], 2)[..., chosen] / scales
    steps = np.concatenate([np.diff(means, axis=way).reshape(-1, len(chosen)) for way in (0, 1)])
    if not steps.any():
        return np.eye(len(chosen))
    sizes = np.linalg.norm(steps, axis=1, keepdims=True)
    steps /= np.maximum(sizes, np.quantile(sizes[sizes > 0], 0.9))
    return np.linalg.eigh(np.einsum("ni,nj->ij", steps, steps))[1].T[::-1]


def _block_means(pixels: Array, side: int) -> Array:
    """Means of square blocks, which hold less noise. A tiny image has smaller blocks."""
    side = min(side, *pixels.shape[:2])
    planes = np.moveaxis(np.atleast_3d(pixels), 2, 0)
    return np.dstack([sampling.tiles(x, (side, side)).mean((2, 3), np.float64) for x in planes])


def _tame(bands: Array, sigma: float | None) -> list[tuple[Any, Array]]:
    """Overwrite each wild pixel with the nearest pixel that is not wild.

    Hot pixels and fill values are not noise, and would upset what a denoiser learns. Returns the
    positions and old values of those pixels in each band, so that they can be put back.
    """
    from scipy.ndimage import distance_transform_edt

    replaced = []
    for plane in np.moveaxis(bands, 2, 0):
        wild = _wild(plane, sigma)
        where = np.nonzero(wild)
        replaced.append((where, plane[where]))
        if len(where[0]):
            rows, columns = distance_transform_edt(
                wild, return_distances=False, return_indices=True
            )
            plane[where] = plane[rows[where], columns[where]]
    return replaced


def _wild(plane: Array, sigma: float | None) -> Array:
    """The pixels far outside the picture's range, other than those of a small, bright object."""
    from scipy.ndimage import binary_erosion, binary_propagation

    low, high = noise.robust_range(plane)
    deviation = (high - low) / 10 if sigma is None else sigma

    def outside(margin: float) -> Array:
        return (plane < np.float64(low - margin)) | (plane > np.float64(high + margin))

    wild = outside(max(high - low, WILD_SIGMAS * deviation))
    if wild.any():
        # An object is a solid area whose values vary, as those of a fill do not. One that is beyond
        # OBJECT_SIGMAS still counts as wild.
        near = wild & ~outside(max(high - low, OBJECT_SIGMAS * deviation))
        varied = near & (plane != np.roll(plane, 1, axis=1))
        wild &= ~binary_propagation(binary_erosion(varied, np.ones((3, 3))), mask=near)
    return wild


def _changed(pixels: Array, sigma: float, dtype: str, change: Change) -> Array:
    """Rescale `pixels` to a range of about 255, apply `change`, and scale its result back.

    The pixels of an ordinary 8-bit image are passed as they are.
    """
    means = _block_means(pixels, 4)
    peak = max(float(np.ptp(means)), float(sigma))
    if peak == 0:
        peak = 255.0
    # Powers of two, and offsets that are whole multiples of them, add no rounding.
    unit = 256.0 ** round(math.log(peak / 255, 256))
    offset = 4096 * unit * round(float(means.mean()) / (4096 * unit))
    resolved = sigma > RESOLVED * float(np.finfo(dtype).eps) * peak
    plane = Plane((pixels - offset) / unit, float(sigma) / unit if resolved else 0.0, peak / unit)
    return change(plane) * pixels.dtype.type(unit)
