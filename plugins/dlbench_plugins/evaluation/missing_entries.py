"""The task of predicting the hidden entries of signals."""

from dataclasses import dataclass

import numpy as np

import dlbench
from dlbench import (
    Amount,
    Bench,
    Dataset,
    Goal,
    Learner,
    Measure,
    Outcome,
    Problem,
    Share,
    SignalCount,
)

RIDGES = 0.0, 1e-4, 1e-3, 0.01, 0.05, 0.2


@dataclass(frozen=True)
class Inpainting(dlbench.Task):
    """Hide entries of held-out signals, code the rest, and score only the hidden ones.

    Every dictionary is coded by `ols` with a mask and a ridge, unless `coder` names another. The
    mean that is taken off a patch is that of its known pixels, so that it gives nothing away.
    """

    name = "inpainting"
    measures = (
        Measure(
            "hidden_rmse", "hidden RMSE", "The error on the hidden entries.", "lower", kind="error"
        ),
    )
    figures = (
        dlbench.Frontier(),
        dlbench.Sweep("missing", "missing", "hidden_rmse", "share missing"),
    )
    missing: Share = 0.5
    """The share of the held-out signals' entries that is hidden."""
    train_missing: Amount = 0.0
    """The same for the training signals. Above zero, only learners that take a mask can run."""
    ridge: Amount | None = None
    """The coder's penalty on squared coefficients. By default, the best for the training signals.

    Without one it overfits the known entries, but a large one shrinks any offset of the signals.
    """
    n_train: SignalCount = 8192
    """How many signals are learned from."""
    n_test: SignalCount = 4096
    """How many held-out signals are scored."""

    def __post_init__(self) -> None:
        if max(self.missing, self.train_missing) >= 1:
            raise dlbench.InputError("inpainting: the share of missing entries must be below 1.")

    def prepare(self, dataset: Dataset, seed: int) -> Problem:
        return self._hide(self.draw(dataset, self.n_train, self.n_test, seed), dataset, seed)

    def _hide(self, found: dlbench.Signals, dataset: Dataset, seed: int) -> Problem:
        rng = dlbench.data_rng(seed, 1)
        wholes, masks = [found.test, found.train], []
        for place, share in enumerate((self.missing, self.train_missing)):
            masks.append(known := rng.random(wholes[place].shape) >= share)
            if isinstance(dataset, dlbench.ImageSet) and share:
                means = (wholes[place] * known).sum(axis=1) / known.sum(axis=1).clip(1)
                wholes[place] = wholes[place] - means[:, None]
        if masks[0].all():
            raise dlbench.NotApplicable("no entry of the held-out signals is hidden")
        test, train = (whole * known for whole, known in zip(wholes, masks, strict=True))
        extras = {"test_known": masks[0], "train_known": masks[1]}
        return Problem(train, test, found.patch_shape, clean=wholes[0], extras=extras)

    def validation(self, dataset: Dataset, seed: int, cut: dlbench.Cut) -> Problem:
        """Validation needs whole signals, so these are the training signals before any hiding."""
        found = self.draw(dataset, self.n_train, self.n_test, seed)
        part = cut(found.train, found.patch_shape)
        return self._hide(self.draw(part, self.n_train, self.n_test, seed), dataset, seed)

    def measure(self, algorithm: Learner, problem: Problem, bench: Bench) -> Outcome:
        assert problem.train is not None and problem.clean is not None
        known, shape = problem.extras["test_known"], problem.patch_shape
        if self.train_missing:
            given = bench.give(problem.train)
            learned = bench.learn(algorithm, given, shape, mask=problem.extras["train_known"])
        else:
            learned = bench.learn_once(algorithm, problem.train, shape)
        ridge = self._best_ridge(learned.dictionary, problem, bench)
        goal, coder = Goal(self.sparsity, mask=known), dlbench.make_coder("ols", ridge=ridge)
        coded = bench.code(learned.dictionary, bench.give(problem.test), goal, coder=coder)
        error = np.sqrt(np.mean((problem.clean - coded.estimate)[~known] ** 2))
        numbers = {"hidden_rmse": error, "n_train": len(problem.train), "n_test": len(known)}
        return Outcome(numbers, learned.dictionary, codes=coded.codes)

    def _best_ridge(self, dictionary: dlbench.Dictionary, problem: Problem, bench: Bench) -> float:
        """The ridge that best predicts entries of some training signals, hidden like the test's."""
        if self.ridge is not None or self.coder is not None:
            return self.ridge or 0.0
        assert problem.train is not None
        count = min(len(problem.train), len(problem.test), 1024)
        signals, known = problem.train[:count], problem.extras["train_known"][:count]
        shown = known & problem.extras["test_known"][:count]
        given, goal = bench.give(signals * shown), Goal(self.sparsity, mask=shown)

        def error(ridge: float) -> float:
            coder = dlbench.make_coder("ols", ridge=ridge)
            estimate = bench.code(dictionary, given, goal, timed=False, coder=coder).estimate
            return np.square(signals - estimate)[known & ~shown].sum()

        return min(RIDGES, key=error)


@dlbench.hookimpl
def dlbench_tasks() -> list[type[dlbench.Task]]:
    return [Inpainting]
