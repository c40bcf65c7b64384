"""PAK-SVD: AK-SVD with the residual frozen within a group of atoms."""

from dataclasses import dataclass

import dlbench
from dlbench import Array, Codes, Count, primitives

from .aksvd import AkSvd


@dataclass(frozen=True)
class ParallelAkSvd(AkSvd):
    """Parallel AK-SVD: a group of atoms, by default all of them, is updated at once.

    Each atom has the update of `ak-svd`, but the residual E changes only after the whole group. So
    an iteration need not lower the error.
    """

    name = "pak-svd"
    reference = "Irofti and Dumitrescu, GPU parallel implementation of the approximate K-SVD, 2014"
    devices = ("cpu", "gpu")
    group: Count | None = None
    """How many atoms are updated from the same residual. By default, all of them."""

    def update(self, residual: Array, atoms: Array, codes: Codes) -> tuple[Array, Codes]:
        return primitives.sweep(residual, atoms, codes, group=self.group or len(atoms))


@dlbench.hookimpl
def dlbench_learners() -> list[type[dlbench.Learner]]:
    return [ParallelAkSvd]
