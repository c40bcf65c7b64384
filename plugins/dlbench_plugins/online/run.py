"""One run of the mini-batch learner: its batches, its candidates, and what is due when."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from dlbench import Array, Codes, Context, Dense, Goal, primitives

from .candidate import Candidate, Rules
from .starts import distinct_rows, dominant_axes
from .stream import Batch, Source, Stream, median_of

if TYPE_CHECKING:
    from .minibatch import MiniBatch

SEARCH, SEARCH_SHARE = 70, 0.7
"""Candidates compete and atoms are replaced freely for this many iterations, or share of a run."""

SETTLED_SHARE = 0.9
"""After this share of a run, no atom is replaced."""

HANDICAP = 4
"""The factor on the error of a candidate that counts outliers in full.

Atoms that merely memorise huge signals lower the error too, so it must win by this factor.
"""

WARM_UP = 24
"""The iteration before which atoms are too unsettled for shorter codes or `Candidate.shaken`."""

LARGE_VALUES, LARGE_FEATURES = 1 << 20, 64
"""A dictionary is large if it has this many numbers, in atoms of at least this length."""

LARGE_CONTEST = 8
"""The iterations in which the candidates for a large dictionary compete."""


class Run:
    """It starts afresh, or from the state in `context.resume`."""

    def __init__(self, learner: "MiniBatch", signals: Array, context: Context) -> None:
        self._learner, self._context = learner, context
        n_atoms, n_features, by_sparsity = (
            learner.n_atoms,
            signals.shape[1],
            learner.penalty is None,
        )
        is_plain = by_sparsity and context.mask is None and primitives.namespace(signals) is np
        is_many = n_atoms * n_features >= LARGE_VALUES and n_features >= LARGE_FEATURES
        self._is_large = is_plain and is_many
        usual = max(512, n_atoms // 4 if self._is_large else 2 * n_atoms)
        self._size = learner.batch_size or usual * (1 if by_sparsity else 2)
        self._rules = Rules(self._code, learner.penalty, learner.positive_atoms)
        self._bias = median_of(signals, context.mask) if learner.bias else None
        least_rows = self._size if self._is_large else 0
        source = Source(signals, context.mask, n_atoms, by_sparsity, self._bias, least_rows)
        self._stream = stream = Stream(source, self._size, context.rng)
        self.iteration = 0
        self._period = 8 if self._is_large else 4
        """The iterations from one exchange of atoms to the next."""
        self._worst: list[Batch] = []
        self._fits = self._starts(stream.at_least(3 * n_atoms // 2 if self._is_large else 1))
        self._summary = stream.pool.summary(max(self._size, 512), context.rng)
        self._has_outliers = by_sparsity and stream.pool.has_outliers()
        if self._has_outliers and not self._is_large:
            self._fits.append(self._fits[0].counting_outliers())
        if context.resume is not None:
            self._restore(context.resume)

    def _code(self, batch: Batch, atoms: Array, sparsity: int) -> Codes:
        learner = self._learner
        if self._is_large and learner.coder is None:
            return primitives.shortlist_omp(batch.signals, atoms, sparsity, learner.positive)
        limit = sparsity if learner.penalty is None else None
        goal = Goal(limit, None, learner.penalty, learner.positive, batch.mask)
        return learner.code(batch.signals, atoms, goal, self._context)

    def _starts(self, signals: Array) -> list[Candidate]:
        """The dictionaries that compete, made from the first signals."""
        learner, rng = self._learner, self._context.rng
        if self._context.init is not None:
            return [Candidate(self._context.init, signals[:0], learner.sparsity, self._rules)]
        distinct = distinct_rows(signals)  # a batch repeats its strong signals
        sample = signals[: self._size] if self._is_large else signals
        dominant = dominant_axes(sample, min(learner.sparsity, learner.n_atoms - 1), rng)
        if learner.penalty is not None or learner.positive or learner.positive_atoms:
            dominant = []  # atoms without the axes would need more coefficients, of any sign
        sizes = learner.n_atoms, learner.sparsity
        return [
            Candidate.from_samples(distinct, axes, *sizes, self._rules, rng)
            for axes in [signals[:0].copy(), *dominant]
        ]

    @property
    def _search(self) -> float:
        """The last iteration of the search, which is over if most of a time budget is spent."""
        if self._context.spent() > SEARCH_SHARE:
            return 0
        return min(SEARCH, SEARCH_SHARE * self._learner.iterations)

    def iterate(self) -> Dense:
        """Step every candidate through some batches, and return the best one's dictionary."""
        learner, fits = self._learner, self._fits
        # Early codes came from poor atoms, so they fade fast, and later ones slowly. The sums
        # always span enough signals to have used every atom.
        least = max(3, (10 if self._is_large else 2) * learner.n_atoms / self._size)
        for step in range(learner.batches):
            steps = self.iteration * learner.batches + step + 1
            memory = least + (0.035 if learner.penalty is None else 0.1) * steps
            self._batch = next(self._stream)
            errors = [fit.step(self._batch, kept=1 - 1 / memory) for fit in fits]
            if self._is_large:
                self._note_worst(errors[0])
        self.iteration += 1
        if len(fits) > 1:
            for fit in fits:
                error = fit.cost_on(self._summary, learner.sparsity)
                fit.score = 0.7 * fit.score + error * (1 if fit.resists_outliers else HANDICAP)
            fits.sort(key=lambda fit: fit.score)
            if self.iteration > min(self._search, LARGE_CONTEST if self._is_large else SEARCH):
                del fits[1:]
        averages = [fit.average() for fit in fits]
        return Dense(averages[0], self._bias)

    def _note_worst(self, errors: Array) -> None:
        """Keep the batch's worst signals for the next exchange.

        A large dictionary's batch is too small to show each rare feature, but many batches do.
        """
        count = len(errors) // (self._period * self._learner.batches) + 1
        rows = np.argsort(-errors, kind="stable")[:count]
        self._worst.append(Batch(self._batch.signals[rows], self._batch.caps[rows]))

    def adjust(self) -> None:
        """Between two iterations, exchange weak atoms, and let any new rival join."""
        learner, iteration, best = self._learner, self.iteration, self._fits[0]
        search = self._search
        if iteration < SETTLED_SHARE * learner.iterations and self._context.spent() < SETTLED_SHARE:
            for fit in self._fits:
                self._choose_sparsity(fit, search)
                self._exchange(fit, bold=iteration <= search)
        if iteration % self._period == 0:
            self._worst = []
        # A shaken rival needs some iterations to settle before the search ends.
        is_due = iteration % 12 == 0 and WARM_UP <= iteration <= search - 10
        if is_due and best.levels_off and (rival := best.shaken(self._batch)):
            self._fits = [*self._fits[:2], rival]
        # A large rival is costly, and cannot win unless outliers hold most of the error.
        if self._is_large and self._has_outliers and iteration == 1:
            given = self._summary, learner.sparsity
            if best.cost_on(*given) > HANDICAP * best.error_on(*given):
                self._fits.append(best.counting_outliers())

    def _choose_sparsity(self, fit: Candidate, search: float) -> None:
        """The length of the next iteration's codes, by its place in a cycle of eight."""
        usual, phase = self._learner.sparsity, self.iteration % 8
        # Long codes can hide an atom that mixes two true ones, and short codes expose it.
        cycling = WARM_UP <= 8 * (self.iteration // 8 + 1) <= search
        if self._learner.penalty is not None:
            pass  # the penalty decides the sparsity
        elif phase == 0 and not self._is_large:
            fit.choose_length(self._batch, usual, usual + int(self._learner.slack * usual))
        elif phase == 0 or (phase == 3 and cycling):
            fit.sparsity = usual
        elif phase == 6 and cycling:
            fit.sparsity = max(2 * usual // 3, 1)

    def _exchange(self, fit: Candidate, bold: bool) -> None:
        if self.iteration % self._period:
            return
        # A signal that became an atom late would have no time to fit more than itself. A
        # residual's direction is of use only beside other atoms.
        is_turn = self.iteration % (2 * self._period) == 0
        from_residuals = (is_turn or not bold) and self._learner.sparsity > 1
        if self._is_large:
            spans = self._period * self._learner.batches
            fit.exchange(self._all_worst(), bold, from_residuals, spans)
        else:
            fit.exchange(self._batch, bold, from_residuals)

    def _all_worst(self) -> Batch:
        return Batch(
            np.concatenate([x.signals for x in self._worst]),
            np.concatenate([x.caps for x in self._worst]),
        )

    def state(self) -> dict[str, Any]:
        """What another run needs in order to go on from here, beside what it makes as it starts."""
        state = self._stream.state() | {"iteration": self.iteration, "fits": len(self._fits)}
        if self._worst:
            state["worst"], state["caps"], _ = self._all_worst()
        for number, fit in enumerate(self._fits):
            state |= {f"{number}.{name}": value for name, value in fit.state().items()}
        return state

    def _restore(self, state: Mapping[str, Array]) -> None:
        self._stream.restore(state)
        self.iteration, self._fits = int(state["iteration"]), []
        self._worst = [Batch(state["worst"], state["caps"])] if "worst" in state else []
        for number in range(int(state["fits"])):
            own = {x.partition(".")[2]: state[x] for x in state if x.startswith(f"{number}.")}
            self._fits.append(Candidate.restored(own, self._summary.signals, self._rules))
