"""P-SBO: SBO, with several new bases at a time."""

from dataclasses import dataclass

import dlbench
from dlbench import Count

from .sbo import Sbo


@dataclass(frozen=True)
class ParallelSbo(Sbo):
    """Parallel SBO: the worst signals are dealt among several new bases, trained as one batch."""

    name = "p-sbo"
    reference = (
        "Irofti, Efficient GPU implementation for single block orthogonal dictionary learning, 2014"
    )
    devices = ("cpu", "gpu")
    bases_per_step: Count = 2
    """How many bases are added at a time. With 1, this is `sbo`."""

    def step(self) -> int:
        return self.bases_per_step


@dlbench.hookimpl
def dlbench_learners() -> list[type[dlbench.Learner]]:
    return [ParallelSbo]
