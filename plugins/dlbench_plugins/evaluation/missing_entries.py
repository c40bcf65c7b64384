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
    figures = (dlbench.Frontier(), dlbench.Sweep("missing", "missing", "hidden_rmse"))
    missing: Share = 0.5
    """The share of the held-out signals' entries that is hidden."""
    train_missing: Amount = 0.0
    """The same for the training signals. Above zero, only learners that take a mask can run."""
    ridge: Amount = 0.05
    """The coder's penalty on squared coefficients, without which it overfits the known entries."""
    n_train: SignalCount = 8192
    """How many signals are learned from."""
    n_test: SignalCount = 4096
    """How many held-out signals are scored."""

    def __post_init__(self) -> None:
        if max(self.missing, self.train_missing) >= 1:
            raise dlbench.InputError("inpainting: the share of missing entries must be below 1.")

    def prepare(self, dataset: Dataset, seed: int) -> Problem:
        found, rng = self.draw(dataset, self.n_train, self.n_test, seed), dlbench.data_rng(seed, 1)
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

    def measure(self, algorithm: Learner, problem: Problem, bench: Bench) -> Outcome:
        assert problem.train is not None and problem.clean is not None
        known, shape = problem.extras["test_known"], problem.patch_shape
        if self.train_missing:
            given = bench.give(problem.train)
            learned = bench.learn(algorithm, given, shape, mask=problem.extras["train_known"])
        else:
            learned = bench.learn_once(algorithm, problem.train, shape)
        goal, coder = Goal(self.sparsity, mask=known), dlbench.make_coder("ols", ridge=self.ridge)
        coded = bench.code(learned.dictionary, bench.give(problem.test), goal, coder=coder)
        error = np.sqrt(np.mean((problem.clean - coded.estimate)[~known] ** 2))
        numbers = {"hidden_rmse": error, "n_train": len(problem.train), "n_test": len(known)}
        return Outcome(numbers, learned.dictionary, codes=coded.codes)


@dlbench.hookimpl
def dlbench_tasks() -> list[type[dlbench.Task]]:
    return [Inpainting]
