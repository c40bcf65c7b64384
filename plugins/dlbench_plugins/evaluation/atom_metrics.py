"""Metrics of a learned dictionary itself."""

from dataclasses import dataclass

import numpy as np

import dlbench
from dlbench import Count, Outcome, primitives

BLOCK = 512
"""Atoms that are compared with all the others at once, so that no n x n matrix is formed."""
MAX_WORK = 1 << 38
"""Coherence is left empty where atoms^2 x features is more than this, which would take seconds."""


class Coherence(dlbench.Metric):
    """The largest |cosine| between two atoms: 0 for a basis, and 1 for a repeated atom."""

    name = "coherence"
    better = "lower"
    number_format = ".3f"
    in_terminal = False

    def evaluate(self, outcome: Outcome) -> float:
        if outcome.dictionary is None:
            raise dlbench.NotApplicable("no dictionary was learned")
        n_atoms, n_features = outcome.dictionary.shape
        if n_atoms**2 * n_features > MAX_WORK:
            raise dlbench.NotApplicable("the dictionary is too large")
        atoms, peak = primitives.unit_rows(outcome.dictionary.atoms.astype(np.float64))[0], 0.0
        with primitives.serial_blas:
            for first in range(0, n_atoms, BLOCK):
                cosines = atoms[first : first + BLOCK] @ atoms[first:].T
                np.fill_diagonal(cosines, 0)
                peak = max(peak, float(abs(cosines).max()))
        return min(peak, 1.0)


@dataclass(frozen=True)
class UnusedAtoms(dlbench.Metric):
    """The share of the learned atoms that the codes of the test signals do not use."""

    name = "unused_atoms"
    better = "lower"
    number_format = ".1%"
    in_terminal = False
    min_signals: Count = 1
    """An atom counts as used if at least this many test signals use it."""

    def evaluate(self, outcome: Outcome) -> float:
        codes = outcome.codes
        if outcome.dictionary is None or codes is None:
            raise dlbench.NotApplicable("it needs a learned dictionary and its codes")
        uses = np.bincount(codes.to_scipy().indices, minlength=codes.n_atoms)
        return float(np.mean(uses < self.min_signals))


@dlbench.hookimpl
def dlbench_metrics() -> list[type[dlbench.Metric]]:
    return [Coherence, UnusedAtoms]
