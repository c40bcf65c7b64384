"""The batches that the mini-batch learner sees."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dlbench import Array, primitives
from dlbench.primitives import namespace, to_host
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
    mask: Array | None = None
    """Which entries are known, if not all are. The others hold their feature's mean."""


class Source(NamedTuple):
    """All the signals, and how to draw from them."""

    signals: Array
    mask: Array | None
    n_atoms: int
    may_rescale: bool
    """Whether scaling a signal only scales its code and its error, as it does with no penalty."""


class Pool:
    """Signals in memory: all of them if they are few, or else random runs from all over a file.

    They stay on their device, and are drawn by their energies, which are on the host.
    """

    def __init__(self, source: Source, rng: np.random.Generator) -> None:
        signals, mask, self.source = source.signals, source.mask, source
        most = max(CAP_SHARE * len(signals) / source.n_atoms, LEAST_CAP)
        rows = POOL_BYTES // (8 * signals.shape[1])
        self.is_whole = len(signals) <= rows
        if not self.is_whole:
            run = max(rows // 2048, 1)
            starts = rng.choice(-(-len(signals) // run), min(512, rows), replace=False) * run
            taken = (np.sort(starts)[:, None] + np.arange(run)).ravel()
            taken = taken[taken < len(signals)]
            signals, mask = signals[taken], None if mask is None else mask[taken]
        self.signals, self.mask = primitives.like(signals, signals), mask
        if mask is not None:  # a signal that becomes an atom needs a guess at what is unknown
            means = self.signals.sum(axis=0, dtype=np.float64) / mask.sum(axis=0).clip(1)
            self.signals = self.signals + ~mask * means.astype(self.signals.dtype)
        self.energies = to_host(energies(self.signals))
        self.cap = _cap(self.energies, most)

    def has_outliers(self) -> bool:
        """Whether the cap takes away most of the energy."""
        return np.minimum(self.energies, self.cap).sum() < self.energies.sum() / 2

    def summary(self, size: int, rng: np.random.Generator) -> Batch:
        """Return the strongest signals and a scaled sample of the rest, to estimate errors on."""
        order, count = np.argsort(-self.energies), size // 2 if self.source.may_rescale else 0
        strongest, rest = order[:count], order[count:]
        sample = rng.choice(rest, min(size, len(rest)), replace=False)
        scale = (len(rest) / max(len(sample), 1)) ** 0.5 if self.source.may_rescale else 1
        xp = namespace(self.signals)
        signals = xp.concatenate([self.signals[strongest], self.signals[sample] * scale])
        mask = None if self.mask is None else self.mask[np.concatenate([strongest, sample])]
        return Batch(signals, xp.full(len(signals), np.inf), mask)

    def batches(self, size: int, rng: np.random.Generator) -> Iterator[Batch]:
        """Yield shuffled batches: without end if the pool is all the data, or else for one pass.

        Strong signals are drawn more often, and scaled down to match: the objective is the same,
        and less time goes to signals that hardly count in it.
        """
        pool, counted = self.signals, np.minimum(self.energies, self.cap)
        odds = (counted / (counted.max() or 1) + 1e-24) ** (0.25 if self.source.may_rescale else 0)
        xp, ends = namespace(pool), np.cumsum(odds)
        scales, caps = primitives.like(odds[:, None] ** -0.5, pool), xp.asarray(self.cap / odds)
        while True:
            marks = (np.arange(len(pool)) + rng.random()) * (ends[-1] / len(pool))
            picks = xp.asarray(rng.permutation(np.searchsorted(ends[:-1], marks)))
            for part in xp.array_split(picks, max(len(pool) // size, 1)):
                drawn = pool.take(part, axis=0)
                drawn *= scales.take(part, axis=0)
                mask = None if self.mask is None else self.mask[part]
                yield Batch(drawn, caps.take(part), mask)
            if not self.is_whole:
                return


def batches(pool: Pool, size: int, rng: np.random.Generator) -> Iterator[Batch]:
    """Batches without end, starting with this pool of the signals."""
    while True:
        yield from pool.batches(size, rng)
        pool = Pool(pool.source, rng)


def _cap(strengths: Array, most: float) -> float:
    """The energy that is `most` times the mean, once all the non-zero energies are cut to it."""
    ordered = np.sort(strengths[strengths > 0])
    count = len(ordered)
    # With all but the `kept` weakest cut, cap = most * (their sum + (count - kept) * cap) / count.
    kept = np.arange(1, count + 1)
    room = count / most - (count - kept)
    caps = np.cumsum(ordered)[room > 0] / room[room > 0]
    return float(caps.min()) if count else 0.0
