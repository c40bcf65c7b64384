"""Synthetic activations, whose true features are known."""

from dataclasses import dataclass

import numpy as np

import dlbench
from dlbench import Amount, Array, Count, Signals, primitives


@dataclass(frozen=True)
class RareFeatures(dlbench.Dataset):
    """An offset plus positive amounts of a few features, of which most are rare.

    Features are Gaussian unit vectors, and each fires independently of the others, as often as
    Zipf's law says. The most frequent come first. An amount is 1, with a deviation of a quarter.
    """

    name = "rare-features"
    synthetic = True
    reference = "a small set in the manner of SynthSAEBench"
    n_features: Count = 256
    """The length of a signal."""
    n_planted: Count = 4096
    """How many features are planted."""
    n_active: Count = 16
    """How many of them fire in a signal, on average."""
    exponent: Amount = 0.5
    """The k-th feature fires in proportion to k to the minus this power."""

    def signals(
        self, n_train: int, n_test: int, patch_shape: tuple[int, ...], rng: np.random.Generator
    ) -> Signals:
        drawn = rng.standard_normal((self.n_planted + 1, self.n_features), np.float32)
        offset, features = np.split(primitives.unit_rows(drawn)[0], [1])
        test, train = (offset + self._mix(features, count, rng) for count in (n_test, n_train))
        return Signals(train, test, planted=features)

    def _mix(self, features: Array, count: int, rng: np.random.Generator) -> Array:
        import scipy.sparse

        odds = np.arange(1, self.n_planted + 1) ** -float(self.exponent)
        firings = rng.binomial(count, np.minimum(self.n_active * odds / odds.sum(), 1))
        rows = np.concatenate([rng.choice(count, n, replace=False) for n in firings])
        amounts = abs(rng.normal(1, 0.25, len(rows))).astype(np.float32)
        starts = np.concatenate([[0], np.cumsum(firings)])
        codes = scipy.sparse.csc_array((amounts, rows, starts), shape=(count, self.n_planted))
        return codes.tocsr() @ features


@dlbench.hookimpl
def dlbench_datasets() -> list[type[dlbench.Dataset]]:
    return [RareFeatures]
