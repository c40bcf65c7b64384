"""2DNS: atoms that are each an outer product, and share no factor."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

import dlbench
from dlbench import Amount, Array, Context, Count, Dense, Dictionary, steps

from .factors import checked_shape


class RankOne(Dictionary):
    """Atom k is `outer(lefts[k], rights[k])`, flattened row by row."""

    structure = "rank-one"

    def __init__(self, lefts: Array, rights: Array) -> None:
        self.lefts, self.rights = lefts, rights

    @property
    def atoms(self) -> Array:
        return (self.lefts[:, :, None] * self.rights[:, None]).reshape(len(self.lefts), -1)

    def to_arrays(self) -> Mapping[str, Any]:
        return {"lefts": self.lefts, "rights": self.rights}


def _nearest_factors(atoms: Array, shape: tuple[int, ...]) -> tuple[Array, Array]:
    lefts, _, rights = np.linalg.svd(atoms.reshape(-1, *shape), full_matrices=False)
    return lefts[:, :, 0].copy(), rights[:, 0].copy()


@dataclass(frozen=True)
class TwoDns(dlbench.Learner):
    """2DNS, as reconstructed from the poster's one line: free rank-one atoms, coded by OMP.

    For each atom a b^T in turn, let R_k be the residuals of the patches that use it, with its share
    put back. Their rank-one CP fit alternates a <- sum_k x_k R_k b and b <- sum_k x_k R_k^T a, both
    at unit norm, with x_k <- a^T R_k b. No two atoms share a factor, so the fits never raise the
    error. The poster names no source, so this is not its authors' code.
    """

    name = "2dns"
    reference = "reconstructed from Irofti and Dumitrescu, Pairwise approximate K-SVD, 2019"
    n_atoms: Count = 256
    """How many atoms to learn."""
    sparsity: Count = 8
    """The most atoms that a signal may use while the dictionary is learned."""
    iterations: Count = 50
    """How many times to code the signals and update the atoms."""
    steps: Count = 5
    """The most times that a, b and x are alternated for each atom."""
    converged: Amount = 1e-4
    """They end sooner once the atom moves by less than this."""

    def learn(self, signals: Array, context: Context) -> Iterator[Dictionary]:
        from .rank_one_update import update

        shape = checked_shape(context)
        start = Dense.from_samples(signals, self.n_atoms, context.rng).atoms
        dictionary = RankOne(*_nearest_factors(start, shape))
        for _ in range(self.iterations):
            codes = dictionary.encode(signals, self.sparsity)
            dictionary, codes = update(signals, dictionary, codes, self.steps, self.converged)
            atoms = dictionary.atoms
            replaced = steps.replace_wasted(signals, atoms, codes, max_coherence=0.99)
            if (new := (replaced != atoms).any(axis=1)).any():
                dictionary.lefts[new], dictionary.rights[new] = _nearest_factors(
                    replaced[new], shape
                )
            yield dictionary


@dlbench.hookimpl
def dlbench_learners() -> list[type[dlbench.Learner]]:
    return [TwoDns]
