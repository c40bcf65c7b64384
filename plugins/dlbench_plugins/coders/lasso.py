"""The lasso, solved exactly by following its path."""

from dataclasses import dataclass

import dlbench
from dlbench import Array, Codes, Context, Goal, primitives


@dataclass(frozen=True)
class Lasso(dlbench.Coder):
    """The lasso: the exact minimum of |y - xD|^2 / 2 + penalty |x|_1, by homotopy.

    The minimum is piecewise linear in the penalty, so it is followed down from a large one. Given a
    sparsity or a tolerance, it stops at the lowest penalty that needs no more atoms than that, or
    at the highest that leaves so small a residual.
    """

    name = "lasso"
    reference = (
        "Osborne, Presnell and Turlach, A new approach to variable selection in least squares "
        "problems, 2000"
    )
    goals = ("sparsity", "tolerance", "penalty", "positive", "mask")
    trusted = True
    keep_atoms: bool = False
    """Never drop an atom, which is least angle regression. Positive codes drop them even so."""

    def solve(self, signals: Array, atoms: Array, goal: Goal, context: Context) -> Codes:
        return primitives.lasso(
            signals,
            atoms,
            goal.penalty or 0.0,
            goal.sparsity,
            goal.tolerance,
            positive=goal.positive,
            mask=goal.mask,
            keep_atoms=self.keep_atoms,
        )


@dlbench.hookimpl
def dlbench_coders() -> list[type[dlbench.Coder]]:
    return [Lasso]
