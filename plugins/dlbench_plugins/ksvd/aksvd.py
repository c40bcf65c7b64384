"""AK-SVD: code the signals, then refit each atom and its coefficients with one power step."""

from collections.abc import Iterator
from dataclasses import dataclass

import dlbench
from dlbench import (
    Amount,
    Array,
    Codes,
    Context,
    Count,
    Dense,
    Dictionary,
    Goal,
    Share,
    primitives,
    steps,
)


@dataclass(frozen=True)
class AkSvd(steps.CodingLearner):
    """Approximate K-SVD: each atom in turn is refitted to the signals that use it.

    For atom d, let x be its coefficients in the signals that use it, and E their residuals. With
    F = E + x d^T, the update is d <- F^T x / |F^T x|, then x <- F d, then E <- F - x d^T. Each atom
    sees the updates of those before it. An unused atom is replaced by a badly represented signal.
    """

    name = "ak-svd"
    reference = (
        "Rubinstein, Zibulevsky and Elad, Efficient implementation of the K-SVD algorithm, 2008"
    )
    takes_init = True
    n_atoms: Count = 256
    """How many atoms to learn."""
    sparsity: Count = 8
    """The most atoms that a signal may use while the dictionary is learned."""
    iterations: Count = 100
    """How many times to code the signals and update the atoms."""
    start: steps.Start = "samples"
    """The first atoms: signals, Gaussian noise, or cosines in two dimensions or in one."""
    tolerance: Amount | None = None
    """A residual norm at which a signal takes no more atoms, even short of `sparsity`."""
    max_coherence: Share = 0.99
    """An atom with a higher |cosine| to another is replaced if it is spare. 1 turns this off."""

    def learn(self, signals: Array, context: Context) -> Iterator[Dictionary]:
        atoms = steps.starting_atoms(self.start, self.n_atoms, signals, context)
        goal = Goal(self.sparsity, self.tolerance)
        for iteration in range(1, self.iterations + 1):
            codes = self.code(signals, atoms, goal, context)
            atoms, codes = self.update(primitives.residual(signals, atoms, codes), atoms, codes)
            # Two atoms that settle on one direction stay there, so an occasional look finds them.
            find_copies = iteration % 10 == 0 and iteration < self.iterations
            atoms = steps.replace_wasted(
                signals, atoms, codes, self.max_coherence if find_copies else 1
            )
            yield Dense(atoms)

    def update(self, residual: Array, atoms: Array, codes: Codes) -> tuple[Array, Codes]:
        """New atoms and coefficients for the same support. It may overwrite `residual`."""
        return primitives.sweep(residual, atoms, codes, group=1)


@dlbench.hookimpl
def dlbench_learners() -> list[type[dlbench.Learner]]:
    return [AkSvd]
