"""The batches that the mini-batch learner sees."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dlbench import Array, primitives
from dlbench.steps import energies

POOL_BYTES = 1 << 28
"""Larger data is read one random pool of rows at a time, so a file is never wholly in memory."""

CAP_SHARE, LEAST_CAP = 0.2, 8
"""A signal's energy is capped at that of this share of the mean number of signals to an atom.

The cap is never below the energy of LEAST_CAP typical signals.
"""


class Batch(NamedTuple):
    signals: Array
    caps: Array
    """For each signal, the most energy that it counts for in a fit that resists outliers."""


class Pool:
    """Signals in memory: all of them if they are few, or else random runs from all over a file."""

    def __init__(self, signals: Array, n_atoms: int, rng: np.random.Generator) -> None:
        most = max(CAP_SHARE * len(signals) / n_atoms, LEAST_CAP)
        rows = POOL_BYTES // (8 * signals.shape[1])
        self.is_whole = len(signals) <= rows
        if not self.is_whole:
            run = max(rows // 2048, 1)
            starts = rng.choice(-(-len(signals) // run), min(512, rows), replace=False) * run
            signals = np.concatenate([signals[at : at + run] for at in np.sort(starts)])
        self.signals = primitives.like(signals, signals)
        self.energies = energies(self.signals)
        self.cap = _cap(self.energies, most)

    def has_outliers(self) -> bool:
        """Whether the cap takes away most of the energy."""
        return np.minimum(self.energies, self.cap).sum() < self.energies.sum() / 2

    def summary(self, size: int, rng: np.random.Generator) -> Array:
        """Return the strongest signals and a scaled sample of the rest, to estimate errors on."""
        order = np.argsort(-self.energies)
        strongest, rest = order[: size // 2], order[size // 2 :]
        sample = rng.choice(rest, min(size, len(rest)), replace=False)
        scale = (len(rest) / max(len(sample), 1)) ** 0.5
        return np.concatenate([self.signals[strongest], self.signals[sample] * scale])

    def batches(self, size: int, rng: np.random.Generator) -> Iterator[Batch]:
        """Yield shuffled batches: without end if the pool is all the data, or else for one pass.

        Strong signals are drawn more often, and scaled down to match: the objective is the same,
        and less time goes to signals that hardly count in it.
        """
        pool, counted = self.signals, np.minimum(self.energies, self.cap)
        odds = (counted / (counted.max() or 1) + 1e-24) ** 0.25
        ends, scales = np.cumsum(odds), (odds**-0.5).astype(pool.dtype)[:, None]
        caps = self.cap / odds
        while True:
            marks = (np.arange(len(pool)) + rng.random()) * (ends[-1] / len(pool))
            picks = rng.permutation(np.searchsorted(ends[:-1], marks))
            for part in np.array_split(picks, max(len(pool) // size, 1)):
                drawn = pool.take(part, axis=0)
                drawn *= scales.take(part, axis=0)
                yield Batch(drawn, caps.take(part))
            if not self.is_whole:
                return


def batches(
    pool: Pool, signals: Array, size: int, n_atoms: int, rng: np.random.Generator
) -> Iterator[Batch]:
    """Batches without end, starting with this pool of the signals."""
    while True:
        yield from pool.batches(size, rng)
        pool = Pool(signals, n_atoms, rng)


def _cap(strengths: Array, most: float) -> float:
    """The energy that is `most` times the mean, once all the non-zero energies are cut to it."""
    ordered = np.sort(strengths[strengths > 0])
    count = len(ordered)
    # With all but the `kept` weakest cut, cap = most * (their sum + (count - kept) * cap) / count.
    kept = np.arange(1, count + 1)
    room = count / most - (count - kept)
    caps = np.cumsum(ordered)[room > 0] / room[room > 0]
    return float(caps.min()) if count else 0.0
