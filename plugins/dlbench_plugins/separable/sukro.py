"""SuKro: a dictionary that is a short sum of Kronecker products."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

import dlbench
from dlbench import Amount, Array, Context, Count, Dictionary, primitives

from .factors import SeparableLearner

Sizes = tuple[int, int, int, int]
"""n_left, n_right, height and width."""


def rearranged(atoms: Array, sizes: Sizes) -> Array:
    """P(D), which takes `kron(A, B)` to `outer(A.ravel(), B.ravel())`."""
    return atoms.reshape(sizes).swapaxes(1, 2).reshape(sizes[0] * sizes[2], -1)


def restored(matrix: Array, sizes: Sizes) -> Array:
    """The inverse of `rearranged`."""
    n_left, n_right, height, width = sizes
    return (
        matrix.reshape(n_left, height, n_right, width).swapaxes(1, 2).reshape(n_left * n_right, -1)
    )


class KroneckerSum(Dictionary):
    """Atoms that are the rows of a sum of Kronecker products, each brought to unit norm.

    `lefts` has shape (n_terms, n_left, height), and `rights` (n_terms, n_right, width).
    """

    structure = "kronecker-sum"

    def __init__(self, lefts: Array, rights: Array) -> None:
        self.lefts, self.rights = lefts, rights

    @cached_property
    def atoms(self) -> Array:
        total = np.einsum("tih,tjw->ijhw", self.lefts, self.rights, dtype=np.float64)
        rows = total.reshape(self.lefts.shape[1] * self.rights.shape[1], -1)
        return primitives.like(primitives.unit_rows(rows)[0], self.lefts)

    def to_arrays(self) -> dict[str, Array]:
        return {"lefts": self.lefts, "rights": self.rights}


def shrunk(matrix: Array, amount: float) -> tuple[Array, Array]:
    """Two thin factors, whose product is `matrix` with `amount` taken off each singular value."""
    wide = matrix if len(matrix) <= matrix.shape[1] else matrix.T
    squares, u = np.linalg.eigh(wide @ wide.T)  # a third of the cost of an SVD
    strengths = np.sqrt(np.maximum(squares, 1e-14 * squares[-1]) + np.finfo(float).tiny)
    shares = np.maximum(1 - amount / strengths, 0)
    shares[-1] = shares[-1] or 1  # a dictionary needs at least one term
    u, shares = u[:, shares > 0], shares[shares > 0]
    first, second = u * shares, u.T @ wide
    return (first, second) if wide is matrix else (second.T, first.T)


def refit(
    gram: Array, cross: Array, atoms: Array, weight: float, sizes: Sizes, steps: int
) -> tuple[Array, Array]:
    """Minimise |Y - X D|^2 / 2 + weight |P(D)|_nuclear by ADMM, given X^T X and X^T Y.

    The result is two factors, whose product is P(D).
    """
    mu = float(np.median(np.diag(gram)) or np.mean(np.diag(gram)) or 1)
    inverse = np.linalg.inv(gram + mu * np.eye(len(gram)))
    low_rank = rearranged(atoms, sizes)
    dual = np.zeros_like(low_rank)
    for _ in range(steps):
        free = rearranged(inverse @ (cross + mu * restored(low_rank - dual, sizes)), sizes)
        first, second = shrunk(free + dual, weight / mu)
        low_rank = first @ second
        dual += free - low_rank
    return first, second


@dataclass(frozen=True)
class Sukro(SeparableLearner):
    """SuKro: a dictionary that is a short sum of Kronecker products.

    It codes by OMP, and then minimises |Y - X D|^2 / 2 + lambda |P(D)|_nuclear over D. P rearranges
    D so that each Kronecker product has rank one, and so the penalty leaves few of them.
    """

    name = "sukro"
    reference = (
        "after Dantas, da Costa and Lopes, Learning dictionaries as a sum of Kronecker "
        "products, 2017"
    )
    tuned_on = ("photos",)
    sparsity: Count = 8
    """The most atoms that a signal may use while the dictionary is learned."""
    iterations: Count = 50
    """How many times to code the signals and update the atoms."""
    penalty: Amount = 0.3
    """lambda, as a share of the signals' energy per atom. A larger one leaves fewer terms."""
    admm_steps: Count = 5
    """How many steps of ADMM each update of the dictionary takes."""

    def working_values(self, n_signals: int, n_features: int) -> int:
        return super().working_values(n_signals, n_features) + 4 * self.n_atoms**2

    def learn(self, signals: Array, context: Context) -> Iterator[Dictionary]:
        start = self.first_factors(signals, context)
        sizes = len(start.left), len(start.right), start.left.shape[1], start.right.shape[1]
        atoms = start.atoms
        weight = self.penalty * float(np.square(signals, dtype=float).sum()) / len(atoms)
        for _ in range(self.iterations):
            codes = primitives.omp(signals, atoms, self.sparsity)
            products = primitives.usage_gram(codes), primitives.correlate(codes, signals), atoms
            gram, cross, wide = (matrix.astype(float) for matrix in products)
            with primitives.serial_blas:
                first, second = refit(gram, cross, wide, weight, sizes, self.admm_steps)
                total = restored(first @ second, sizes)
            atoms = primitives.unit_rows(primitives.like(total, signals))[0]
            lefts = first.T.reshape(-1, *start.left.shape)
            rights = second.reshape(-1, *start.right.shape)
            yield KroneckerSum(primitives.like(lefts, signals), primitives.like(rights, signals))


@dlbench.hookimpl
def dlbench_learners() -> list[type[dlbench.Learner]]:
    return [Sukro]
