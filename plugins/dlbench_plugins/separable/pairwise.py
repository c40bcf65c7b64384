"""Pairwise AK-SVD: AK-SVD for the two factors of a separable dictionary."""

from collections.abc import Iterator
from dataclasses import dataclass

import dlbench
from dlbench import Array, Context, Count, Dictionary, Separable

from .factors import SeparableLearner


@dataclass(frozen=True)
class PairwiseAkSvd(SeparableLearner):
    """Pairwise AK-SVD: code by 2D OMP, then refit every left atom, and then every right atom.

    A patch is Y = A^T X B, where the rows of A and B are the left and right atoms. For left atom a,
    let R_k be the residual of patch k with a's share put back, and z_k = B^T x_k, where x_k is a's
    row of X. The update is a <- sum_k R_k z_k at unit norm, and then x_k by least squares on its
    support. Right atoms are updated in the same way on the transposed patches. The error never
    rises. Patches of a volume have a third factor, which is updated likewise.
    """

    name = "pairwise-ak-svd"
    reference = "Irofti and Dumitrescu, Pairwise approximate K-SVD, 2019"
    takes_volumes = True
    sparsity: Count = 8
    """The most atoms that a signal may use while the dictionary is learned."""
    iterations: Count = 100
    """How many times to code the signals and update the atoms."""

    def learn(self, signals: Array, context: Context) -> Iterator[Dictionary]:
        from .pairwise_update import lines_of, update

        dictionary = self.first_factors(signals, context)
        lines = lines_of(signals.reshape(-1, *(factor.shape[1] for factor in dictionary.factors)))
        for _ in range(self.iterations):
            codes = dictionary.encode(signals, self.sparsity)
            dictionary = Separable(*update(lines, dictionary.factors, codes)[0])
            yield dictionary


@dlbench.hookimpl
def dlbench_learners() -> list[type[dlbench.Learner]]:
    return [PairwiseAkSvd]
