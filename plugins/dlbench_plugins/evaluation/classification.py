"""Classification by sparse representation."""

from dataclasses import dataclass

import numpy as np

import dlbench
from dlbench import Bench, Count, Dataset, Learner, Measure, Outcome, Problem, SignalCount

MAX_CLASSES = 1000


@dataclass(frozen=True)
class Classification(dlbench.Task):
    """Learn a dictionary for each class, and give a signal to the one that represents it best.

    The classes share the time budget. The times and sizes in a row are sums over the classes.
    """

    name = "classification"
    reference = (
        "Skretting and Husøy, Texture classification using sparse frame-based representations, 2006"
    )
    measures = (
        Measure(
            "accuracy",
            meaning="The share of held-out signals whose own class leaves the smallest residual.",
            better="higher",
            format=".1%",
            notable=0.01,
        ),
    )
    default_dataset = "digits"
    sparsity: Count = 4
    n_train: SignalCount = 16384
    """How many signals are learned from, in all the classes together."""
    n_test: SignalCount = 4096
    """How many held-out signals are classified."""

    def prepare(self, dataset: Dataset, seed: int) -> Problem:
        found = self.draw(dataset, self.n_train, self.n_test, seed)
        if found.train_labels is None or found.test_labels is None:
            raise dlbench.NotApplicable(
                f"the dataset {dataset.name} has no labels; a file's are named with --labels"
            )
        labels = np.concatenate([found.train_labels, found.test_labels])
        train, test = np.split(np.unique(labels, return_inverse=True)[1], [len(found.train)])
        if not 2 <= (count := len(np.unique(train))) <= MAX_CLASSES:
            raise dlbench.NotApplicable(
                f"it takes 2 to {MAX_CLASSES} classes, and the training signals have {count}"
            )
        classes = {"train_classes": train, "test_classes": test}
        return Problem(found.train, found.test, found.patch_shape, extras=classes)

    def validation(self, dataset: Dataset, seed: int, cut: dlbench.Cut) -> Problem:
        problem = self.prepare(dataset, seed)
        assert problem.train is not None
        labels = problem.extras["train_classes"]
        return self.prepare(cut(problem.train, problem.patch_shape, labels), seed)

    def measure(self, algorithm: Learner, problem: Problem, bench: Bench) -> Outcome:
        assert problem.train is not None
        owners, test = problem.extras["train_classes"], bench.give(problem.test)
        classes, errors = np.unique(owners), []
        for each in classes:
            members = bench.give(problem.train[owners == each])
            learned = bench.learn(algorithm, members, problem.patch_shape, share=1 / len(classes))
            estimate = bench.code(learned.dictionary, test, self.sparsity).estimate
            errors.append(np.square(problem.test - estimate).sum(axis=1))
        # Where several classes tie for a signal, each is as likely to be the answer.
        best = np.equal(errors, np.min(errors, axis=0))
        right = classes[:, None] == problem.extras["test_classes"]
        accuracy = np.mean((best & right).sum(axis=0) / best.sum(axis=0))
        return Outcome({"accuracy": accuracy, "n_train": len(owners), "n_test": len(test)})


@dlbench.hookimpl
def dlbench_tasks() -> list[type[dlbench.Task]]:
    return [Classification]
