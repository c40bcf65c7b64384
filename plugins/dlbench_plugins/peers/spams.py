"""SPAMS: its online learner and its OMP. It keeps signals and atoms in columns."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

import dlbench
from dlbench import Amount, Array, Context, Count, Dense, Dictionary, Goal, primitives, steps

from . import at_unit_norm, typical_norm

NORM = 256
"""Signals are scaled to this norm, that of 8-bit patches, to suit trainDL's absolute thresholds."""


def _library() -> Any:
    with primitives.best_blas():  # its own OpenBLAS does not know recent processors
        import spams

    return spams


class _Spams:
    reference: ClassVar[str] = (
        "Mairal and others, Online learning for matrix factorization and sparse coding, 2010"
    )
    licence: ClassVar[str] = "GPL-3.0-or-later"
    requires: ClassVar[Any] = {"spams": "spams-bin"}


@dataclass(frozen=True)
class SpamsLearner(_Spams, dlbench.Learner):
    """SPAMS's trainDL, with a limit on the atoms of each signal (its mode 3) or a penalty."""

    name = "spams"
    goals = ("sparsity", "penalty", "positive")
    tuned_on = ("photos",)
    n_atoms: Count = 256
    """How many atoms to learn."""
    sparsity: Count = 8
    """The most atoms that a signal may use while the dictionary is learned."""
    iterations: Count = 200
    """How many iterations to run, each of 32 batches."""
    batch_size: Count = 64
    """The signals in a batch."""
    penalty: Amount | None = None
    """Learn with this l1 penalty (its mode 2), and ignore `sparsity`."""
    positive: bool = False
    """Whether no coefficient may be negative. It needs a penalty."""
    positive_atoms: bool = False
    """Whether the atoms must have no negative entry."""

    def learn(self, signals: Array, context: Context) -> Iterator[Dictionary]:
        if self.positive and self.penalty is None:
            raise dlbench.NotApplicable("SPAMS has positive codes only with a penalty")
        spams, scale = _library(), NORM / typical_norm(signals)
        start = Dense.from_samples(signals, self.n_atoms, context.rng).atoms
        if self.positive_atoms:
            start = primitives.unit_rows(steps.positive_parts(start))[0]
        atoms, model = start.T, None
        for _ in range(self.iterations):
            # trainDL shuffles the same way on every call, so each call gets its own sample.
            rows = context.rng.integers(len(signals), size=32 * self.batch_size)
            atoms, model = spams.trainDL(
                (signals[rows] * scale).T,
                D=atoms,
                model=model,
                return_model=True,
                K=self.n_atoms,
                mode=3 if self.penalty is None else 2,
                lambda1=float(self.sparsity if self.penalty is None else scale * self.penalty),
                posAlpha=self.positive,
                posD=self.positive_atoms,
                batchsize=self.batch_size,
                iter=32,
                numThreads=context.threads,
                verbose=False,
            )
            yield at_unit_norm(atoms.T, start)


class SpamsOmp(_Spams, dlbench.Coder):
    """SPAMS omp. It selects by order-recursive pursuit, so its error is a little below OMP's."""

    name = "spams-omp"
    goals = ("sparsity", "tolerance", "mask")

    def solve(self, signals: Array, atoms: Array, goal: Goal, context: Context) -> Any:
        # Without lambda1 and eps, float32 input gives empty codes.
        options = {"L": goal.sparsity or min(atoms.shape), "eps": (goal.tolerance or 0.0) ** 2}
        options |= {"lambda1": 0.0, "numThreads": context.threads}
        if goal.mask is None:
            return _library().omp(signals.T, atoms.T, **options).T
        known = np.ascontiguousarray(goal.mask)
        return _library().ompMask((signals * known).T, atoms.T, known.T, **options).T


class SpamsLasso(_Spams, dlbench.Coder):
    """SPAMS lasso, which follows the same path as ours."""

    name = "spams-lasso"
    goals = ("penalty", "positive", "mask")

    def solve(self, signals: Array, atoms: Array, goal: Goal, context: Context) -> Any:
        assert goal.penalty is not None
        options = {"mode": 2, "pos": goal.positive, "numThreads": context.threads}
        if goal.mask is None:
            return _library().lasso(signals.T, atoms.T, lambda1=goal.penalty, **options).T
        # It multiplies the penalty by the share that is known, so each signal is scaled to match.
        known = np.ascontiguousarray(goal.mask)
        shares = (known.sum(axis=1, keepdims=True).clip(1) / known.shape[1]).astype(signals.dtype)
        scaled = (signals * known * shares).T
        return (
            _library()
            .lassoMask(scaled, atoms.T, known.T, lambda1=goal.penalty, **options)
            .T.multiply(1 / shares)
        )


@dlbench.hookimpl
def dlbench_learners() -> list[type[dlbench.Learner]]:
    return [SpamsLearner]


@dlbench.hookimpl
def dlbench_coders() -> list[type[dlbench.Coder]]:
    return [SpamsOmp, SpamsLasso]
