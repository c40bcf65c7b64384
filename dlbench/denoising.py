"""`dlbench.denoise`: any denoiser, learner or dictionary, on a grey or colour image."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from . import api, devices, parameters, patches, registry, sampling, training, validation
from .dictionaries import Dictionary, Separable, as_dictionary
from .errors import InputError
from .interfaces import Algorithm, Context, Dataset, Denoiser, Learner
from .kernels.arrays import Array, on_gpu, precision, to_host
from .kernels.threads import serial_blas
from .sampling import Shape

DEFAULT_DENOISER = "grouped"
POSTER = {"sparsity": 6, "iterations": 20}
"""How a learner is trained by default, on 4000 patches: the pairwise poster's setting."""

OPPONENT = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])
"""Brightness and two colour differences. The rows are orthonormal, so white noise stays white."""


def _channels(image: Any) -> Array:
    """The image as (height, width, channels), without any alpha."""
    if image.ndim not in (2, 3) or not image.size or np.atleast_3d(image).shape[2] > 4:
        raise InputError(
            "image must have shape (height, width) or (height, width, 1 to 4 channels), not "
            f"{image.shape}."
        )
    if image.shape[0] * image.shape[1] > validation.MAX_PIXELS:
        raise InputError(
            f"image has shape {image.shape}, and the limit is {validation.MAX_PIXELS:,} pixels."
        )
    pixels = np.atleast_3d(image)
    return pixels[..., : 3 if pixels.shape[2] > 2 else 1]


def estimate_sigma(image: Any) -> float:
    """The deviation of white noise in an image, from the weakest principal axes of its patches.

    Axes are dropped, strongest first, until the mean variance of the rest is no more than their
    median, as it is for pure noise (Chen, Zhu and Heng, 2015).
    """
    pixels = _channels(to_host(validation.real_array(image, "image")))
    side = min(7, min(pixels.shape[:2]) // 4)
    if side < 3:
        raise InputError(
            f"An image of shape {pixels.shape[:2]} is too small to estimate sigma; give it."
        )
    variances = []
    for plane in np.moveaxis(pixels, 2, 0):
        rows = sampling.draw([plane], (side, side), 50_000, np.random.default_rng(0))
        rows = rows.reshape(len(rows), -1).astype(np.float64)
        # Flat or clipped areas have lost their noise, and would pull the estimate down.
        extreme = ((rows == plane.min()) | (rows == plane.max())).mean(axis=1) > 0.1
        lively = rows[~extreme & (np.ptp(rows, axis=1) > 0)]
        with serial_blas:
            found = np.linalg.eigvalsh(np.cov((lively if len(lively) > 20 * side**2 else rows).T))
        kept = next(
            found[:n] for n in range(len(found), 0, -1) if found[:n].mean() <= np.median(found[:n])
        )
        variances.append(max(kept.mean(), 0))
    return math.sqrt(np.mean(variances))


def denoise(
    image: Any,
    sigma: float | None = None,
    algorithm: Any = None,
    *,
    dictionary: Any = None,
    patch_shape: Shape | None = None,
    seed: int | None = 0,
    device: str = "auto",
    threads: int | None = None,
    **settings: Any,
) -> Array:
    """Remove white Gaussian noise of deviation `sigma`, in the image's units; None estimates it.

    `image` is (height, width) or (height, width, channels), where a second or fourth channel is
    alpha and is left alone. `algorithm` is a denoiser, or a learner to train on the image, and
    `settings` are its parameters. Or pass a `dictionary` of patches. The result is float32 or
    float64, neither rounded nor clipped.
    """
    with api.checked_threads(threads):
        given = validation.real_array(image, "image")
        result = to_host(given).astype(precision(given))
        pixels, device = _channels(result), api.device_for(given, device)
        method = method_for(algorithm, dictionary, settings, pixels[:8, :8, 0].size)
        if device not in getattr(method, "devices", [device]):
            raise InputError(f'{method.name} does not run on the GPU; use device="cpu".')
        seed = None if seed is None else validation.count(seed, "seed", low=0)
        span = float(pixels.max()) - float(pixels.min())
        sigma = (
            validation.magnitude(sigma, "sigma")
            if sigma is not None
            else estimate_sigma(pixels)
            if span
            else 0.0
        )
        if sigma > span * 1e-5:  # weaker noise than this is lost in float32 rounding
            shape = _patch_shape(method, patch_shape, pixels)
            context = Context(np.random.default_rng(seed), shape, peak=_peak(pixels, sigma) / sigma)
            # Grey stored as colour has one noise in all channels, and not three independent ones.
            grey = all(np.array_equal(pixels[..., 0], other) for other in np.moveaxis(pixels, 2, 0))
            axes = (np.ones((1, pixels.shape[2])) if grey else OPPONENT).astype(result.dtype)
            for axis in axes:  # the axes are orthogonal, so changing one leaves the others alone
                plane = pixels[..., 0].copy() if grey else np.einsum("ijk,k->ij", pixels, axis)
                change = _change(plane, sigma, method, context, device, seed)
                for channel, weight in enumerate(axis):
                    pixels[..., channel] += weight * change
        return devices.to_device(result, "gpu") if on_gpu(given) else result


def method_for(
    algorithm: Any, dictionary: Any, settings: dict[str, Any], patch_size: int = 64
) -> Any:
    """The dictionary, or the configured algorithm, that these arguments of `denoise` name."""
    if dictionary is not None:
        if algorithm is not None or settings:
            raise InputError("Give a dictionary or an algorithm with its parameters, but not both.")
        return as_dictionary(dictionary)
    choice = registry.find(Algorithm, algorithm or DEFAULT_DENOISER)
    if isinstance(choice, type) and issubclass(choice, Learner):
        settings = parameters.accepted(choice, POSTER | {"sparsity": min(6, patch_size)}) | settings
    method = registry.resolve(Algorithm, choice, settings)
    if isinstance(method, Learner) or (
        isinstance(method, Denoiser) and "denoise_image" in method.methods()
    ):
        return method
    raise InputError(f"{method.name} does not denoise images.")


def _patch_shape(method: Any, shape: Shape | None, pixels: Array) -> Shape:
    if isinstance(method, Separable):
        return method.left.shape[1], method.right.shape[1]
    if not isinstance(method, Dictionary):
        shape = shape or (min(8, pixels.shape[0]), min(8, pixels.shape[1]))
    size = method.shape[1] if isinstance(method, Dictionary) else int(np.prod(shape or ()))
    if found := api.patch_shape_for(shape, (1, size)):
        return found
    raise InputError(
        f"Atoms of {size} features are not square patches, so they cannot denoise an image "
        "without patch_shape=."
    )


def _peak(pixels: Array, sigma: float) -> float:
    """The distance from black to white, judged from block means, so it scales with the image."""
    side = min(4, *pixels.shape[:2])
    means = sampling.tiles(pixels.mean(axis=2), (side, side)).mean(axis=(2, 3))
    return max(float(np.ptp(means)), sigma)


def _change(
    plane: Array, sigma: float, method: Any, context: Context, device: str, seed: int | None
) -> Array:
    """What denoising adds to a plane. The work is in units of sigma, so scale cannot matter."""
    offered = getattr(method, "dtypes", [plane.dtype.name])
    dtype = plane.dtype.name if plane.dtype.name in offered else offered[0]
    plane -= plane.mean(dtype=np.float64)
    plane /= sigma
    noisy = training.read_only(devices.to_device(plane.astype(dtype, copy=False), device))
    shape = context.patch_shape
    assert shape is not None

    def external(learner: Learner) -> Dictionary:
        photos = list(registry.find(Dataset, "photos")().images().values())
        clean = sampling.centred(sampling.draw(photos, shape, 8192, np.random.default_rng(seed)))
        signals = (clean * context.peak).astype(dtype)
        return training.with_external(context, signals, seed).external(learner)

    within = replace(context, external=external)
    if isinstance(method, Denoiser):
        clean = method.denoise_image(noisy, 1.0, within)
    else:
        if isinstance(method, Learner):
            method = training.train(method, patches.sample(noisy, shape, 4000, context.rng), within)
        clean = patches.restore(
            noisy, method, shape, patches.tolerance_for(1.0, shape), math.prod(shape)
        )
    return (training.checked_estimate(clean, plane) - to_host(noisy)) * plane.dtype.type(sigma)
