"""White noise: the usual load for timing coders, since no signal ends early."""

from dataclasses import dataclass

import numpy as np

import dlbench
from dlbench import Count, Signals


@dataclass(frozen=True)
class Gaussian(dlbench.Dataset):
    """Independent standard normal values, with no structure to learn."""

    name = "gaussian"
    synthetic = True
    n_features: Count = 64
    """The length of a signal."""

    def signals(
        self, n_train: int, n_test: int, patch_shape: tuple[int, ...], rng: np.random.Generator
    ) -> Signals:
        test = rng.standard_normal((n_test, self.n_features))
        return Signals(rng.standard_normal((n_train, self.n_features)), test)


@dlbench.hookimpl
def dlbench_datasets() -> list[type[dlbench.Dataset]]:
    return [Gaussian]
