"""The task of removing noise from whole recordings, volumes, and images with colours or bands."""

from __future__ import annotations

import math
import zlib
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar

import msgspec
import numpy as np

from dlbench.core import validation
from dlbench.core.bench import Bench
from dlbench.core.datasets import Dataset, data_rng
from dlbench.core.errors import InputError, NotApplicable, unknown
from dlbench.core.figures import AtomGallery, Frontier, Sweep
from dlbench.core.interfaces import Algorithm, Denoiser, Learner
from dlbench.core.measures import RMSE, Measure
from dlbench.core.outcome import Outcome
from dlbench.core.outputs import checked_estimate
from dlbench.core.parameters import Amount, Count
from dlbench.core.task import Cut, Problem, SignalCount, Task
from dlbench.data import blocks, planes, restoring, sampling
from dlbench.data.array_sets import ArraySet
from dlbench.data.image_sets import ImageSet
from dlbench.kernels.arrays import Array, to_host
from dlbench.plugin import registry

from . import memory, scoring
from .noise_removal import can_denoise, learn_and_restore

PSNR = Measure("psnr", "PSNR (dB)", "The peak signal-to-noise ratio of the array.", "higher", ".2f")
USUAL_SNR = 15.0
WARM_UP = {1: 8192, 2: 32, 3: 16}
"""The side of the corner that a denoiser is warmed up on, by number of dimensions."""


@dataclass(frozen=True)
class ArrayDenoising(Task):
    """Remove white noise from a whole recording, a volume, or an image with colours or bands.

    It runs the code of `dlbench.denoise`, and clips nothing. A learner is trained on the noisy
    patches of each principal axis of the channels. With a patch that has a side for the channels
    too, those count as one more dimension.
    """

    name = "array-denoising"
    measures = (PSNR, RMSE)
    figures = (Frontier(), AtomGallery(), Sweep("noise", "sigma", "psnr"))
    default_dataset = "pulses"
    columns = ("sparsity", "sigma", "snr_db")
    sizes: ClassVar[Any] = {}
    setting_labels: ClassVar[Any] = {
        "n_patches": "training patches",
        "n_images": "arrays",
        "max_size": "most positions",
        "snr_db": "SNR (dB)",
    }
    sparsity: Count = 6
    """The most atoms that a patch may use while the dictionary is learned."""
    sigma: Amount | None = None
    """The deviation of the noise, in the data's units."""
    snr_db: Annotated[float, msgspec.Meta(ge=-100, le=300)] | None = None
    """In place of `sigma`, an array's variance over that of its noise, in dB. By default 15."""
    n_patches: SignalCount = restoring.N_PATCHES
    """How many noisy patches a learner is given, of each axis."""
    gain: Amount = restoring.GAIN
    """A patch is coded until its residual is this multiple of the norm of its noise."""
    n_images: Count | None = None
    """Use only this many of the dataset's arrays, from the first."""
    max_size: Annotated[int, msgspec.Meta(ge=256)] = 1 << 22
    """Use only the middle of an array that has more samples, pixels or voxels than this."""
    image: str | None = None
    """Use only the array of this name."""

    def __post_init__(self) -> None:
        if self.sigma is not None and self.snr_db is not None:
            raise InputError(f"{self.name}: give sigma or snr_db, but not both.")
        if self.sigma is None and self.snr_db is None:
            object.__setattr__(self, "snr_db", USUAL_SNR)

    @classmethod
    def accepts(cls, algorithm: type[Algorithm]) -> bool:
        return can_denoise(algorithm, "denoise_image")

    def split(self, dataset: Dataset) -> list[Task]:
        if self.image is not None or _problem_with(dataset):
            return [self]
        return [replace(self, image=name) for name in list(_arrays(dataset))[: self.n_images]]

    def prepare(self, dataset: Dataset, seed: int) -> Problem:
        arrays = _arrays(dataset)
        assert isinstance(dataset, ArraySet)
        if self.image is None or self.image not in arrays:
            raise unknown(f"array of {dataset.name}", str(self.image), arrays)
        given, shape = np.asarray(arrays[self.image]), self.patch_shape
        bands = given if dataset.has_channels and len(shape) < given.ndim else given[..., None]
        sampling.positions(bands.shape[:-1], shape)
        clean = scoring.wide(validation.real_array(self._middle(bands), f"The array {self.image}"))
        spread = math.sqrt(clean.reshape(-1, clean.shape[-1]).var(axis=0).mean())
        sigma = spread / 10 ** ((self.snr_db or 0) / 20) if self.sigma is None else self.sigma
        noise = data_rng(seed, 1, zlib.crc32(self.image.encode())).standard_normal(clean.shape)
        external = None
        if len(shape) == 2:
            photos = list(registry.find(Dataset, "photos")().images().values())
            external = restoring.external_set(photos, shape, seed)
        peak = dataset.peak or float(np.ptp(clean)) or 1.0
        return Problem(external, clean + sigma * noise, shape, clean, sigma, extras={"peak": peak})

    def validation(self, dataset: Dataset, seed: int, cut: Cut) -> Problem:
        """An array of the dataset that is not tested on."""
        names = list(_arrays(dataset))
        tested = [self.image] if self.image else names[: self.n_images]
        if not (spare := [name for name in names if name not in tested]):
            raise NotApplicable("no array is left to tune on; test on fewer, with n_images")
        return replace(self, image=spare[0]).prepare(dataset, seed)

    def _middle(self, bands: Array) -> Array:
        """The middle, with the longest sides cut until it has at most `max_size` positions."""
        sides = list(bands.shape[:-1])
        while math.prod(sides) > self.max_size:
            longest = sides.index(max(sides))
            fitting = self.max_size * sides[longest] // math.prod(sides)
            sides[longest] = max(fitting, 9 * sides[longest] // 10)
        starts = np.subtract(bands.shape[:-1], sides) // 2
        return bands[tuple(slice(x, x + side) for x, side in zip(starts, sides, strict=True))]

    def measure(self, algorithm: Learner | Denoiser, problem: Problem, bench: Bench) -> Outcome:
        assert problem.clean is not None
        if isinstance(algorithm, Denoiser):
            outcome = _by_denoiser(algorithm, problem, bench)
        else:
            outcome = self._by_learner(algorithm, problem, bench)
        assert outcome.estimate is not None
        peak = problem.extras["peak"]
        outcome.numbers[PSNR.name] = scoring.psnr(problem.clean, outcome.estimate, peak)
        return replace(outcome, truth=problem.clean)

    def _by_learner(self, learner: Learner, problem: Problem, bench: Bench) -> Outcome:
        """The outcome's dictionary is that of the strongest axis. Its costs are those of all."""
        estimate, outcomes = problem.test.copy(), []

        def change(plane: planes.Plane) -> Array:
            given = replace(plane, noisy=bench.give(plane.noisy))
            outcomes.append(
                learn_and_restore(learner, given, problem, bench, self.n_patches, self.gain)
            )
            return to_host(outcomes[-1].estimate) - to_host(given.noisy)

        planes.denoise_in_place(estimate, problem.sigma, bench.dtype, change)
        return replace(outcomes[0] if outcomes else Outcome(), estimate=estimate)


def _by_denoiser(denoiser: Denoiser, problem: Problem, bench: Bench) -> Outcome:
    """All of the work is on the clock, with finding the axes."""
    noisy = planes.as_taken(problem.test, denoiser)
    shape = problem.patch_shape if noisy.ndim == problem.test.ndim else None

    def change(plane: planes.Plane) -> Array:
        given = bench.give(plane.noisy)
        context = replace(bench.context(shape, problem.train), peak=plane.peak)
        clean = getattr(denoiser, plane.method)(given, plane.sigma, context)
        return checked_estimate(clean, plane.noisy) - to_host(given)

    def denoised(bands: Array) -> Array:
        estimate = np.empty_like(bands)
        for block, part in blocks.copies(bands, bands.dtype):
            planes.denoise_in_place(part, problem.sigma, bench.dtype, change, denoiser)
            estimate[block.place] = part[block.inner]
        return estimate

    corner = noisy[(slice(WARM_UP[noisy.ndim - 1]),) * (noisy.ndim - 1)]
    bench.warm_up(denoiser, lambda: denoised(corner), "array", corner.shape, shape)
    peak = memory.watch()
    estimate = bench.time(lambda: denoised(noisy), bench.give(corner), repeat=False)
    return Outcome({"peak_mb": peak()}, estimate=estimate.reshape(problem.test.shape))


def _problem_with(dataset: Dataset) -> str:
    """Why the dataset does not suit the task. Empty if it does."""
    if not isinstance(dataset, ArraySet):
        return f"the dataset {dataset.name} holds no recording, volume or image with bands"
    if isinstance(dataset, ImageSet) and not dataset.has_channels:
        return "grey images have the task image-denoising"
    return ""


def _arrays(dataset: Dataset) -> Any:
    if reason := _problem_with(dataset):
        raise NotApplicable(reason)
    assert isinstance(dataset, ArraySet)
    return dataset.arrays()
