"""Tasks that judge a learner by how well its dictionary represents held-out signals."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from dlbench.core.bench import Bench
from dlbench.core.coders import Goal
from dlbench.core.datasets import Dataset, Signals, data_rng
from dlbench.core.dictionary import Dictionary
from dlbench.core.errors import NotApplicable
from dlbench.core.figures import AtomGallery, Convergence, Figure, Frontier
from dlbench.core.interfaces import Learner
from dlbench.core.measures import RMSE, Measure
from dlbench.core.outcome import Outcome
from dlbench.core.structures import Dense
from dlbench.core.task import Cut, Problem, SignalCount, Task, checked_signals
from dlbench.data.array_sets import ArraySet
from dlbench.kernels.arrays import Array, unit_rows
from dlbench.kernels.threads import serial_blas

from . import scoring

TRAIN_RMSE = Measure(
    "train_rmse", "training RMSE", "The error on the training signals.", "lower", kind="error"
)
OMP_RMSE = Measure(
    "omp_rmse",
    "RMSE by OMP",
    "The error when the same atoms are coded by plain OMP, whatever the dictionary's own coder.",
    "lower",
    kind="error",
)
MIN_COSINE = 0.99
RECOVERED = Measure(
    "recovered",
    "share recovered",
    meaning=f"The share of planted atoms whose |cosine| with a learned one is above {MIN_COSINE}.",
    better="higher",
    format=".1%",
    notable=0.05,
)
CURVES = (
    Convergence(
        "error-time", "rmse", "seconds", "Held-out error as learning goes on, averaged over seeds."
    ),
    Convergence("error-iteration", "train_rmse", "iteration", "Training error by iteration."),
)


def code_and_score(
    dictionary: Dictionary, signals: Array, truth: Array, sparsity: int, bench: Bench
) -> Outcome:
    """Time and score the coding of `signals`, and score the same atoms under plain OMP too."""
    coded = by_omp = bench.code(dictionary, signals, sparsity)
    if type(bench.with_coder(dictionary)).encode is not Dictionary.encode:
        codes = Dense(dictionary.atoms, dictionary.decoder_bias).encode(signals, sparsity)
        by_omp = scoring.decoded(codes, dictionary, len(signals), Goal(sparsity))
    numbers = {
        RMSE.name: scoring.rmse(truth, coded.estimate),
        OMP_RMSE.name: scoring.rmse(truth, by_omp.estimate),
        "n_test": len(signals),
        "n_features": signals.shape[1],
    }
    return Outcome(numbers, dictionary, truth, coded.estimate, coded.codes)


@dataclass(frozen=True)
class Representation(Task):
    """Learn on some signals, then code held-out ones with a fixed number of atoms."""

    name = "representation"
    measures: ClassVar[Sequence[Measure]] = (RMSE, TRAIN_RMSE, OMP_RMSE)
    figures: ClassVar[Sequence[Figure]] = (Frontier(), *CURVES, AtomGallery())
    n_train: SignalCount = 16384
    """How many signals are learned from."""
    n_test: SignalCount = 8192
    """How many held-out signals are scored."""
    keep_means: bool = False
    """Whether patches keep their means, which are otherwise removed."""

    def prepare(self, dataset: Dataset, seed: int) -> Problem:
        if self.keep_means and isinstance(dataset, ArraySet):
            train, test = dataset.split(self.n_train, self.n_test, self.patch_shape, data_rng(seed))
            found = checked_signals(Signals(train, test, self.patch_shape))
        else:
            found = self.draw(dataset, self.n_train, self.n_test, seed)
        return Problem(found.train, found.test, found.patch_shape, atoms=found.planted)

    def measure(self, algorithm: Learner, problem: Problem, bench: Bench) -> Outcome:
        assert problem.train is not None
        train, test = bench.give(problem.train), bench.give(problem.test)
        learned = bench.learn(algorithm, train, problem.patch_shape)

        def error(dictionary: Dictionary, signals: Array, truth: Array) -> float:
            coded = bench.code(dictionary, signals, self.sparsity, timed=False)
            return scoring.rmse(truth, coded.estimate)

        outcome = code_and_score(learned.dictionary, test, problem.test, self.sparsity, bench)
        errors = [error(each.dictionary, test, problem.test) for each in learned.snapshots[:-1]]
        errors.append(outcome.numbers[RMSE.name])
        outcome.curve = [
            {
                "iteration": snapshot.iteration,
                "seconds": snapshot.seconds,
                RMSE.name: held_out,
                TRAIN_RMSE.name: error(snapshot.dictionary, train, problem.train),
            }
            for snapshot, held_out in zip(learned.snapshots, errors, strict=True)
        ]
        outcome.numbers |= {
            "n_train": len(train),
            TRAIN_RMSE.name: outcome.curve[-1][TRAIN_RMSE.name],
        }
        return outcome


@dataclass(frozen=True)
class Recovery(Representation):
    """Learn on signals made from planted atoms, and count how many of those atoms are found."""

    name = "recovery"
    measures = (RECOVERED, *Representation.measures)
    figures = (Frontier(), *CURVES)
    default_dataset = "planted"
    sparsity: SignalCount = 4
    n_train: SignalCount = 8192
    n_test: SignalCount = 2048

    def prepare(self, dataset: Dataset, seed: int) -> Problem:
        problem = super().prepare(dataset, seed)
        if problem.atoms is None:
            raise NotApplicable(f"the dataset {dataset.name} has no planted atoms to recover")
        return problem

    def validation(self, dataset: Dataset, seed: int, cut: Cut) -> Problem:
        """The planted atoms are the answer, so tuning does without them, and goes by RMSE."""
        problem = self.prepare(dataset, seed)
        assert problem.train is not None
        return super().prepare(cut(problem.train, problem.patch_shape), seed)

    def measure(self, algorithm: Learner, problem: Problem, bench: Bench) -> Outcome:
        outcome = super().measure(algorithm, problem, bench)
        assert outcome.dictionary is not None
        if problem.atoms is None:
            outcome.numbers[RECOVERED.name] = math.nan
            return outcome
        planted, learned = (
            unit_rows(scoring.wide(a))[0] for a in (problem.atoms, outcome.dictionary.atoms)
        )
        with serial_blas:
            nearest = np.abs(planted @ learned.T).max(axis=1)
        outcome.numbers[RECOVERED.name] = float(np.mean(nearest > MIN_COSINE))
        return outcome
