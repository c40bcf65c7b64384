"""`dlbench.denoise`: any denoiser, learner or dictionary, on a grey or colour image."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from dlbench.core import devices, learner_loop, parameters, validation
from dlbench.core.datasets import Dataset
from dlbench.core.dictionary import Dictionary
from dlbench.core.errors import InputError
from dlbench.core.interfaces import Algorithm, Context, Denoiser, Learner, Shape
from dlbench.core.outputs import checked_estimate
from dlbench.core.structures import Separable, as_dictionary
from dlbench.data import noise, planes, restoring
from dlbench.kernels.arrays import Array, on_gpu, precision, read_only, to_host
from dlbench.plugin import registry

from . import arguments

DEFAULT_DENOISER = "grouped"
LEARNER_SETTINGS = {"sparsity": 6, "iterations": 20}
"""How a learner is trained on the image by default, as in Irofti and Dumitrescu (2019)."""


def _require_measurable(image: Array) -> None:
    if not noise.measurable(image):
        raise InputError(
            f"An image of shape {image.shape[:2]} is too small to estimate sigma; give it."
        )


def estimate_sigma(image: Any) -> float:
    """The deviation of white noise in an image, or in the typical one of its bands.

    Hot pixels and flat or clipped areas are ignored. Where texture could be noise, it errs low.
    """
    given = to_host(validation.real_array(arguments.image_shaped(image), "image"))
    _require_measurable(given)
    return planes.estimate_level(np.atleast_3d(given).astype(precision(given)))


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
    """Remove white Gaussian noise from an image. The result is neither rounded nor clipped.

    A band without noise, such as alpha, is left alone, and so are hot pixels and fill values.

    Args:
        image: Of shape (height, width) or (height, width, bands).
        sigma: The deviation of the noise, in the image's units. None estimates it.
        algorithm: A denoiser, or a learner to train on the image. The default is "grouped".
        dictionary: A dictionary of patches, to use in place of an algorithm.
        patch_shape: (height, width). By default 8x8, or the square that fits `dictionary`.
        seed: Decides all randomness.
        device: "cpu" or "gpu". "auto" works where the image is.
        threads: By default `OMP_NUM_THREADS`, or else every core.
        settings: The algorithm's parameters.
    """
    with arguments.all_threads(threads):
        given = validation.real_array(arguments.image_shaped(image), "image")
        result = to_host(given).astype(precision(given))
        bands, device = np.atleast_3d(result), arguments.device_for(given, device)
        method = method_for(algorithm, dictionary, settings, bands[:8, :8, 0].size)
        if device not in getattr(method, "devices", [device]):
            raise InputError(f'{method.name} does not run on the GPU; use device="cpu".')
        seed = None if seed is None else validation.count(seed, "seed", low=0)
        is_flat = not np.ptp(bands)
        if sigma is not None:
            sigma = validation.magnitude(sigma, "sigma")
        elif not is_flat:
            _require_measurable(bands)
        shape = _patch_shape(method, patch_shape, bands)
        dtype = result.dtype.name
        if isinstance(method, Algorithm):
            dtype = method.dtype_for(dtype)

        def change(plane: planes.Plane) -> Array:
            if plane.sigma == 0:
                return np.zeros_like(plane.noisy)
            noisy = devices.to_device(plane.noisy.astype(dtype, copy=False), device)
            clean = _denoised(replace(plane, noisy=read_only(noisy)), method, shape, seed)
            return checked_estimate(clean, plane.noisy) - to_host(noisy)

        if sigma != 0 and not is_flat:
            takes_colour = isinstance(method, Denoiser) and method.takes_colour
            planes.denoise_in_place(bands, sigma, dtype, change, takes_colour)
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
        settings = (
            parameters.accepted(choice, LEARNER_SETTINGS | {"sparsity": min(6, patch_size)})
            | settings
        )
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
    if found := arguments.patch_shape_for(shape, (1, size)):
        return found
    raise InputError(
        f"Atoms of {size} features are not square patches, so they cannot denoise an image "
        "without patch_shape=."
    )


def _denoised(plane: planes.Plane, method: Any, shape: Shape, seed: int | None) -> Array:
    noisy = plane.noisy
    context = Context(np.random.default_rng(seed), shape, peak=plane.peak)

    def external(learner: Learner) -> Dictionary:
        photos = list(registry.find(Dataset, "photos")().images().values())
        signals = restoring.external_set(photos, shape, seed).astype(noisy.dtype)
        return learner_loop.with_external(context, signals, seed).external(learner)

    within = replace(context, external=external)
    if isinstance(method, Denoiser):
        return method.denoise_image(noisy, plane.sigma, within)
    if isinstance(method, Learner):
        method = learner_loop.train(method, restoring.training_set(noisy, shape, seed), within)
    return restoring.restore(noisy, method, shape, restoring.tolerance_for(plane.sigma, shape))
