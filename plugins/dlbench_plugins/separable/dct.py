"""The overcomplete cosine dictionary: a baseline that learns nothing."""

from collections.abc import Iterator
from dataclasses import dataclass

import dlbench
from dlbench import Array, Context, Count, Dictionary, steps


@dataclass(frozen=True)
class Dct(dlbench.Learner):
    """Overcomplete cosines, untrained: the baseline that learning has to beat."""

    name = "dct"
    untrained = True
    reference = "Elad and Aharon, Image denoising via sparse and redundant representations, 2006"
    n_atoms: Count = 256
    """How many cosine atoms there are."""

    def learn(self, signals: Array, context: Context) -> Iterator[Dictionary]:
        yield steps.cosine_dictionary(self.n_atoms, signals, context)


@dlbench.hookimpl
def dlbench_learners() -> list[type[dlbench.Learner]]:
    return [Dct]
