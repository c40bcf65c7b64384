"""The task that times sparse coders."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from dlbench.api.encoding import encode
from dlbench.core import validation
from dlbench.core.bench import Bench
from dlbench.core.coders import Coder, Goal
from dlbench.core.datasets import Dataset, data_rng
from dlbench.core.interfaces import Algorithm
from dlbench.core.measures import RMSE, Measure
from dlbench.core.outcome import Outcome
from dlbench.core.parameters import Amount, Count
from dlbench.core.structures import Dense
from dlbench.core.task import Problem, SignalCount, Task, checked_signals
from dlbench.kernels.arrays import unit_rows

from . import scoring

OBJECTIVE = Measure(
    "objective",
    meaning="With a penalty, the mean of |y - xD|^2 / 2 + penalty |x|_1.",
    better="lower",
    format=".5f",
)


@dataclass(frozen=True)
class Coding(Task):
    """Time coders on the same signals and the same atoms, which nobody learned."""

    name = "coding"
    measures = (OBJECTIVE, RMSE)
    ranks_by = "encode_seconds"
    sizes: ClassVar[Any] = {"n_signals": "n_signals"}
    setting_labels: ClassVar[Any] = {"n_signals": "signals", "atoms": "kind of atoms"}
    coder: None = field(default=None, init=False)  # the coders are the rivals here
    n_signals: SignalCount = 8192
    """How many signals are coded in one call."""
    n_atoms: Count = 256
    """How many atoms the dictionary has."""
    atoms: Literal["samples", "gaussian"] = "samples"
    """Whether the atoms are other signals of the dataset, or Gaussian."""
    penalty: Amount | None = None
    """Solve the lasso with this penalty, for signals at unit norm, and ignore `sparsity`."""
    positive: bool = False
    """Whether no coefficient may be negative."""

    @classmethod
    def accepts(cls, algorithm: type[Algorithm]) -> bool:
        return issubclass(algorithm, Coder)

    def prepare(self, dataset: Dataset, seed: int) -> Problem:
        validation.count(self.n_atoms, "n_atoms", high=validation.MAX_ATOMS)
        rng = data_rng(seed)
        found = checked_signals(
            dataset.signals(self.n_signals, self.n_atoms, self.patch_shape, rng)
        )
        validation.sparsity_for(self.sparsity, found.train, self.n_atoms)
        draw = Dense.from_samples if self.atoms == "samples" else Dense.random
        signals = found.train if self.penalty is None else unit_rows(found.train)[0]
        return Problem(
            None, signals, found.patch_shape, atoms=draw(found.test, self.n_atoms, rng).atoms
        )

    def measure(self, algorithm: Coder, problem: Problem, bench: Bench) -> Outcome:
        assert problem.atoms is not None
        sparsity = self.sparsity if self.penalty is None else None
        goal = Goal(sparsity, penalty=self.penalty, positive=self.positive)
        algorithm.check_goal(goal)
        signals, atoms = bench.give(problem.test), bench.give(problem.atoms)

        def code(rows: slice = slice(None)) -> object:
            if algorithm.trusted:  # it checks nothing itself, so it is timed as a user calls it
                return encode(signals[rows], atoms, coder=algorithm, **vars(goal))
            return algorithm.solve(signals[rows], atoms, goal, bench.context(problem.patch_shape))

        bench.warm_up(algorithm, lambda: code(slice(256)), atoms.shape, goal)
        coded = scoring.decoded(bench.time(code, signals), Dense(problem.atoms), len(signals), goal)
        numbers: dict[str, float] = {"n_signals": len(signals), "n_features": signals.shape[1]}
        if self.penalty is not None:
            numbers[OBJECTIVE.name] = coded.objective(problem.test, self.penalty)
        return Outcome(numbers, truth=problem.test, estimate=coded.estimate, codes=coded.codes)
