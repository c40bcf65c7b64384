"""The dictlearn package of Irofti and Dumitrescu: its AK-SVD and its OMP, both in float64."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import dlbench
from dlbench import Array, Context, Count, Dense, Dictionary

from . import at_unit_norm


class _Dictlearn:
    reference: ClassVar[str] = (
        "Dumitrescu and Irofti, Dictionary learning algorithms and applications, 2018"
    )
    licence: ClassVar[str] = "ISC"
    requires: ClassVar[Any] = {"dictlearn": "dictlearn"}
    dtypes: ClassVar[tuple[str, ...]] = ("float64",)


@dataclass(frozen=True)
class DictlearnLearner(_Dictlearn, dlbench.Learner):
    """dictlearn's DictionaryLearning, from the same start as ak-svd."""

    name = "dictlearn"
    n_atoms: Count = 256
    """How many atoms to learn."""
    sparsity: Count = 8
    """The most atoms that a signal may use while the dictionary is learned."""
    iterations: Count = 100
    """How many times to code the signals and update the atoms."""
    update: str = "aksvd"
    """dictlearn's `fit_algorithm`, such as "aksvd" or "ksvd"."""

    def learn(self, signals: Array, context: Context) -> Iterator[Dictionary]:
        from dictlearn import DictionaryLearning, sparse_encode

        # A fit codes before and after its one iteration. Handing the second result to the next
        # fit makes the work that of a single long fit, while every iteration can be seen.
        calls, last = 0, None

        def omp(signals: Array, atoms: Array, **_: Any) -> Any:
            nonlocal calls, last
            if calls == 0 or calls % 2:
                last = sparse_encode(signals, atoms, n_nonzero_coefs=self.sparsity)
            calls += 1
            return last

        atoms = start = Dense.from_samples(signals, self.n_atoms, context.rng).atoms
        for _ in range(self.iterations):
            model = DictionaryLearning(
                self.n_atoms,
                fit_algorithm=self.update,
                transform_algorithm=omp,
                n_nonzero_coefs=self.sparsity,
                max_iter=1,
                dict_init=atoms,
                random_state=int(context.rng.integers(2**31)),
            )
            atoms = model.fit(signals).components_
            yield at_unit_norm(atoms, start)


class DictlearnOmp(_Dictlearn, dlbench.Coder):
    """dictlearn's batch OMP, which Numba compiles."""

    name = "dictlearn-omp"

    def encode(self, signals: Array, atoms: Array, sparsity: int, context: Context) -> Any:
        from dictlearn import sparse_encode

        return sparse_encode(signals, atoms, n_nonzero_coefs=sparsity)


@dlbench.hookimpl
def dlbench_learners() -> list[type[dlbench.Learner]]:
    return [DictlearnLearner]


@dlbench.hookimpl
def dlbench_coders() -> list[type[dlbench.Coder]]:
    return [DictlearnOmp]
