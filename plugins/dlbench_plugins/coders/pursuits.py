"""The pursuits: coders that add one atom at a time, and refit all coefficients after each."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

import dlbench
from dlbench import Amount, Array, Codes, Context, Goal, primitives


@dataclass(frozen=True)
class Pursuit(dlbench.Coder):
    """What the pursuits share. Each one's name is its rule in `primitives.pursuit`."""

    name: ClassVar[Any]
    goals: ClassVar[tuple[str, ...]] = ("sparsity", "tolerance", "positive", "mask")
    trusted = True
    ridge: Amount = 0.0
    """The weight of a penalty on the squared coefficients, which guards against fitting noise."""

    def solve(self, signals: Array, atoms: Array, goal: Goal, context: Context) -> Codes:
        options: dict[str, Any] = {
            "positive": goal.positive,
            "mask": goal.mask,
            "ridge": self.ridge,
        }
        return primitives.pursuit(
            signals, atoms, goal.sparsity, goal.tolerance, rule=self.name, **options
        )


class Omp(Pursuit):
    """Orthogonal matching pursuit: the atom most correlated with the residual joins next."""

    name = "omp"
    reference = "Pati, Rezaiifar and Krishnaprasad, Orthogonal matching pursuit, 1993"
    devices = ("cpu", "gpu")

    def solve(self, signals: Array, atoms: Array, goal: Goal, context: Context) -> Codes:
        if primitives.namespace(signals) is not np and (goal.positive or self.ridge):
            raise dlbench.NotApplicable("on the GPU, omp takes neither positive= nor a ridge")
        return super().solve(signals, atoms, goal, context)


class Ols(Pursuit):
    """Orthogonal least squares: the atom that leaves the smallest residual joins next.

    That is the one with the largest c^2 / d, where c is its correlation with the residual and d its
    squared distance from the atoms so far. It is also called order-recursive matching pursuit.
    """

    name = "ols"
    reference = "Chen, Billings and Luo, Orthogonal least squares methods, 1989"


class Threshold(Pursuit):
    """Thresholding: the atoms most correlated with the signal itself, fitted by least squares.

    With a penalty, there is no fit: each correlation is the atom's coefficient, after it has been
    moved towards zero by the penalty. For an orthonormal basis, that is the lasso.
    """

    name = "threshold"
    goals = (*Pursuit.goals, "penalty")

    def check_goal(self, goal: Goal) -> None:
        super().check_goal(goal)
        if goal.penalty is not None and (others := set(goal.asked()) - {"penalty", "positive"}):
            raise dlbench.NotApplicable(
                f"the coder threshold takes penalty= or {min(others)}=, but not both"
            )

    def solve(self, signals: Array, atoms: Array, goal: Goal, context: Context) -> Codes:
        if goal.penalty is None:
            return super().solve(signals, atoms, goal, context)
        atoms, penalty = primitives.like(atoms, signals), goal.penalty

        def shrink(rows: slice) -> Codes:
            products = primitives.like(signals[rows], signals) @ atoms.T
            return Codes.from_matrix(
                products - products.clip(-np.inf if goal.positive else -penalty, penalty)
            )

        with primitives.serial_blas:
            parts = primitives.map_batches(shrink, len(signals), max((1 << 18) // len(atoms), 16))
        return Codes.stack(parts or [shrink(slice(0))])


class ShortlistOmp(dlbench.Coder):
    """Nearly OMP, for thousands of long atoms: several atoms are taken from each shortlist.

    A shortlist comes from a product in 8 bits. It needs no Gram matrix.
    """

    name = "shortlist-omp"
    goals = ("sparsity", "positive")
    trusted = True

    def solve(self, signals: Array, atoms: Array, goal: Goal, context: Context) -> Codes:
        assert goal.sparsity is not None
        return primitives.shortlist_omp(signals, atoms, goal.sparsity, goal.positive)


@dlbench.hookimpl
def dlbench_coders() -> list[type[dlbench.Coder]]:
    return [Omp, Ols, Threshold, ShortlistOmp]
