"""Online learning on small batches."""

from collections.abc import Iterator
from dataclasses import dataclass

import dlbench
from dlbench import Amount, Array, Context, Count, Dictionary
from dlbench.steps import CodingLearner

from .run import Run


@dataclass(frozen=True)
class MiniBatch(CodingLearner):
    """The default learner: a damped AK-SVD step on each small batch of signals.

    With E the batch's residuals and x an atom's coefficients, d moves along E^T x / u, and is
    normalised. u is the sum of the atom's squared coefficients over this batch and, fading, earlier
    ones. Between iterations, the weakest atoms are exchanged for more promising ones.

    Atoms start as signals. Where a few axes dominate the data, as an offset does, a second start
    gives each of them an atom and keeps them out of the rest. Where a few signals are huge, one
    more start counts them in full, while the others limit their weight. The start with the lowest
    error is kept.

    On the CPU, a dictionary of 2^20 numbers or more, in atoms of at least 64, is large. Unless
    there is a penalty or a mask, it is trained on smaller batches, with no `slack`, and by default
    with the coder `shortlist-omp`.
    """

    name = "mini-batch"
    reference = "after Mairal and others, Online dictionary learning for sparse coding, 2009"
    tuned_on = ("photos", "planted", "activations", "rare-features")
    goals = ("sparsity", "penalty", "positive", "mask", "bias")
    devices = ("cpu", "gpu")
    takes_init = True
    streams = True
    takes_file_rows = True
    resumes = True
    n_atoms: Count = 256
    """How many atoms to learn."""
    sparsity: Count = 8
    """The number of atoms that signals are meant to be coded with."""
    iterations: Count = 100
    """How many iterations to run, each of `batches` batches."""
    batches: Count = 8
    """How many batches make one iteration, after which it yields its atoms."""
    batch_size: Count | None = None
    """The signals in a batch. By default max(512, 2 n_atoms), and twice that with a penalty.

    For a large dictionary it is max(512, n_atoms / 4).
    """
    slack: Amount = 0.5
    """Where longer codes still lower the error, it trains on codes longer by this share."""
    penalty: Amount | None = None
    """Learn for the objective |y - xD|^2 / 2 + penalty |x|_1, and ignore `sparsity`."""
    positive: bool = False
    """Whether to learn for codes with no negative coefficient."""
    positive_atoms: bool = False
    """Whether the atoms must have no negative entry."""
    bias: bool = False
    """Whether the dictionary has a bias, which is each feature's median."""

    def learn(self, signals: Array, context: Context) -> Iterator[Dictionary]:
        run = Run(self, signals, context)
        while True:
            yield run.iterate()
            if run.iteration == self.iterations:
                return
            run.adjust()
            context.offer(run.state)


@dlbench.hookimpl
def dlbench_learners() -> list[type[dlbench.Learner]]:
    return [MiniBatch]
