"""The task of removing noise from separate patches."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import msgspec
import numpy as np

from dlbench.core.bench import Bench
from dlbench.core.datasets import Dataset, Signals, data_rng
from dlbench.core.figures import Frontier, Grid, Sweep
from dlbench.core.interfaces import Algorithm, Denoiser, Learner
from dlbench.core.measures import RMSE
from dlbench.core.outcome import Outcome
from dlbench.core.task import Problem, SignalCount, Task, checked_signals
from dlbench.data import planes, sampling
from dlbench.data.image_sets import ImageSet
from dlbench.kernels.arrays import Array

from .noise_removal import PEAK, can_denoise, grey_image, time_denoiser
from .representation import OMP_RMSE, code_and_score


@dataclass(frozen=True)
class PatchDenoising(Task):
    """Code noisy patches with a fixed number of atoms, and compare them with the clean ones.

    This is the experiment of Irofti (2015). The last image is the test image. A plain learner
    learns from clean patches of the other images. A composite learns from the noisy patches too.
    """

    name = "patch-denoising"
    measures = (RMSE, OMP_RMSE)
    figures = (Frontier(), Sweep("noise", "snr_db", "rmse", "SNR (dB)"))
    grid = Grid(("sparsity", "snr_db"), "algorithm", {"rmse": ".4f"})
    columns = ("sparsity", "snr_db")
    sizes: ClassVar[Any] = {"n_external": "n_train", "n_test": "n_test"}
    setting_labels: ClassVar[Any] = {"n_external": "clean patches", "n_test": "noisy patches"}
    snr_db: Annotated[float, msgspec.Meta(ge=-100, le=300)] = 20.0
    """The ratio of the patches' power to that of the noise, in decibels."""
    n_external: SignalCount = 8192
    """How many clean patches of other images there are to learn from."""
    n_test: SignalCount = 8192
    """How many noisy patches are denoised."""

    @classmethod
    def accepts(cls, algorithm: type[Algorithm]) -> bool:
        return can_denoise(algorithm, "denoise_patches")

    def prepare(self, dataset: Dataset, seed: int) -> Problem:
        rng, shape = data_rng(seed), self.patch_shape
        images = dataset.images() if isinstance(dataset, ImageSet) and len(shape) == 2 else {}
        names = [name for name in images if min(np.subtract(images[name].shape[:2], shape)) >= 0]
        if isinstance(dataset, ImageSet) and len(names) > 1:
            *others, last = (
                sampling.centred(sampling.tiles(grey_image(dataset, name), shape)) for name in names
            )
            external = _at_most(np.concatenate(others), self.n_external, rng)
            found = checked_signals(Signals(external, _at_most(last, self.n_test, rng), shape))
        else:
            found = self.draw(dataset, self.n_external, self.n_test, seed)
        sigma = math.sqrt(np.mean(found.test**2) / 10 ** (self.snr_db / 10))
        noisy = found.test + sigma * data_rng(seed, 1).standard_normal(found.test.shape)
        return Problem(found.train, noisy, found.patch_shape, found.test, sigma)

    def measure(self, algorithm: Learner | Denoiser, problem: Problem, bench: Bench) -> Outcome:
        assert problem.train is not None and problem.clean is not None
        noisy, shape = bench.give(problem.test), problem.patch_shape
        if isinstance(algorithm, Denoiser):
            given = planes.Plane(noisy, problem.sigma, PEAK)
            outcome = time_denoiser(
                algorithm, "denoise_patches", given, noisy[:512], problem, bench
            )
        else:
            if algorithm.uses_external:
                learned = bench.learn(algorithm, noisy, shape, problem.train)
            else:
                learned = bench.learn_once(algorithm, problem.train, shape)
            outcome = code_and_score(learned.dictionary, noisy, problem.clean, self.sparsity, bench)
        outcome.numbers |= {
            "n_train": len(problem.train),
            "n_test": len(noisy),
            "n_features": noisy.shape[1],
        }
        return outcome


def _at_most(rows: Array, count: int, rng: np.random.Generator) -> Array:
    return rows if len(rows) <= count else rows[rng.choice(len(rows), count, replace=False)]
