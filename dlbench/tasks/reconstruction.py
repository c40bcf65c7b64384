"""Tasks that judge a learner as sparse autoencoders are judged, on signals that may be streamed."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from dlbench.core import validation
from dlbench.core.autoencoder import Autoencoder
from dlbench.core.bench import Bench, Coded, Snapshot
from dlbench.core.coders import Goal
from dlbench.core.datasets import Dataset, data_rng
from dlbench.core.dictionary import Dictionary
from dlbench.core.errors import NotApplicable
from dlbench.core.figures import Convergence, Figure, Frontier
from dlbench.core.file_rows import FileRows
from dlbench.core.interfaces import Learner
from dlbench.core.measures import Measure
from dlbench.core.outcome import Outcome
from dlbench.core.parameters import Count
from dlbench.core.structures import Dense
from dlbench.core.task import Cut, Problem, SignalCount, Task
from dlbench.kernels.arrays import like, to_host, unit_rows

from . import scoring

_OWN = "under the dictionary's own coder. That is an autoencoder's encoder, and otherwise OMP."
MEASURES = (
    Measure(
        "fvu",
        "FVU",
        "The fraction of variance unexplained, under the coder that all share: the mean of each "
        "held-out signal's squared error over its squared distance from their mean.",
        "lower",
        ".4f",
    ),
    Measure(
        "pooled_fvu",
        "pooled FVU",
        "The same as a ratio of two sums, in which the largest signals count most.",
        "lower",
        ".4f",
        in_terminal=False,
    ),
    Measure(
        "loss_recovered",
        "loss recovered",
        "Where the model's loss lies, between that with zeros (0%) and with the true signals "
        "(100%), when it is given the signals as the shared coder rebuilds them.",
        "higher",
        ".2%",
    ),
    Measure("own_fvu", "own FVU", f"The FVU {_OWN}", "lower", ".4f"),
    Measure(
        "own_pooled_fvu",
        "own pooled FVU",
        f"The pooled FVU {_OWN}",
        "lower",
        ".4f",
        in_terminal=False,
    ),
    Measure(
        "own_loss_recovered",
        "own loss recovered",
        f"The loss recovered {_OWN}",
        "higher",
        ".2%",
        in_terminal=False,
    ),
    Measure(
        "own_unused",
        "own unused",
        f"The share of atoms that no held-out signal uses {_OWN}",
        "lower",
        ".1%",
        in_terminal=False,
    ),
    Measure(
        "own_non_zeros",
        "own L0",
        f"The mean number of atoms in a code {_OWN}",
        format=".1f",
        in_terminal=False,
    ),
)
MATCHED = Measure(
    "matched_cosine",
    "matched cosine",
    "The mean |cosine| of atoms and planted features, paired one to one so that it is highest.",
    "higher",
    ".3f",
)


@dataclass(frozen=True)
class Reconstruction(Task):
    """Learn atoms and a bias, then code held-out signals by a shared coder and by their own.

    The coding time is that of the learner's own coder. A learner that has no bias is given centred
    signals. One that cannot learn for positive codes is skipped, unless `positive` is false.
    """

    name = "reconstruction"
    reference = "Gao and others, Scaling and evaluating sparse autoencoders, 2024"
    default_dataset = "rare-features"
    measures: ClassVar[Sequence[Measure]] = MEASURES
    figures: ClassVar[Sequence[Figure]] = (
        Frontier(),
        Convergence(
            "fvu-time", "fvu", "seconds", "Held-out FVU by the shared coder, as learning goes on."
        ),
    )
    sparsity: Count = 16
    n_train: Count | None = None
    """How many signals are learned from. By default all, or 2^18 of a synthetic dataset."""
    n_test: SignalCount = 8192
    """How many held-out signals are scored."""
    positive: bool = True
    """Whether no coefficient may be negative."""
    bias: bool = True
    """Whether dictionaries have a bias."""

    def prepare(self, dataset: Dataset, seed: int) -> Problem:
        found = dataset.stream(self.n_train, self.n_test, self.patch_shape, data_rng(seed))
        train, test = found.train, scoring.wide(validation.matrix(found.test, "signals"))
        if not isinstance(train, FileRows):
            train = to_host(validation.matrix(train, "signals"))
        validation.same_features(test, train.shape, "the training set")
        if not np.ptp(test, axis=0).any():
            raise NotApplicable("the held-out signals are all alike, so they have no variance")
        return Problem(
            train, test, found.patch_shape, atoms=found.planted, downstream=found.downstream
        )

    def validation(self, dataset: Dataset, seed: int, cut: Cut) -> Problem:
        """It has neither the model nor the planted features, so tuning goes by FVU."""
        from dlbench.data import streamed_split  # the readers of files are slow to import

        problem = self.prepare(dataset, seed)
        if not isinstance(problem.train, FileRows):
            return Reconstruction.prepare(self, cut(problem.train, problem.patch_shape), seed)
        train, test = streamed_split.split(problem.train, None, self.n_test, data_rng(seed, 1))
        return Problem(train, scoring.wide(test))

    def measure(self, algorithm: Learner, problem: Problem, bench: Bench) -> Outcome:
        if self.positive and "positive" not in algorithm.goals:
            raise NotApplicable("it cannot learn for positive codes; set positive=false")
        snapshots = self._learn(algorithm, problem, bench)
        test, goal = bench.give(problem.test), Goal(self.sparsity, positive=self.positive)
        dictionary, curve = snapshots[-1].dictionary, []
        for snapshot in snapshots:
            timed = snapshot is snapshots[-1] and not isinstance(dictionary, Autoencoder)
            shared = bench.code(snapshot.dictionary, test, goal, timed)
            point = {"iteration": snapshot.iteration, "seconds": snapshot.seconds}
            progress = self._progress(snapshot.dictionary, shared, problem)
            curve.append(point | progress)
        scores = own_scores = _scores(shared, problem)
        own = shared
        if isinstance(dictionary, Autoencoder):
            limit = None if dictionary.threshold else self.sparsity
            codes = bench.time(lambda: dictionary.encode(test, limit), test)
            own = scoring.decoded(codes, dictionary, len(test), Goal(limit, positive=True))
            own_scores = _scores(own, problem)
        numbers = progress | scores
        numbers |= {f"own_{name}": value for name, value in own_scores.items()}
        numbers |= {
            "own_unused": 1 - len(np.unique(own.codes.to_scipy().indices)) / own.codes.n_atoms,
            "own_non_zeros": own.codes.counts.mean(),
            "n_train": len(problem.train),
            "n_test": len(test),
            "n_features": test.shape[1],
        }
        return Outcome(numbers, dictionary, problem.test, shared.estimate, shared.codes, curve)

    def _learn(self, learner: Learner, problem: Problem, bench: Bench) -> list[Snapshot]:
        if not self.bias or "bias" in learner.goals:
            return bench.learn(learner, bench.give(problem.train), problem.patch_shape).snapshots
        train = np.array(problem.train, bench.dtype)
        centre = np.median(train, axis=0)
        train -= centre
        learned = bench.learn(learner, bench.give(train), problem.patch_shape)

        def with_centre(found: Dictionary) -> Dense:
            return Dense(found.atoms, found.with_bias(like(centre, found.atoms)))

        return [replace(x, dictionary=with_centre(x.dictionary)) for x in learned.snapshots]

    def _progress(self, dictionary: Dictionary, coded: Coded, problem: Problem) -> dict[str, Any]:
        """The scores that are followed as learning goes on."""
        return {"fvu": scoring.unexplained(problem.test, coded.estimate)[0]}


def _scores(coded: Coded, problem: Problem) -> dict[str, float]:
    fvu, pooled = scoring.unexplained(problem.test, coded.estimate)
    scores = {"fvu": fvu, "pooled_fvu": pooled}
    if (model := problem.downstream) is not None:
        clean, blank = model.loss(None), model.loss(np.zeros_like(problem.test))
        scores["loss_recovered"] = (blank - model.loss(coded.estimate)) / (blank - clean)
    return scores


@dataclass(frozen=True)
class FeatureRecovery(Reconstruction):
    """As `reconstruction`, on signals made of planted features, which atoms are matched with."""

    name = "feature-recovery"
    measures = (MATCHED, *(x for x in MEASURES if "loss" not in x.name))
    figures = (
        Frontier(),
        Convergence(
            "cosine-time",
            MATCHED.name,
            "seconds",
            "The match with planted features, as learning goes on.",
        ),
    )

    def prepare(self, dataset: Dataset, seed: int) -> Problem:
        problem = super().prepare(dataset, seed)
        if problem.atoms is None:
            raise NotApplicable(f"the dataset {dataset.name} has no planted features to recover")
        return replace(problem, downstream=None)

    def _progress(self, dictionary: Dictionary, coded: Coded, problem: Problem) -> dict[str, Any]:
        from scipy.optimize import linear_sum_assignment

        matched = math.nan
        if problem.atoms is not None:
            planted, learned = (
                unit_rows(scoring.wide(x))[0] for x in (problem.atoms, dictionary.atoms)
            )
            cosines = abs(learned @ planted.T)
            matched = float(cosines[linear_sum_assignment(cosines, maximize=True)].mean())
        return super()._progress(dictionary, coded, problem) | {MATCHED.name: matched}
