"""`dlbench.inpaint`: filling in the missing pixels of an image, with a denoiser as the prior."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from dlbench.core import masks, validation
from dlbench.core.errors import InputError
from dlbench.core.interfaces import Context, Denoiser
from dlbench.core.outputs import checked_estimate
from dlbench.data import holes
from dlbench.kernels.arrays import Array, like, read_only, to_host
from dlbench.plugin import registry

from .arguments import all_threads, image_shaped
from .denoising import DEFAULT_DENOISER

STEPS = 16
FIRST_SIGMA, LAST_SIGMA = 3.5, 0.35
"""The noise that the first and the last step assume, as multiples of a smooth fill's error."""
MOMENTUM = 0.65
"""The share of its last change that the estimate moves on by."""
FEEDBACK = 0.5
"""The share of what smoothing took from the known pixels that is added to them, and then fades."""
TYPICAL_ERROR = 10.0
"""Planes are scaled to give a smooth fill this error, which 8-bit photographs roughly have."""


def inpaint(
    image: Any,
    known: Any,
    algorithm: Any = None,
    *,
    seed: int | None = 0,
    threads: int | None = None,
    progress: Callable[[], object] = lambda: None,
    **settings: Any,
) -> Array:
    """Fill in an image's missing pixels. The known ones come back unchanged.

    From a smooth fill, it alternates between denoising ever more gently and putting the known
    pixels back. The result is float32 or float64, neither rounded nor clipped. To complete signals
    that are not images, use `encode` with `mask=`, and `decode`.

    Args:
        image: Of shape (height, width) or (height, width, bands). Missing pixels may be NaN.
        known: True where a pixel is known. Its shape is the image's, or (height, width).
        algorithm: A denoiser of images. The default is "grouped".
        seed: Decides all randomness.
        threads: By default `OMP_NUM_THREADS`, or else every core.
        progress: Called after each of the 16 steps of each band.
        settings: The algorithm's parameters.
    """
    with all_threads(threads):
        given = image_shaped(masks.plain_values(image))
        seen = masks.booleans(known, "known")
        if seen.shape not in (given.shape, given.shape[:2]):
            raise InputError(
                f"known has shape {seen.shape}, but the image has shape {given.shape}."
            )
        seen = np.broadcast_to(seen if seen.ndim == given.ndim else seen[..., None], given.shape)
        result = masks.known_values(to_host(given), seen, "image")
        bands, seen = np.atleast_3d(result), np.atleast_3d(seen)
        if not seen.any(axis=(0, 1)).all():
            raise InputError("No pixel of the image, or of one of its bands, is known.")
        denoiser = registry.resolve(Denoiser, algorithm or DEFAULT_DENOISER, settings)
        if "denoise_image" not in denoiser.methods():
            raise InputError(f"{denoiser.name} does not denoise images.")
        seed = None if seed is None else validation.count(seed, "seed", low=0)

        def restored(plane: Array, where: Array) -> Array:
            return _inpaint_plane(plane, where, denoiser, np.random.default_rng(seed), progress)

        if bands.shape[2] > 1 and (seen == seen[..., :1]).all():
            _along_principal_axes(bands, seen[..., 0], restored)
        else:
            for plane, where in zip(np.moveaxis(bands, 2, 0), np.moveaxis(seen, 2, 0), strict=True):
                plane[~where] = restored(plane, where)[~where]
        return like(result, given)


def _along_principal_axes(bands: Array, known: Array, restored: Callable[..., Array]) -> None:
    """Inpaint in place bands that miss the same pixels. Along these axes most detail is in one."""
    mean = bands[known].mean(axis=0, dtype=np.float64)
    sample = bands[known][:: known.sum() // 100_000 + 1] - mean
    filled = np.tile(mean, (known.size - known.sum(), 1))
    for axis in np.linalg.eigh(sample.T @ sample)[1].T:
        filled += restored((bands - mean) @ axis, known)[~known][:, None] * axis
    bands[~known] = filled


def _inpaint_plane(
    plane: Array,
    known: Array,
    denoiser: Denoiser,
    rng: np.random.Generator,
    progress: Callable[[], object],
) -> Array:
    """A grey image with its unknown pixels filled in, in float64."""
    centre, spread = np.median(plane[known]), float(np.ptp(plane[known]))
    if spread == 0 or known.all():
        return np.where(known, plane, np.float64(centre))
    target: Array = np.where(known, (plane - centre) / spread, 0).astype(np.float32)
    unit = max(holes.fill_error(target, known), 1e-4) / TYPICAL_ERROR
    target = (target / unit).astype(denoiser.dtype_for("float32"))
    context = Context(rng, peak=1 / unit)
    estimate = previous = holes.smooth_fill(target, known)
    feedback = np.zeros_like(target)
    for step, sigma in enumerate(TYPICAL_ERROR * np.geomspace(FIRST_SIGMA, LAST_SIGMA, STEPS)):
        ahead = estimate + MOMENTUM * (estimate - previous) + feedback
        smooth = denoiser.smooth_image(read_only(ahead), float(sigma), step, context)
        smooth = checked_estimate(smooth, target).astype(target.dtype, copy=False)
        feedback = FEEDBACK * (feedback + known * (target - smooth))
        estimate, previous = np.where(known, target, smooth), estimate
        progress()
    return centre + estimate.astype(np.float64) * (unit * spread)
