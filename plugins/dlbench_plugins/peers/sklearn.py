"""scikit-learn: its mini-batch learner, which uses an l1 penalty, and its OMP."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

import dlbench
from dlbench import Amount, Array, Context, Count, Dense, Dictionary, Goal, primitives, steps

from . import at_unit_norm, typical_norm


class _Sklearn:
    reference: ClassVar[str] = (
        "Pedregosa and others, Scikit-learn: machine learning in Python, 2011"
    )
    licence: ClassVar[str] = "BSD-3-Clause"
    requires: ClassVar[Any] = {"sklearn": "scikit-learn"}


@dataclass(frozen=True)
class SklearnLearner(_Sklearn, dlbench.Learner):
    """scikit-learn's MiniBatchDictionaryLearning, which codes with an l1 penalty."""

    name = "sklearn"
    goals = ("penalty", "positive")
    tuned_on = ("photos",)
    n_atoms: Count = 256
    """How many atoms to learn."""
    iterations: Count = 100
    """How many batches to learn from."""
    batch_size: Count = 256
    """The signals in a batch."""
    alpha: Amount = 0.2
    """The weight of the l1 penalty, as a share of the signals' typical norm."""
    solver: Literal["cd", "lars"] = "lars"
    """scikit-learn's `fit_algorithm`: coordinate descent or LARS. Positive codes need the first."""
    penalty: Amount | None = None
    """The weight of the l1 penalty in the signals' own units, in place of `alpha`."""
    positive: bool = False
    """Whether no coefficient may be negative."""
    positive_atoms: bool = False
    """Whether the atoms must have no negative entry."""

    def learn(self, signals: Array, context: Context) -> Iterator[Dictionary]:
        from sklearn.decomposition import MiniBatchDictionaryLearning

        scale = signals.dtype.type(np.linalg.norm(signals) / np.sqrt(len(signals)) or 1)
        start = Dense.from_samples(signals, self.n_atoms, context.rng).atoms
        if self.positive_atoms:
            start = primitives.unit_rows(steps.positive_parts(start))[0]
        model = MiniBatchDictionaryLearning(
            self.n_atoms,
            alpha=self.alpha if self.penalty is None else self.penalty / scale,
            positive_code=self.positive,
            positive_dict=self.positive_atoms,
            fit_algorithm="cd" if self.positive else self.solver,
            dict_init=start.copy(),
            n_jobs=context.threads,
            random_state=int(context.rng.integers(2**31)),
        )
        for _ in range(self.iterations):
            # scikit-learn warns once for each signal that converges slowly.
            with warnings.catch_warnings(action="ignore"):
                rows = context.rng.integers(len(signals), size=self.batch_size)
                model.partial_fit(signals[rows] / scale)
            yield at_unit_norm(model.components_, start)


class SklearnOmp(_Sklearn, dlbench.Coder):
    """scikit-learn's OMP on a precomputed Gram matrix."""

    name = "sklearn-omp"

    def encode(self, signals: Array, atoms: Array, sparsity: int, context: Context) -> Any:
        from sklearn.decomposition import sparse_encode

        scale = typical_norm(signals) / 256  # its threshold for stopping is absolute
        # scikit-learn warns once for each signal that needs fewer atoms.
        with warnings.catch_warnings(action="ignore"):
            codes = sparse_encode(
                signals / scale,
                atoms,
                algorithm="omp",
                n_nonzero_coefs=sparsity,
                n_jobs=context.threads,
            )
        return (codes * scale).astype(signals.dtype, copy=False)


class SklearnLasso(_Sklearn, dlbench.Coder):
    """scikit-learn's lasso by LARS, on a precomputed Gram matrix."""

    name = "sklearn-lasso"
    goals = ("penalty", "positive")

    def solve(self, signals: Array, atoms: Array, goal: Goal, context: Context) -> Any:
        from sklearn.decomposition import sparse_encode

        assert goal.penalty is not None
        scale = typical_norm(signals) / 256  # its threshold for stopping is absolute
        options = {
            "alpha": goal.penalty / scale,
            "positive": goal.positive,
            "n_jobs": context.threads,
        }
        with warnings.catch_warnings(action="ignore"):  # one for each path that ends early
            codes = sparse_encode(signals / scale, atoms, algorithm="lasso_lars", **options)
        return (codes * scale).astype(signals.dtype, copy=False)


@dlbench.hookimpl
def dlbench_learners() -> list[type[dlbench.Learner]]:
    return [SklearnLearner]


@dlbench.hookimpl
def dlbench_coders() -> list[type[dlbench.Coder]]:
    return [SklearnOmp, SklearnLasso]
