"""UONB: a union of orthonormal bases in which a signal may mix atoms of every basis."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

import dlbench
from dlbench import Array, Codes, Context, Count, Dense, Dictionary, Goal, primitives, steps

from .one_basis import OneBasis, basis_values, wide_enough


def refit_bases(signals: Array, bases: Array, codes: Codes) -> Array:
    """A Procrustes step for each basis in turn, on the residual that the others leave."""
    bases, size = bases.copy(), bases.shape[1]
    residual = primitives.residual(signals, bases.reshape(-1, size), codes)
    owners, indices = np.divmod(codes.indices, np.int32(size))
    for k in range(len(bases)):
        own = Codes(indices, codes.values * (owners == k), size)
        wanted = primitives.residual(residual, -bases[k], own)
        bases[k] = primitives.polar(primitives.correlate(own, wanted)[None], bases[k][None])[0]
        residual = primitives.residual(wanted, bases[k], own)
    return bases


@dataclass(frozen=True)
class Uonb(steps.CodingLearner):
    """UONB: a union of orthonormal bases, in which a signal may mix atoms of all of them.

    After coding, each basis in turn becomes U V^T, from the SVD of X_k^T R_k. Here X_k holds its
    coefficients, and R_k is what the other bases leave of the signals.
    """

    name = "uonb"
    reference = f"after {OneBasis.reference}"
    n_atoms: Count = 256
    """The most atoms. It learns as many whole bases as fit, and at least one."""
    sparsity: Count = 8
    """The most atoms that a signal may use while the dictionary is learned."""
    iterations: Count = 100
    """How many times to code the signals and update the atoms."""

    def working_values(self, n_signals: int, n_features: int) -> int:
        return basis_values(max(self.n_atoms // n_features, 1), n_features)

    def learn(self, signals: Array, context: Context) -> Iterator[Dictionary]:
        given, signals, size = signals, wide_enough(signals), signals.shape[1]
        # The axes of a few signals each: smooth like the data, yet different from one another.
        subsets = context.rng.integers(len(signals), size=(max(self.n_atoms // size, 1), size))
        bases = np.stack([primitives.principal_axes(signals[subset]) for subset in subsets])
        for _ in range(self.iterations):
            codes = self.code(signals, bases.reshape(-1, size), Goal(self.sparsity), context)
            bases = refit_bases(signals, bases, codes)
            yield Dense(primitives.like(bases.reshape(-1, size), given))


@dlbench.hookimpl
def dlbench_learners() -> list[type[dlbench.Learner]]:
    return [Uonb]
