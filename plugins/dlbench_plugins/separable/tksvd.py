"""TKSVD: K-SVD for a separable dictionary, one pair of atoms at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

import dlbench
from dlbench import Amount, Array, Context, Count, Dictionary, Separable

from .factors import SeparableLearner


@dataclass(frozen=True)
class TkSvd(SeparableLearner):
    """Tensor K-SVD: each pair of a left and a right atom is refitted in turn.

    For the pair (a, b), let R_k be the residuals of the patches that use it, with its share put
    back. It alternates a <- sum_k x_k R_k b and b <- sum_k x_k R_k^T a, both at unit norm, with x_k
    <- a^T R_k b. Pairs share atoms, so fitting one spoils others, and the error can rise.
    """

    name = "tksvd"
    reference = (
        "Fu, Gao, Sun and Hong, Joint multiple dictionary learning for tensor sparse coding, 2014"
    )
    sparsity: Count = 8
    """The most atoms that a signal may use while the dictionary is learned."""
    iterations: Count = 50
    """How many times to code the signals and update the atoms."""
    steps: Count = 3
    """How many times a, b and x are alternated for each pair."""
    converged: Amount = 0.0
    """They end sooner once the outer product of a and b moves by less than this."""

    def learn(self, signals: Array, context: Context) -> Iterator[Dictionary]:
        from .tksvd_update import update

        dictionary = self.first_factors(signals, context)
        for _ in range(self.iterations):
            codes = dictionary.encode(signals, self.sparsity)
            dictionary = Separable(
                *update(
                    signals, dictionary.left, dictionary.right, codes, self.steps, self.converged
                )
            )
            yield dictionary


@dataclass(frozen=True)
class TwoDs(TkSvd):
    """2DS, as reconstructed from the poster's one line: `tksvd` with each fit run to convergence.

    A separable dictionary is coded by 2D OMP, and each pair of atoms gets the best rank-one CP fit
    to its users' residuals. The poster names no source, so this is only a preset of ours.
    """

    name = "2ds"
    reference = "reconstructed from Irofti and Dumitrescu, Pairwise approximate K-SVD, 2019"
    steps: Count = 100
    """The most times that a, b and x are alternated for each pair."""
    converged: Amount = 1e-4
    """They end sooner once the outer product of a and b moves by less than this."""


@dlbench.hookimpl
def dlbench_learners() -> list[type[dlbench.Learner]]:
    return [TkSvd, TwoDs]
