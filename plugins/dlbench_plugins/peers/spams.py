"""SPAMS: its online learner and its OMP. It keeps signals and atoms in columns."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import dlbench
from dlbench import Array, Context, Count, Dense, Dictionary, primitives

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
    """SPAMS's trainDL, with a limit on the atoms of each signal (its mode 3)."""

    name = "spams"
    tuned_on = ("photos",)
    n_atoms: Count = 256
    """How many atoms to learn."""
    sparsity: Count = 8
    """The most atoms that a signal may use while the dictionary is learned."""
    iterations: Count = 200
    """How many iterations to run, each of 32 batches."""
    batch_size: Count = 64
    """The signals in a batch."""

    def learn(self, signals: Array, context: Context) -> Iterator[Dictionary]:
        spams, scale = _library(), NORM / typical_norm(signals)
        start = Dense.from_samples(signals, self.n_atoms, context.rng).atoms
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
                mode=3,
                lambda1=float(self.sparsity),
                batchsize=self.batch_size,
                iter=32,
                numThreads=context.threads,
                verbose=False,
            )
            yield at_unit_norm(atoms.T, start)


class SpamsOmp(_Spams, dlbench.Coder):
    """SPAMS omp. It selects by order-recursive pursuit, so its error is a little below OMP's."""

    name = "spams-omp"

    def encode(self, signals: Array, atoms: Array, sparsity: int, context: Context) -> Any:
        # Without the two zeros, float32 input gives empty codes.
        options = {"L": sparsity, "eps": 0.0, "lambda1": 0.0, "numThreads": context.threads}
        return _library().omp(signals.T, atoms.T, **options).T


@dlbench.hookimpl
def dlbench_learners() -> list[type[dlbench.Learner]]:
    return [SpamsLearner]


@dlbench.hookimpl
def dlbench_coders() -> list[type[dlbench.Coder]]:
    return [SpamsOmp]
