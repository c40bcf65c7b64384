"""Splitting an array into the planes that denoisers are given, and putting it back together.

An array here has shape (*sides, bands), and is a recording, an image or a volume. A plane is one
band, or one principal axis of the bands. `dlbench.denoise` and the tasks both come through here, so
the tasks measure what users call.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from dlbench.core.errors import NotApplicable
from dlbench.core.interfaces import Denoiser
from dlbench.kernels.arrays import Array

from . import many_bands, noise, sampling, wild_values
from .channels import FEW_BANDS, KINDS

CLEAN_BAND = 0.25
"""A band with less than this share of the others' noise, such as alpha, is treated as clean."""
EMPTY_AXIS = 0.1
"""A colour axis whose patches vary by less than this share of the noise is treated as clean."""
MIXING_SLACK = 1.2
"""The factor by which estimates of the noise on the axes may pass those on the bands."""
RESOLVED = 80
"""Noise below this many epsilons of the picture's range is lost in a denoiser's rounding."""


@dataclass(frozen=True)
class Plane:
    """What a denoiser is given: float pixels, in units where white is about 255."""

    noisy: Array
    sigma: float
    """Zero if the noise is too weak for the denoiser's precision."""
    peak: float
    method: Literal["denoise_image", "denoise_axes"] = "denoise_image"
    """The method of a denoiser that takes it."""
    share: float = 1.0
    """How much of the array's work it is."""


Change = Callable[[Plane], Array]
"""A function that returns the denoised plane minus the noisy one."""


class _Axes(NamedTuple):
    """The axes that hold noise, as rows: to get each from the bands, and to put it back."""

    there: Array
    back: Array
    sigmas: Array


def as_taken(bands: Array, method: object) -> Array:
    """The array as this method takes it. A denoiser of volumes takes an image's bands as depth."""
    dimensions = bands.ndim - 1
    if not isinstance(method, Denoiser) or dimensions in method.dimensions:
        return bands
    if dimensions == 2 and bands.shape[-1] > 1 and 3 in method.dimensions:
        return bands[..., None]
    raise NotApplicable(f"{method.name} does not denoise {KINDS[dimensions]}s")


def denoise_in_place(
    bands: Array, sigma: float | None, dtype: str, change: Change, method: object = None
) -> None:
    """Denoise contiguous floats by a `method` that computes in `dtype`.

    The bands are turned to their principal axes, and each axis that holds noise is a plane. A
    denoiser with `denoise_axes` is given all of those at once. One that `takes_colour` is given
    three as the bands that they came from.
    """
    wild = wild_values.tame(bands, sigma)
    levels = _band_levels(bands, sigma)
    noisy = np.flatnonzero(levels).tolist() if len(levels) > 1 else [0]
    if len(noisy) == 1:
        bands[..., noisy[0]] += _changed(bands[..., noisy[0]], levels[noisy[0]], dtype, change)
    elif noisy:
        axes = _noisy_axes(bands, levels, sigma)
        is_colour = bands.ndim == 3 and len(noisy) == len(axes.sigmas) == 3
        if is_colour and getattr(method, "takes_colour", False):
            level = np.median(levels[noisy])
            bands[..., noisy] += _changed(bands[..., noisy], level, dtype, change, 2)
        elif _takes_axes(method) and _are_alike(axes.sigmas):
            _change_together(bands, axes, dtype, change)
        else:
            _change_in_turn(bands, axes, dtype, change)
    for band, (where, values) in enumerate(wild):
        bands[..., band][where] = values


def _takes_axes(method: object) -> bool:
    return isinstance(method, Denoiser) and type(method).denoise_axes is not Denoiser.denoise_axes


def _are_alike(sigmas: Array) -> bool:
    """Whether several axes have about the same noise. A nearly clean one would rule the rest."""
    return len(sigmas) > 1 and sigmas.max() < 2 * sigmas.min()


def _change_in_turn(bands: Array, axes: _Axes, dtype: str, change: Change) -> None:
    def one(plane: Plane) -> Array:
        return change(replace(plane, share=1 / len(axes.sigmas)))

    for there, back, level in zip(*axes, strict=True):
        # The axes are orthogonal, so this leaves the others alone.
        bands += _changed(_along(bands, there), level, dtype, one)[..., None] * back


def _change_together(bands: Array, axes: _Axes, dtype: str, change: Change) -> None:
    sigma = float(axes.sigmas.max())
    scales = (sigma / axes.sigmas[:, None]).astype(bands.dtype)  # to give all the same noise
    stack = np.stack([_along(bands, there) for there in axes.there * scales])
    offsets, peaks = zip(*(_offset_and_peak(x, x.ndim) for x in stack), strict=True)
    plane, unit = _scaled(
        stack, np.reshape(offsets, (-1, *[1] * stack[0].ndim)), max(peaks), sigma, dtype
    )
    added = change(replace(plane, method="denoise_axes")) * bands.dtype.type(unit)
    bands += np.einsum("k...,kb->...b", added, axes.back / scales, optimize=True)


def estimate_level(bands: Array) -> float:
    """The noise of the typical band. Wild pixels in `bands` are overwritten."""
    wild_values.tame(bands, None)
    if bands.shape[-1] > FEW_BANDS:
        return _typical(_band_levels(bands, None))
    return _typical(np.array([noise.level(band) for band in np.moveaxis(bands, -1, 0)]))


def _typical(levels: Array) -> float:
    """Return the upper median of the bands' noise levels, so that a clean band cannot lower it."""
    return float(np.sort(levels)[len(levels) // 2])


def _band_levels(bands: Array, sigma: float | None) -> Array:
    """The noise of each band: `sigma` if it is given, and zero for a clean band."""
    count, spectra = bands.shape[-1], bands.reshape(-1, bands.shape[-1])
    if sigma is not None and count > FEW_BANDS:
        return np.where(np.ptp(spectra, axis=0) > 0, sigma, 0)
    if sigma is not None and (count == 1 or not noise.measurable(bands[..., 0])):
        return np.full(count, sigma)
    share = 1 if count <= FEW_BANDS else 0.1
    low, high = np.transpose([noise.bounds(band, share) for band in np.moveaxis(bands, -1, 0)])
    if count > FEW_BANDS:  # this is far more exact, but only an upper bound
        most = many_bands.unexplained(many_bands.covariance(spectra), len(spectra))
        return np.where((most < 1.5 * high) & (most > CLEAN_BAND * low), most, high)
    limit = CLEAN_BAND * (_typical(low) if sigma is None else min(sigma, high.max()))
    clean = (low if sigma is None else high) < limit
    if count in (2, 4) and bands.ndim == 3:  # an image's last band is often alpha
        flatter = noise.stillness(bands[..., -1]) - noise.stillness(bands[..., 0])
        clean[-1] |= low[-1] < limit or flatter > 0.3
    return np.where(clean, 0, low if sigma is None else sigma)


def _noisy_axes(bands: Array, levels: Array, sigma: float | None) -> _Axes:
    """The principal axes of the noisy bands. Of many bands, all but those is removed here."""
    # With each band divided by its level, the noise is the same along any axis.
    noisy, spectra = np.flatnonzero(levels), bands.reshape(-1, len(levels))
    scales = (levels[noisy] / levels.max()).astype(bands.dtype)
    if len(noisy) > FEW_BANDS:
        moments = many_bands.covariance(spectra)[np.ix_(noisy, noisy)]
        turn = many_bands.strong_axes(
            moments / np.outer(levels[noisy], levels[noisy]), len(spectra)
        )
    else:
        turn = _principal_axes(bands, noisy.tolist(), scales)
    there, back = np.zeros((2, len(turn), len(levels)), bands.dtype)
    there[:, noisy], back[:, noisy] = turn / scales, turn * scales
    if len(noisy) > FEW_BANDS:
        many_bands.drop_the_rest(spectra, there, back, levels)
        return _Axes(there, back, np.full(len(turn), levels.max()))
    sigmas = _axis_levels(bands, there, sigma)
    # Turning adds no noise. An axis only seems to have more if it mixes bands that are never quiet.
    if np.mean(sigmas**2) > (MIXING_SLACK * levels.max()) ** 2:
        sharing = np.sum(sigmas > levels.max() / 2)
        sigmas = np.minimum(sigmas, math.sqrt(len(sigmas) / sharing) * levels.max())
    return _Axes(there[sigmas > 0], back[sigmas > 0], sigmas[sigmas > 0])


def _axis_levels(bands: Array, axes: Array, sigma: float | None) -> Array:
    """Return the noise along each colour axis. Grey stored as colour has it all along one."""
    if sigma is None:
        return np.array([noise.level(_along(bands, axis)) for axis in axes])
    if not noise.measurable(bands[..., 0]):
        spreads = np.array([_along(bands, axis).std() for axis in axes])
    else:
        spreads = np.array([noise.spread(_along(bands, axis)) for axis in axes])
    live = spreads >= EMPTY_AXIS * min(sigma, spreads.max())
    return live * sigma * math.sqrt(len(axes) / live.sum())


def _along(bands: Array, axis: Array) -> Array:
    return np.einsum("...k,k->...", bands, axis)


def _principal_axes(bands: Array, chosen: list[int], scales: Array) -> Array:
    """Return the principal colour axes of the `chosen` bands, as rows, strongest first.

    They come from the differences between neighbouring blocks. The largest differences are capped,
    so that a few strong edges cannot decide the axes.
    """
    # Of a large image, strips of 16 rows from all over it are enough.
    rows = np.arange(len(bands)) // 16 % (bands[..., 0].size // 500_000 + 1) == 0
    means = _block_means(bands[rows], 2, bands.ndim - 1)[..., chosen] / scales
    ways = range(bands.ndim - 1)
    steps = np.concatenate([np.diff(means, axis=way).reshape(-1, len(chosen)) for way in ways])
    if not steps.any():
        return np.eye(len(chosen))
    sizes = np.linalg.norm(steps, axis=1, keepdims=True)
    steps /= np.maximum(sizes, np.quantile(sizes[sizes > 0], 0.9))
    return np.linalg.eigh(np.einsum("ni,nj->ij", steps, steps))[1].T[::-1]


def _block_means(pixels: Array, side: int, dimensions: int) -> Array:
    """Means of blocks over the first axes, which hold less noise. A tiny array has smaller ones."""
    sides = [min(side, *pixels.shape[:dimensions])] * dimensions
    shape = (*sides, *[1] * (pixels.ndim - dimensions))
    return sampling.tiles(pixels, shape).mean(
        tuple(range(pixels.ndim, 2 * pixels.ndim)), np.float64
    )


def _offset_and_peak(pixels: Array, dimensions: int) -> tuple[float, float]:
    means = _block_means(pixels, 4, dimensions)
    return float(means.mean()), float(np.ptp(means))


def _scaled(pixels: Array, mean: Any, peak: float, sigma: float, dtype: str) -> tuple[Plane, float]:
    """The pixels rescaled to a range of about 255, and the size of their new unit.

    The pixels of an ordinary 8-bit image stay as they are.
    """
    peak = max(peak, sigma) or 255.0
    # Powers of two, and offsets that are whole multiples of them, add no rounding.
    unit = 256.0 ** round(math.log(peak / 255, 256))
    offset = np.asarray(4096 * unit * np.round(mean / (4096 * unit)), pixels.dtype)
    resolved = sigma > RESOLVED * float(np.finfo(dtype).eps) * peak
    return Plane((pixels - offset) / unit, sigma / unit if resolved else 0.0, peak / unit), unit


def _changed(pixels: Array, sigma: float, dtype: str, change: Change, dimensions: int = 0) -> Array:
    """What `change` adds to the pixels. Any axis past their `dimensions` holds colours."""
    mean, peak = _offset_and_peak(pixels, dimensions or pixels.ndim)
    plane, unit = _scaled(pixels, mean, peak, float(sigma), dtype)
    return change(plane) * pixels.dtype.type(unit)
