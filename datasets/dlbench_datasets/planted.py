"""Synthetic signals, whose true dictionary is known."""

from dataclasses import dataclass

import numpy as np

import dlbench
from dlbench import Array, Count, Signals, primitives


@dataclass(frozen=True)
class Planted(dlbench.Dataset):
    """Sums of a few Gaussian unit atoms with Gaussian weights, plus white noise."""

    name = "planted"
    synthetic = True
    reference = "Aharon, Elad and Bruckstein, K-SVD, 2006"
    n_features: Count = 64
    """The length of a signal."""
    n_atoms: Count = 128
    """How many atoms are planted."""
    sparsity: Count = 4
    """How many of them each signal is made of."""
    snr_db: float = 30.0
    """The ratio of the signals' power to that of the noise, in decibels."""

    def __post_init__(self) -> None:
        if self.sparsity > self.n_atoms:
            raise dlbench.InputError(
                f"{self.name}: sparsity={self.sparsity} is more than n_atoms={self.n_atoms}."
            )

    def signals(
        self, n_train: int, n_test: int, patch_shape: tuple[int, ...], rng: np.random.Generator
    ) -> Signals:
        atoms = self.atoms(rng)
        test = self._mix(atoms, n_test, rng)
        return Signals(self._mix(atoms, n_train, rng), test, planted=atoms)

    def atoms(self, rng: np.random.Generator) -> Array:
        return primitives.unit_rows(rng.standard_normal((self.n_atoms, self.n_features)))[0]

    def _mix(self, atoms: Array, count: int, rng: np.random.Generator) -> Array:
        clean, support = np.zeros((count, self.n_features)), np.full((count, self.sparsity), -1)
        # Floyd's sampling gives each signal different atoms, in memory that does not grow with n.
        for slot, last in enumerate(range(self.n_atoms - self.sparsity, self.n_atoms)):
            picks = rng.integers(last + 1, size=count)
            support[:, slot] = np.where((support == picks[:, None]).any(axis=1), last, picks)
            clean += rng.standard_normal((count, 1)) * atoms[support[:, slot]]
        deviation = np.sqrt(np.mean(clean**2) / 10 ** (self.snr_db / 10))
        return clean + deviation * rng.standard_normal(clean.shape)


@dlbench.hookimpl
def dlbench_datasets() -> list[type[dlbench.Dataset]]:
    return [Planted]
