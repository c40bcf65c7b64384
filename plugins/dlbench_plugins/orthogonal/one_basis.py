"""1ONB, Algorithm 1 of Irofti (2015), whose equations are cited here. SBO is built from it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

import dlbench
from dlbench import Array, Context, Count, Dictionary, UnionOfBases, primitives
from dlbench.steps import energies

DOMINATED = 1e-3
"""Past an axis that leaves less than this share of the energy, float32 cannot fit the others."""


def wide_enough(signals: Array) -> Array:
    """The signals, in float64 if one axis, such as an offset, would hide the rest in float32."""
    if signals.itemsize == 8:
        return signals
    xp, sample = primitives.namespace(signals), signals[:: len(signals) // 2048 + 1]
    strengths = energies(sample)
    along = xp.einsum("ij,j->i", sample, primitives.unit_rows(sample[strengths.argmax()])[0])
    dominated = (along * along).sum(dtype=np.float64) > (1 - DOMINATED) * strengths.sum()
    return signals.astype(np.float64) if dominated else signals


def basis_values(n_bases: int, n_features: int) -> int:
    """The numbers held to learn bases: a few squares for each, and more for the decompositions."""
    return (4 * n_bases + 24) * n_features**2


def procrustes_round(signals: Array, bases: Array, assignment: Array, sparsity: int) -> Array:
    """One round for all bases at once, each on the signals assigned to it (equations 6 and 7)."""
    codes = primitives.select_assigned(signals, bases, assignment, sparsity)
    return primitives.polar(primitives.correlate(codes, signals).reshape(bases.shape), bases)


def given_bases(init: Array) -> Array:
    """The atoms in `init` as a stack of orthonormal bases."""
    size = init.shape[1]
    if len(init) % size:
        raise dlbench.InputError(f"init has shape {init.shape}, which is not whole bases.")
    union = UnionOfBases(init.reshape(-1, size, size))
    union.validate()
    return union.bases


@dataclass(frozen=True)
class OneBasis(dlbench.Learner):
    """1ONB: one orthonormal basis, refitted to the signals' largest coefficients.

    It starts from the signals' principal axes. In each round, X keeps the largest entries of each
    row of Y Q^T. Then Q <- U V^T, where U S V^T is the SVD of X^T Y: the orthogonal Procrustes
    solution.
    """

    name = "1onb"
    reference = (
        "Lesage, Gribonval, Bimbot and Benaroya, Learning unions of orthonormal bases with "
        "thresholded singular value decomposition, 2005"
    )
    takes_init = True
    sparsity: Count = 8
    """How many coefficients each signal keeps."""
    rounds: Count = 5
    """How many times to threshold the coefficients and refit the basis."""

    def working_values(self, n_signals: int, n_features: int) -> int:
        return basis_values(1, n_features)

    def learn(self, signals: Array, context: Context) -> Iterator[Dictionary]:
        given, signals = signals, wide_enough(signals)
        if context.init is None:
            bases = primitives.principal_axes(signals)[None]
        elif len(bases := given_bases(context.init)) != 1:
            raise dlbench.InputError(f"init holds {len(bases)} bases, and 1onb learns one.")
        assignment = primitives.namespace(signals).zeros(len(signals), np.intp)
        for _ in range(self.rounds):
            bases = procrustes_round(signals, bases, assignment, self.sparsity)
            yield UnionOfBases(primitives.like(bases, given))


@dlbench.hookimpl
def dlbench_learners() -> list[type[dlbench.Learner]]:
    return [OneBasis]
