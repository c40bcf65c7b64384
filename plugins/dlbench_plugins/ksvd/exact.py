"""K-SVD: AK-SVD, with the exact leading singular pair in place of one power step."""

from dataclasses import dataclass

import dlbench
from dlbench import Array, Codes

from .aksvd import AkSvd


@dataclass(frozen=True)
class KSvd(AkSvd):
    """K-SVD: each atom and its coefficients become the best rank-one fit to what is left.

    With F as in `ak-svd`, d becomes the first right singular vector of F, and x <- F d.
    """

    name = "k-svd"
    reference = "Aharon, Elad and Bruckstein, K-SVD, 2006"

    def update(self, residual: Array, atoms: Array, codes: Codes) -> tuple[Array, Codes]:
        from .lanczos_update import update

        return update(residual, atoms, codes)


@dlbench.hookimpl
def dlbench_learners() -> list[type[dlbench.Learner]]:
    return [KSvd]
