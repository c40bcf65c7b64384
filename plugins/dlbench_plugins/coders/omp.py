"""Orthogonal matching pursuit, the default coder."""

import dlbench
from dlbench import Array, Codes, Context, Goal, primitives


class Omp(dlbench.Coder):
    """Orthogonal matching pursuit: the atom most correlated with the residual joins next.

    After each new atom, all the coefficients are refitted by least squares.
    """

    name = "omp"
    reference = "Pati, Rezaiifar and Krishnaprasad, Orthogonal matching pursuit, 1993"
    devices = ("cpu", "gpu")
    goals = ("sparsity", "tolerance")
    trusted = True

    def encode(self, signals: Array, atoms: Array, sparsity: int, context: Context) -> Codes:
        # The coding task times this method, so it includes the checks that a user's call has.
        return dlbench.encode(signals, atoms, sparsity=sparsity)

    def solve(self, signals: Array, atoms: Array, goal: Goal, context: Context) -> Codes:
        return primitives.omp(signals, atoms, goal.sparsity, goal.tolerance)


@dlbench.hookimpl
def dlbench_coders() -> list[type[dlbench.Coder]]:
    return [Omp]
