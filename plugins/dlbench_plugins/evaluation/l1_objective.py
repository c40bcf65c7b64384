"""The task that judges a dictionary by the lasso's objective."""

from dataclasses import dataclass

import dlbench
from dlbench import (
    Amount,
    Array,
    Bench,
    Dataset,
    Dictionary,
    Goal,
    Learner,
    Measure,
    Outcome,
    Problem,
    SignalCount,
    primitives,
)


@dataclass(frozen=True)
class L1Objective(dlbench.Task):
    """Learn on some signals, then code held-out ones by the lasso, with atoms at unit norm.

    A learner that takes a penalty is given the task's. Any other learns for `sparsity` atoms.
    """

    name = "l1"
    reference = (
        "Mairal and others, Online learning for matrix factorization and sparse coding, 2010"
    )
    measures = (
        Measure(
            "objective",
            meaning="The mean of |y - xD|^2 / 2 + penalty |x|_1 over the held-out signals.",
            better="lower",
            format=".5f",
        ),
        Measure("non_zeros", "non-zeros", "The mean number of atoms in a code.", format=".1f"),
    )
    figures = (
        dlbench.Frontier(),
        dlbench.Convergence(
            "objective-time", "objective", "seconds", "The held-out objective as learning goes on."
        ),
        dlbench.AtomGallery(),
    )
    penalty: Amount = 0.15
    """The weight of the l1 norm."""
    positive: bool = False
    """Whether no coefficient may be negative."""
    normalise: bool = True
    """Whether each signal is brought to unit norm, so that one penalty suits any data."""
    n_train: SignalCount = 16384
    """How many signals are learned from."""
    n_test: SignalCount = 4096
    """How many held-out signals are scored."""

    def prepare(self, dataset: Dataset, seed: int) -> Problem:
        found = self.draw(dataset, self.n_train, self.n_test, seed)
        train, test = (
            primitives.unit_rows(x)[0] if self.normalise else x for x in (found.train, found.test)
        )
        return Problem(train, test, found.patch_shape)

    def measure(self, algorithm: Learner, problem: Problem, bench: Bench) -> Outcome:
        assert problem.train is not None
        learned = bench.learn(algorithm, bench.give(problem.train), problem.patch_shape)
        test, goal = bench.give(problem.test), Goal(penalty=self.penalty, positive=self.positive)
        curve = []
        for snapshot in learned.snapshots:
            is_last = snapshot is learned.snapshots[-1]
            coded = bench.code(_at_unit_norm(snapshot.dictionary), test, goal, timed=is_last)
            objective = coded.objective(problem.test, self.penalty)
            curve.append(
                {
                    "iteration": snapshot.iteration,
                    "seconds": snapshot.seconds,
                    "objective": objective,
                }
            )
        numbers = {"objective": objective, "non_zeros": coded.codes.counts.mean()}
        numbers |= {"n_train": len(problem.train), "n_test": len(test)}
        return Outcome(
            numbers, learned.dictionary, problem.test, coded.estimate, coded.codes, curve
        )


def _at_unit_norm(dictionary: Dictionary) -> Dictionary:
    """Longer atoms would need smaller coefficients, and so escape the penalty."""
    atoms: Array = primitives.unit_rows(dictionary.atoms)[0]
    return dlbench.Dense(atoms, dictionary.decoder_bias)


@dlbench.hookimpl
def dlbench_tasks() -> list[type[dlbench.Task]]:
    return [L1Objective]
