"""What the denoising tasks share. In none does an algorithm see the clean data."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from dlbench.core import validation
from dlbench.core.bench import Bench
from dlbench.core.errors import InputError, unknown
from dlbench.core.interfaces import Algorithm, Denoiser, Learner
from dlbench.core.outcome import Outcome
from dlbench.core.outputs import checked_estimate
from dlbench.core.task import Problem
from dlbench.data import planes, restoring
from dlbench.data.image_sets import ImageSet
from dlbench.kernels.arrays import Array

from . import memory, scoring

PEAK = 255.0
"""The value of white."""


def can_denoise(algorithm: type[Algorithm], method: str) -> bool:
    """Whether the algorithm is a learner, or a denoiser that implements this method."""
    if issubclass(algorithm, Denoiser):
        return method in algorithm.methods()
    return issubclass(algorithm, Learner)


def grey_image(dataset: ImageSet, name: str) -> Array:
    """One of the dataset's images, checked and in float64."""
    if name not in (images := dataset.images()):
        raise unknown(f"image of {dataset.name}", name, images)
    image = scoring.wide(validation.real_array(images[name], f"The image {name}"))
    if image.ndim != 2:
        raise InputError(f"The image {name} must be grey, but has shape {image.shape}.")
    return image


def time_denoiser(
    denoiser: Denoiser,
    method: str,
    given: planes.Plane,
    sample: Array,
    problem: Problem,
    bench: Bench,
) -> Outcome:
    """Warm the denoiser's method up on `sample`, and then time one call of it on `given`."""

    def denoise(data: Array) -> Any:
        context = replace(bench.context(problem.patch_shape, problem.train), peak=given.peak)
        return getattr(denoiser, method)(data, given.sigma, context)

    bench.warm_up(denoiser, lambda: denoise(sample), method)
    peak = memory.watch()
    estimate = bench.time(lambda: denoise(given.noisy), given.noisy, repeat=False)
    numbers = {"peak_mb": peak()}
    return Outcome(numbers, truth=problem.clean, estimate=checked_estimate(estimate, problem.test))


def learn_and_restore(
    learner: Learner,
    plane: planes.Plane,
    problem: Problem,
    bench: Bench,
    n_patches: int,
    gain: float,
    max_atoms: int | None = None,
) -> Outcome:
    """Learn on patches of a plane from `bench.give`, and then time restoring it by their codes."""
    noisy, shape = plane.noisy, problem.patch_shape
    assert shape is not None
    signals = restoring.training_set(noisy, shape, bench.seed, n_patches)
    dictionary = bench.learn(learner, signals, shape, problem.train, plane.share).dictionary
    tolerance, used = (
        restoring.tolerance_for(plane.sigma, shape, gain),
        bench.with_coder(dictionary),
    )

    def restore(array: Array) -> Array:
        return restoring.restore(array, used, shape, tolerance, max_atoms)

    restore(noisy[tuple(slice(2 * side) for side in shape)])  # a first call may import or compile
    clean = checked_estimate(bench.time(lambda: restore(noisy), noisy, repeat=False), noisy)
    return Outcome({"n_train": len(signals)}, dictionary, estimate=clean)
