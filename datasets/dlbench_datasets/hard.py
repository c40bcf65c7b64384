"""Generated data that breaks learners which were only ever tried on centred photographs."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

import dlbench
from dlbench import Amount, Array, Count, Share, Signals, primitives

from .planted import Planted


@dataclass(frozen=True)
class _Distorted(Planted):
    """Planted signals, to which one thing is done."""

    reference = ""
    n_features: Count = 36
    n_atoms: Count = 72
    sparsity: Count = 3

    def signals(
        self, n_train: int, n_test: int, patch_shape: tuple[int, ...], rng: np.random.Generator
    ) -> Signals:
        plain = super().signals(n_train, n_test, patch_shape, rng)
        test = self.distort(plain.test, rng)
        return Signals(self.distort(plain.train, rng), test)

    @abstractmethod
    def distort(self, signals: Array, rng: np.random.Generator) -> Array: ...


@dataclass(frozen=True)
class Offset(_Distorted):
    """Planted signals on top of a large constant, as raw sensor readings are."""

    name = "offset"
    offset: float = 1000.0
    """The constant that is added to every feature."""

    def distort(self, signals: Array, rng: np.random.Generator) -> Array:
        return signals + self.offset


@dataclass(frozen=True)
class RareHuge(_Distorted):
    """Planted signals, a small `share` of which also hold a constant of a huge `norm`."""

    name = "rare-huge"
    share: Share = 0.005
    """The share of the signals that hold the huge constant."""
    norm: Amount = 200.0
    """The norm of that constant."""

    def distort(self, signals: Array, rng: np.random.Generator) -> Array:
        chosen = rng.random((len(signals), 1)) < self.share
        return signals + chosen * self.norm / np.sqrt(self.n_features)


@dataclass(frozen=True)
class BadlyScaled(_Distorted):
    """Planted signals whose features are in units that span this many `decades`."""

    name = "badly-scaled"
    decades: Amount = 4.0
    """The largest unit is ten to this power times the smallest."""

    def distort(self, signals: Array, rng: np.random.Generator) -> Array:
        return signals * np.logspace(0, self.decades, self.n_features)


@dataclass(frozen=True)
class Coherent(Planted):
    """Planted atoms that share a direction, so that any two have about this `cosine`."""

    name = "coherent"
    reference = ""
    n_features: Count = 36
    n_atoms: Count = 72
    cosine: Share = 0.9
    """The cosine between any two planted atoms, roughly."""

    def atoms(self, rng: np.random.Generator) -> Array:
        own = super().atoms(rng)
        shared = primitives.unit_rows(rng.standard_normal((1, self.n_features)))[0]
        return primitives.unit_rows(self.cosine**0.5 * shared + (1 - self.cosine) ** 0.5 * own)[0]


@dataclass(frozen=True)
class FewSignals(Planted):
    """Planted signals, with at most `n_signals` of them to learn from."""

    name = "few-signals"
    reference = ""
    n_features: Count = 36
    n_atoms: Count = 72
    n_signals: Count = 200
    """The most signals that there are to learn from."""

    def signals(
        self, n_train: int, n_test: int, patch_shape: tuple[int, ...], rng: np.random.Generator
    ) -> Signals:
        return super().signals(min(n_train, self.n_signals), n_test, patch_shape, rng)


@dataclass(frozen=True)
class LowRank(dlbench.Dataset):
    """Gaussian signals in a subspace of this `rank`, plus a little white noise."""

    name = "low-rank"
    synthetic = True
    n_features: Count = 36
    """The length of a signal."""
    rank: Count = 8
    """The dimension of the subspace."""
    noise: Amount = 0.01
    """The deviation of the white noise."""

    def signals(
        self, n_train: int, n_test: int, patch_shape: tuple[int, ...], rng: np.random.Generator
    ) -> Signals:
        span = rng.standard_normal((self.rank, self.n_features)) / np.sqrt(self.rank)

        def draw(count: int) -> Array:
            clean = rng.standard_normal((count, self.rank)) @ span
            return clean + self.noise * rng.standard_normal(clean.shape)

        test = draw(n_test)
        return Signals(draw(n_train), test)


@dataclass(frozen=True)
class Spectra(dlbench.Dataset):
    """Positive spectra: a baseline of one, plus Gaussian `peaks` of this `width` at any place."""

    name = "spectra"
    synthetic = True
    n_features: Count = 80
    """The length of a spectrum."""
    peaks: Count = 3
    """How many peaks a spectrum has."""
    width: Share = 0.05
    """The deviation of a peak, as a share of the spectrum's length."""
    noise: Amount = 0.005
    """The deviation of the white noise."""

    def signals(
        self, n_train: int, n_test: int, patch_shape: tuple[int, ...], rng: np.random.Generator
    ) -> Signals:
        places = np.linspace(0, 1, self.n_features)

        def draw(count: int) -> Array:
            spectra = 1 + self.noise * rng.standard_normal((count, self.n_features))
            for _ in range(self.peaks):
                centres, heights = rng.random((2, count, 1))
                spectra += heights * np.exp(-(((places - centres) / self.width) ** 2) / 2)
            return spectra

        test = draw(n_test)
        return Signals(draw(n_train), test)


@dlbench.hookimpl
def dlbench_datasets() -> list[type[dlbench.Dataset]]:
    return [Offset, Spectra, RareHuge, BadlyScaled, LowRank, Coherent, FewSignals]
