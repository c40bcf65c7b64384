"""Online learning on small batches."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

import dlbench
from dlbench import Amount, Array, Codes, Context, Count, Dense, Dictionary, Goal, primitives
from dlbench.steps import CodingLearner

from .candidate import Candidate, Rules
from .stream import Batch, Pool, Source, batches

GAP = 2.5
"""Leading principal axes dominate the data if a singular value is this many times the next."""

SEARCH = 70
"""The iterations, at most 70% of all, in which candidates compete and atoms are replaced freely."""

HANDICAP = 4
"""The factor on the error of a candidate that counts outliers in full.

Atoms that merely memorise huge signals lower the error too, so it must win by this factor.
"""

WARM_UP = 24
"""The iteration before which atoms are too unsettled for shorter codes or `Candidate.shaken`."""


def dominant_axes(signals: Array, most: int, rng: np.random.Generator) -> list[Array]:
    """The axes above the first gap in the singular values, and above the last; at most `most`."""
    wide, xp = signals.astype(np.float64), primitives.namespace(signals)
    with primitives.serial_blas:
        basis = xp.asarray(rng.standard_normal((wide.shape[1], min(most + 2, *wide.shape))))
        for _ in range(3):  # subspace iteration, which is quick where there is a gap
            basis = xp.linalg.qr(wide.T @ xp.linalg.qr(wide @ basis)[0])[0]
        _, strengths, turn = xp.linalg.svd(wide @ basis, full_matrices=False)
        axes = primitives.like(turn @ basis.T, signals)
    strengths = primitives.to_host(strengths)
    strengths = np.maximum(strengths, strengths[0] * np.finfo(np.float32).eps)
    counts = np.flatnonzero(strengths[:-1] > GAP * strengths[1:]) + 1
    counts = counts[counts <= most]
    return [axes[:count] for count in sorted({*counts[:1], *counts[-1:]})]


def distinct_rows(signals: Array) -> Array:
    """Each different signal once, since equal atoms would tie."""
    on_host = np.ascontiguousarray(primitives.to_host(signals))
    return signals[np.unique(on_host.view(f"V{on_host[0].nbytes}"), return_index=True)[1]]


@dataclass(frozen=True)
class MiniBatch(CodingLearner):
    """The default learner: a damped AK-SVD step on each small batch of signals.

    With E the batch's residuals and x an atom's coefficients, d moves along E^T x / u, and is
    normalised. u is the sum of the atom's squared coefficients over this batch and, fading, earlier
    ones. Between iterations, the weakest atoms are exchanged for more promising ones.

    Atoms start as signals. Where a few axes dominate the data, as an offset does, a second start
    gives each of them an atom and keeps them out of the rest. Where a few signals are huge, one
    more start counts them in full, while the others limit their weight. The start with the lowest
    error is kept.
    """

    name = "mini-batch"
    reference = "after Mairal and others, Online dictionary learning for sparse coding, 2009"
    tuned_on = ("photos", "planted")
    goals = ("sparsity", "penalty", "positive", "mask")
    devices = ("cpu", "gpu")
    takes_init = True
    streams = True
    n_atoms: Count = 256
    """How many atoms to learn."""
    sparsity: Count = 8
    """The number of atoms that signals are meant to be coded with."""
    iterations: Count = 100
    """How many iterations to run, each of `batches` batches."""
    batches: Count = 8
    """How many batches make one iteration, after which it yields its atoms."""
    batch_size: Count | None = None
    """The signals in a batch. By default max(512, 2 n_atoms), and twice that with a penalty."""
    slack: Amount = 0.5
    """Where longer codes still lower the error, it trains on codes longer by this share."""
    penalty: Amount | None = None
    """Learn for the objective |y - xD|^2 / 2 + penalty |x|_1, and ignore `sparsity`."""
    positive: bool = False
    """Whether to learn for codes with no negative coefficient."""
    positive_atoms: bool = False
    """Whether the atoms must have no negative entry."""

    def learn(self, signals: Array, context: Context) -> Iterator[Dictionary]:
        size = self.batch_size or max(512, 2 * self.n_atoms) * (1 if self.penalty is None else 2)
        pool = Pool(Source(signals, context.mask, self.n_atoms, self.penalty is None), context.rng)
        stream = batches(pool, size, context.rng)
        fits = self.starts(next(stream).signals, pool.has_outliers(), context)
        summary, step = pool.summary(max(size, 512), context.rng), 0
        del pool  # the stream moves on to others
        search = min(SEARCH, 0.7 * self.iterations)
        for iteration in range(1, self.iterations + 1):
            for _ in range(self.batches):
                batch, step = next(stream), step + 1
                # Early codes came from poor atoms, so they fade fast, and later ones slowly. The
                # sums always span enough signals to have used every atom.
                memory = (
                    max(3, 2 * self.n_atoms / size)
                    + (0.035 if self.penalty is None else 0.1) * step
                )
                for fit in fits:
                    fit.step(batch, kept=1 - 1 / memory)
            if len(fits) > 1:
                for fit in fits:
                    error = fit.cost_on(summary, self.sparsity)
                    fit.score = 0.7 * fit.score + error * (1 if fit.resists_outliers else HANDICAP)
                fits.sort(key=lambda fit: fit.score)
                fits = fits if iteration <= search else fits[:1]
            averages = [fit.average() for fit in fits]
            yield Dense(averages[0])
            if iteration < 0.9 * self.iterations:
                for fit in fits:
                    self.adjust(fit, batch, iteration, search)
            # A shaken rival needs some iterations to settle before the search ends.
            due = iteration % 12 == 0 and WARM_UP <= iteration <= search - 10
            if due and fits[0].levels_off and (rival := fits[0].shaken(batch)):
                fits = [*fits[:2], rival]

    def adjust(self, fit: Candidate, batch: Batch, iteration: int, search: float) -> None:
        """After an iteration, choose the sparsity to train with next, and exchange weak atoms.

        What is done depends on the iteration's place in a cycle of eight. Up to iteration `search`,
        it also tries sparser codes, and exchanges more freely.
        """
        phase = iteration % 8
        # Long codes can hide an atom that mixes two true ones, and short codes expose it.
        cycling = WARM_UP <= 8 * (iteration // 8 + 1) <= search
        if self.penalty is not None:
            pass  # the penalty decides the sparsity
        elif phase == 0:
            longer = self.sparsity + int(self.slack * self.sparsity)
            fit.choose_length(batch, self.sparsity, longer)
        elif phase == 3 and cycling:
            fit.sparsity = self.sparsity
        elif phase == 6 and cycling:
            fit.sparsity = max(2 * self.sparsity // 3, 1)
        if phase in (0, 4):
            # A signal that became an atom late would have no time to fit more than itself. A
            # residual's direction is of use only beside other atoms.
            bold = iteration <= search
            fit.exchange(batch, bold, from_residuals=(phase == 0 or not bold) and self.sparsity > 1)

    def starts(self, signals: Array, outliers: bool, context: Context) -> list[Candidate]:
        """The dictionaries that compete, made from a first batch of signals."""

        def code(batch: Batch, atoms: Array, sparsity: int) -> Codes:
            limit = sparsity if self.penalty is None else None
            goal = Goal(limit, None, self.penalty, self.positive, batch.mask)
            return self.code(batch.signals, atoms, goal, context)

        rules = Rules(code, self.penalty, self.positive_atoms)
        if context.init is not None:
            fits = [Candidate(context.init, signals[:0], self.sparsity, rules)]
        else:
            distinct = distinct_rows(signals)  # a batch repeats its strong signals
            dominant = dominant_axes(signals, min(self.sparsity, self.n_atoms - 1), context.rng)
            if self.penalty is not None or self.positive or self.positive_atoms:
                dominant = []  # atoms without the axes would need more coefficients, of any sign
            fits = [
                Candidate.from_samples(
                    distinct, axes, self.n_atoms, self.sparsity, rules, context.rng
                )
                for axes in [signals[:0], *dominant]
            ]
        if outliers and self.penalty is None:
            fits.append(copy.deepcopy(fits[0]))
            fits[-1].resists_outliers = False
        return fits


@dlbench.hookimpl
def dlbench_learners() -> list[type[dlbench.Learner]]:
    return [MiniBatch]
