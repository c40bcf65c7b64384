"""The batches that the mini-batch learner sees."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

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

    signals: Any
    mask: Array | None
    n_atoms: int
    may_rescale: bool
    """Whether scaling a signal only scales its code and its error, as it does with no penalty."""
    centre: Array | None = None
    """What is taken off every signal, if the dictionary has a bias."""
    least_rows: int = 0
    """The fewest signals that a pool may have."""


def median_of(signals: Any, mask: Array | None) -> Array:
    """About each feature's median, which rare huge signals cannot move as they would the mean."""
    rows = slice(None, None, len(signals) // 1024 + 1)
    sample = primitives.like(signals[rows], signals[:0])
    known = np.ma.array(to_host(sample), mask=False if mask is None else ~mask[rows])
    return primitives.like(np.ma.median(known, axis=0).filled(0), sample)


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
            runs, wanted = (
                -(-len(signals) // run),
                max(min(512, rows), -(-source.least_rows // run)),
            )
            starts = rng.choice(runs, min(wanted, runs), replace=False) * run
            taken = (np.sort(starts)[:, None] + np.arange(run)).ravel()
            taken = taken[taken < len(signals)]
            signals, mask = signals[taken], None if mask is None else mask[taken]
        self.signals, self.mask = primitives.like(signals[:], signals[:0]), mask
        if mask is not None:  # a signal that becomes an atom needs a guess at what is unknown
            means = self.signals.sum(axis=0, dtype=np.float64) / mask.sum(axis=0).clip(1)
            self.signals = self.signals + ~mask * means.astype(self.signals.dtype)
        if source.centre is not None:
            own = None if self.is_whole else self.signals  # a part is a copy already
            self.signals = namespace(self.signals).subtract(self.signals, source.centre, out=own)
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
        caps = self.cap * np.repeat([1, scale**2], [len(strongest), len(sample)])
        return Batch(signals, xp.asarray(caps), mask)


class Stream:
    """Shuffled batches without end. A pool that is not all the data is left after one pass.

    Strong signals are drawn more often, and scaled down to match: the objective is the same, and
    less time goes to signals that hardly count in it.
    """

    def __init__(self, source: Source, size: int, rng: np.random.Generator) -> None:
        self._source, self._size, self._rng = source, size, rng
        self._rng_before: dict[str, Any] = {}
        self._fill()
        self._shuffle()

    def _fill(self) -> None:
        self._rng_before["pool"] = self._rng.bit_generator.state
        self.pool = pool = Pool(self._source, self._rng)
        counted, power = np.minimum(pool.energies, pool.cap), 0.25 * self._source.may_rescale
        odds = (counted / (counted.max() or 1) + 1e-24) ** power
        self._ends, self._caps = np.cumsum(odds), namespace(pool.signals).asarray(pool.cap / odds)
        self._scales = primitives.like(odds[:, None] ** -0.5, pool.signals)

    def _shuffle(self) -> None:
        self._rng_before["pass"] = self._rng.bit_generator.state
        count, xp = len(self._ends), namespace(self._caps)
        marks = (np.arange(count) + self._rng.random()) * (self._ends[-1] / count)
        picks = xp.asarray(self._rng.permutation(np.searchsorted(self._ends[:-1], marks)))
        self._parts, self._taken = xp.array_split(picks, max(count // self._size, 1)), 0

    def __next__(self) -> Batch:
        if self._taken == len(self._parts):
            if not self.pool.is_whole:
                self._fill()
            self._shuffle()
        part, self._taken = self._parts[self._taken], self._taken + 1
        drawn = self.pool.signals.take(part, axis=0)
        drawn *= self._scales.take(part, axis=0)
        mask = None if self.pool.mask is None else self.pool.mask[part]
        return Batch(drawn, self._caps.take(part), mask)

    def at_least(self, count: int) -> Array:
        """The signals of as many batches as it takes to have `count`, or as many as there are."""
        parts = [next(self).signals]
        while sum(map(len, parts)) < min(count, len(self._source.signals)):
            parts.append(next(self).signals)
        return namespace(parts[0]).concatenate(parts)

    def state(self) -> dict[str, Any]:
        """The pool and its order are made again from the generator, as it was before each."""
        rng = json.dumps(self._rng_before | {"now": self._rng.bit_generator.state})
        return {"rng": rng, "taken": self._taken}

    def restore(self, state: Mapping[str, Array]) -> None:
        rng = json.loads(str(state["rng"]))
        self._rng.bit_generator.state = rng["pool"]
        self._fill()
        self._rng.bit_generator.state = rng["pass"]
        self._shuffle()
        self._rng.bit_generator.state, self._taken = rng["now"], int(state["taken"])


def _cap(strengths: Array, most: float) -> float:
    """The energy that is `most` times the mean, once all the non-zero energies are cut to it."""
    ordered = np.sort(strengths[strengths > 0])
    count = len(ordered)
    # With all but the `kept` weakest cut, cap = most * (their sum + (count - kept) * cap) / count.
    kept = np.arange(1, count + 1)
    room = count / most - (count - kept)
    caps = np.cumsum(ordered)[room > 0] / room[room > 0]
    return float(caps.min()) if count else 0.0
