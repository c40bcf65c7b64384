"""The task that times sparse coders."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from dlbench.core import validation
from dlbench.core.bench import Bench
from dlbench.core.coders import Coder
from dlbench.core.datasets import Dataset, data_rng
from dlbench.core.interfaces import Algorithm
from dlbench.core.outcome import Outcome
from dlbench.core.parameters import Count
from dlbench.core.structures import Dense
from dlbench.core.task import Problem, SignalCount, Task, checked_signals

from . import scoring


@dataclass(frozen=True)
class Coding(Task):
    """Time coders on the same signals and the same atoms, which nobody learned."""

    name = "coding"
    ranks_by = "encode_seconds"
    sizes: ClassVar[Any] = {"n_signals": "n_signals"}
    coder: None = field(default=None, init=False)  # the coders are the rivals here
    n_signals: SignalCount = 8192
    """How many signals are coded in one call."""
    n_atoms: Count = 256
    """How many atoms the dictionary has."""
    atoms: Literal["samples", "gaussian"] = "samples"
    """Whether the atoms are other signals of the dataset, or Gaussian."""

    @classmethod
    def accepts(cls, algorithm: type[Algorithm]) -> bool:
        return issubclass(algorithm, Coder) and "sparsity" in algorithm.goals

    def prepare(self, dataset: Dataset, seed: int) -> Problem:
        validation.count(self.n_atoms, "n_atoms", high=validation.MAX_ATOMS)
        rng = data_rng(seed)
        found = checked_signals(
            dataset.signals(self.n_signals, self.n_atoms, self.patch_shape, rng)
        )
        validation.sparsity_for(self.sparsity, found.train, self.n_atoms)
        draw = Dense.from_samples if self.atoms == "samples" else Dense.random
        return Problem(
            None, found.train, found.patch_shape, atoms=draw(found.test, self.n_atoms, rng).atoms
        )

    def measure(self, algorithm: Coder, problem: Problem, bench: Bench) -> Outcome:
        assert problem.atoms is not None
        signals, atoms = bench.give(problem.test), bench.give(problem.atoms)

        def encode(rows: slice = slice(None)) -> object:
            context = bench.context(problem.patch_shape)
            return algorithm.encode(signals[rows], atoms, self.sparsity, context)

        bench.warm_up(algorithm, lambda: encode(slice(256)), atoms.shape, self.sparsity)
        codes = bench.time(encode, signals)
        coded = scoring.decoded(codes, Dense(problem.atoms), len(signals), self.sparsity)
        sizes = {"n_signals": len(signals), "n_features": signals.shape[1]}
        return Outcome(sizes, truth=problem.test, estimate=coded.estimate, codes=coded.codes)
