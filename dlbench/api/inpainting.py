"""`dlbench.inpaint`: filling in the missing values of an array, with a denoiser as the prior."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from dlbench.core import masks, validation
from dlbench.core.errors import InputError
from dlbench.core.interfaces import Context, Denoiser
from dlbench.core.outputs import checked_estimate
from dlbench.data import blocks, channels, holes, planes
from dlbench.data.channels import ChannelAxis
from dlbench.kernels.arrays import Array, like, read_only, to_host
from dlbench.plugin import registry

from .arguments import all_threads
from .denoising import DEFAULT_DENOISER
from .tensors import like_its_data

STEPS = 16
FIRST_SIGMA, LAST_SIGMA = 3.5, 0.35
"""The noise that the first and the last step assume, as multiples of a smooth fill's error."""
MOMENTUM = 0.65
"""The share of its last change that the estimate moves on by."""
FEEDBACK = 0.5
"""The share of what smoothing took from the known pixels that is added to them, and then fades."""
INTACT = 0.9
"""A band helps to fill another if it is known at this share of that one's missing pixels."""
TYPICAL_ERROR = 10.0
"""Planes are scaled to give a smooth fill this error, which 8-bit photographs roughly have."""


@like_its_data
def inpaint(
    image: Any,
    known: Any,
    algorithm: Any = None,
    *,
    channel_axis: ChannelAxis = "auto",
    seed: int | None = 0,
    threads: int | None = None,
    progress: Callable[[], object] = lambda: None,
    **settings: Any,
) -> Array:
    """Fill in the missing pixels of an image, recording or volume. Known ones come back unchanged.

    From a smooth fill, it alternates between denoising ever more gently and putting the known
    pixels back. The result is float32 or float64, neither rounded nor clipped. To complete separate
    signals, use `encode` with `mask=`, and `decode`.

    Args:
        image: An array as for `denoise`. Missing pixels may be NaN.
        known: True where a pixel is known. Its shape is the array's, with or without channels.
        algorithm: A denoiser. The default is "grouped".
        channel_axis: As for `denoise`.
        seed: Decides all randomness.
        threads: By default `OMP_NUM_THREADS`, or else every core.
        progress: Called after each of the 16 steps of each band and block.
        settings: The algorithm's parameters.
    """
    with all_threads(threads):
        given = validation.real_array(masks.plain_values(image), "image", values=False)
        axis = channels.settled(given.shape, channel_axis)
        seen = _known_in_shape(masks.booleans(known, "known"), given.shape, axis)
        result = masks.known_values(to_host(given), seen, "image")
        bands, seen = channels.last(result, axis), channels.last(seen, axis)
        denoiser = registry.resolve(Denoiser, algorithm or DEFAULT_DENOISER, settings)
        if "denoise_image" not in denoiser.methods():
            raise InputError(f"{denoiser.name} does not denoise images.")
        bands, seen = (planes.as_taken(x, denoiser) for x in (bands, seen))
        seed = None if seed is None else validation.count(seed, "seed", low=0)
        for block in blocks.blocks(bands.shape):
            for band in np.flatnonzero(~seen[block.wide].any(axis=tuple(range(seen.ndim - 1)))):
                raise InputError(f"No pixel of band {band}, or of a large part of it, is known.")

        def restored(plane: Array, where: Array) -> Array:
            return _inpaint_plane(plane, where, denoiser, np.random.default_rng(seed), progress)

        for block, part in blocks.copies(bands, bands.dtype):
            _fill_bands(part, seen[block.wide], restored)
            bands[block.place] = part[block.inner]
        return like(result, given)


def _known_in_shape(known: Array, shape: tuple[int, ...], axis: int | None) -> Array:
    """The mask in the array's shape. One without the channel axis holds for every channel."""
    if axis is not None and known.shape == shape[:axis] + shape[axis + 1 :]:
        return np.broadcast_to(np.expand_dims(known, axis), shape)
    if known.shape != shape:
        raise InputError(f"known has shape {known.shape}, but the image has shape {shape}.")
    return known


def _fill_bands(bands: Array, seen: Array, restored: Callable[..., Array]) -> None:
    if seen.all():
        return
    if bands.shape[-1] > 1 and (seen == seen[..., :1]).all():
        _along_principal_axes(bands, seen[..., 0], restored)
        return
    done: list[int] = []
    for band in np.argsort([-seen[..., x].sum() for x in range(seen.shape[-1])]).tolist():
        plane, known = bands[..., band], seen[..., band]
        if not known.all():
            intact = [x for x in done if seen[..., x][~known].mean() > INTACT]
            likely = _predicted(plane, known, bands[..., intact[: channels.FEW_BANDS]])
            plane[~known] = (likely + restored(plane - likely, known))[~known]
        done.append(band)


def _predicted(plane: Array, known: Array, others: Array) -> Array:
    """What other bands tell of this one, by least squares on its known pixels."""
    if not others.size or known.sum() < 20 * others.shape[-1]:
        return np.zeros_like(plane)
    centred = others - others[known].mean(axis=0, dtype=np.float64)
    step = known.sum() // 100_000 + 1
    wanted = plane[known][::step] - plane[known].mean(dtype=np.float64)
    return centred @ np.linalg.lstsq(centred[known][::step], wanted, rcond=1e-4)[0]


def _along_principal_axes(bands: Array, known: Array, restored: Callable[..., Array]) -> None:
    """Inpaint in place bands that miss the same pixels. Along these axes most detail is in one."""
    mean = bands[known].mean(axis=0, dtype=np.float64)
    sample = bands[known][:: known.sum() // 100_000 + 1] - mean
    filled, centred = np.tile(mean, (known.size - known.sum(), 1)), bands - mean
    for rank, axis in enumerate(np.linalg.eigh(sample.T @ sample)[1].T[::-1]):
        fill = restored if rank < channels.FEW_BANDS else _smoothly_filled
        filled += fill(centred @ axis, known)[~known][:, None] * axis
    bands[~known] = filled


def _smoothly_filled(plane: Array, known: Array) -> Array:
    """Enough for the faint axes of many bands. The fill works in float32, so it is scaled."""
    size = abs(plane[known]).max() or 1.0
    return holes.smooth_fill(plane * known / size, known) * size


def _inpaint_plane(
    plane: Array,
    known: Array,
    denoiser: Denoiser,
    rng: np.random.Generator,
    progress: Callable[[], object],
) -> Array:
    """One band with its unknown pixels filled in, in float64."""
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
