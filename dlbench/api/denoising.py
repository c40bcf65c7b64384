"""`dlbench.denoise`: any denoiser, learner or dictionary, on a recording, image or volume."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dlbench.core import devices, learner_loop, parameters, validation
from dlbench.core.datasets import Dataset
from dlbench.core.dictionary import Dictionary
from dlbench.core.errors import InputError
from dlbench.core.interfaces import Algorithm, Context, Denoiser, Learner, Shape
from dlbench.core.outputs import checked_estimate
from dlbench.core.structures import Separable, as_dictionary
from dlbench.data import blocks, channels, noise, planes, restoring
from dlbench.data.channels import ChannelAxis
from dlbench.data.sampling import usual_shape
from dlbench.kernels.arrays import Array, on_gpu, precision, read_only, to_host
from dlbench.plugin import registry

from . import arguments
from .tensors import like_its_data

DEFAULT_DENOISER = "grouped"
LEARNER_SETTINGS = {"sparsity": 6, "iterations": 20}
"""How a learner is trained on the image by default, as in Irofti and Dumitrescu (2019)."""


def _require_measurable(bands: Array) -> None:
    if not noise.measurable(bands[..., 0]):
        raise InputError(
            f"An array of shape {bands.shape[:-1]} is too small to estimate sigma; give it."
        )


def estimate_sigma(image: Any, channel_axis: ChannelAxis = "auto") -> float:
    """The deviation of white noise in a recording, image or volume, or in its typical band.

    Hot pixels and flat or clipped areas are ignored. Where texture could be noise, it errs low.
    """
    given = validation.real_array(image, "image", values=False)
    axis = channels.settled(given.shape, channel_axis)
    bands = channels.last(to_host(validation.real_array(given, "image")), axis)
    _require_measurable(bands)
    parts = blocks.blocks(bands.shape)
    sample = (
        bands[x.wide].astype(precision(bands), order="C") for x in parts[:: len(parts) // 5 + 1]
    )
    return float(np.median(list(map(planes.estimate_level, sample))))


@like_its_data
def denoise(
    image: Any,
    sigma: float | None = None,
    algorithm: Any = None,
    *,
    channel_axis: ChannelAxis = "auto",
    dictionary: Any = None,
    patch_shape: Shape | int | None = None,
    seed: int | None = 0,
    device: str = "auto",
    threads: int | None = None,
    progress: Callable[[float], object] = lambda _: None,
    **settings: Any,
) -> Array:
    """Remove white Gaussian noise from a recording, an image or a volume.

    The result is neither rounded nor clipped. A band without noise, such as alpha, is left alone,
    and so are hot pixels and fill values.

    Args:
        image: An array of one to three dimensions, and perhaps one more for channels or bands.
        sigma: The deviation of the noise, in the array's units. None estimates it.
        algorithm: A denoiser, or a learner to train on the array. The default is "grouped".
        channel_axis: The axis of the channels or bands, or None if there is none. By default two
            dimensions are an image, and three need this unless the last plainly holds colours.
        dictionary: A dictionary of patches, to use in place of an algorithm.
        patch_shape: By default 64, 8x8 or 4x4x4, or the equal sides that fit `dictionary`.
        seed: Decides all randomness.
        device: "cpu" or "gpu". "auto" works where the array is.
        threads: By default `OMP_NUM_THREADS`, or else every core.
        progress: Called with the share that is done, after each block of a large array.
        settings: The algorithm's parameters.
    """
    with arguments.all_threads(threads):
        given, sides = (
            validation.real_array(image, "image", False),
            arguments.patch_sides(patch_shape),
        )
        axis = channels.settled(given.shape, channel_axis, len(sides))
        bands = channels.last(to_host(validation.real_array(given, "image")), axis)
        size = math.prod(sides or usual_shape(bands.shape[:-1]))
        method = method_for(algorithm, dictionary, settings, size)
        job = Job(method, sigma, sides, seed, arguments.device_for(given, device), progress)
        result = np.empty(given.shape, precision(given))
        job.run(bands, channels.last(result, axis), result.dtype)
        return devices.to_device(result, "gpu") if on_gpu(given) else result


@dataclass(frozen=True)
class Job:
    """The choices of `denoise`, apart from the array."""

    method: Any
    sigma: float | None
    patch_shape: Shape
    """Empty for the default."""
    seed: int | None
    device: str
    progress: Callable[[float], object] = field(default=lambda _: None)

    def __post_init__(self) -> None:
        if self.device not in getattr(self.method, "devices", [self.device]):
            raise InputError(f'{self.method.name} does not run on the GPU; use device="cpu".')
        if self.seed is not None:
            object.__setattr__(self, "seed", validation.count(self.seed, "seed", low=0))
        if self.sigma is not None:
            object.__setattr__(self, "sigma", validation.magnitude(self.sigma, "sigma"))

    def run(
        self,
        bands: Array,
        out: Array,
        working: np.dtype[Any],
        cast: Callable[[Array], Array] = np.asarray,
    ) -> None:
        """Denoise an array of shape (*sides, channels) into `out`, which may be that array.

        Each block is worked on as floats of the `working` type, and goes through `cast`.
        """
        bands, out = (planes.as_taken(x, self.method) for x in (bands, out))
        shape = _patch_shape(self.method, self.patch_shape, bands.shape[:-1])
        dtype, count = working.name, len(blocks.blocks(bands.shape))
        if isinstance(self.method, Algorithm):
            dtype = self.method.dtype_for(dtype)

        def change(plane: planes.Plane) -> Array:
            if plane.sigma == 0:
                return np.zeros_like(plane.noisy)
            noisy = devices.to_device(plane.noisy.astype(dtype, copy=False), self.device)
            clean = _denoised(replace(plane, noisy=read_only(noisy)), self.method, shape, self.seed)
            return checked_estimate(clean, plane.noisy) - to_host(noisy)

        for number, (block, part) in enumerate(blocks.copies(bands, working), 1):
            if self.sigma != 0 and np.ptp(part):
                if self.sigma is None:
                    _require_measurable(part)
                planes.denoise_in_place(part, self.sigma, dtype, change, self.method)
            out[block.place] = cast(part[block.inner])
            self.progress(number / count)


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


def _patch_shape(method: Any, given: Shape, sides: Shape) -> Shape:
    """The patch for an array with these sides: the given one, or one that fits the method."""
    if given and len(given) != len(sides):
        raise InputError(
            f"A patch of shape {given} does not suit the {channels.KINDS[len(sides)]}, which needs "
            f"one like {'x'.join(map(str, usual_shape(sides)))}."
        )
    if isinstance(method, Separable) and len(sides) == len(method.factors):
        return tuple(factor.shape[1] for factor in method.factors)
    if not isinstance(method, Dictionary):
        return given or usual_shape(sides)
    size = method.shape[1]
    equal = (round(size ** (1 / len(sides))),) * len(sides)
    if not given and math.prod(equal) != size:
        raise InputError(
            f"Atoms of {size} features are not square patches, so they cannot denoise "
            "without patch_shape=."
        )
    arguments.patch_shape_for(given or equal, (1, size))
    return given or equal


def _denoised(plane: planes.Plane, method: Any, shape: Shape, seed: int | None) -> Array:
    noisy = plane.noisy
    context = Context(np.random.default_rng(seed), shape, peak=plane.peak)

    def external(learner: Learner) -> Dictionary:
        photos = list(registry.find(Dataset, "photos")().images().values())
        signals = restoring.external_set(photos, shape, seed).astype(noisy.dtype)
        return learner_loop.with_external(context, signals, seed).external(learner)

    within = replace(context, external=external)
    if isinstance(method, Denoiser):
        return getattr(method, plane.method)(noisy, plane.sigma, within)
    if isinstance(method, Learner):
        method = learner_loop.train(method, restoring.training_set(noisy, shape, seed), within)
    return restoring.restore(noisy, method, shape, restoring.tolerance_for(plane.sigma, shape))
