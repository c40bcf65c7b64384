"""SBO: a union of orthonormal bases, grown where signals are represented worst.

The authors published no code, so the two shares are inferred from their tables.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import dlbench
from dlbench import Array, Context, Count, Dictionary, Share, UnionOfBases, primitives

from .one_basis import basis_values, given_bases, procrustes_round, wide_enough

MAX_BASES = 4096


@dataclass(frozen=True)
class Sbo(dlbench.Learner):
    """SBO: a union of orthonormal bases, in which each signal uses the one that suits it best.

    The first bases are learned by `1onb` on random shares of the signals. Each further one is
    learned on the signals that are represented worst. After each, every signal goes to the basis in
    which its largest coefficients hold the most energy, and every basis is refitted to its signals.
    """

    name = "sbo"
    reference = "Rusu and Dumitrescu, Block orthonormal overcomplete dictionary learning, 2013"
    takes_init = True
    n_bases: Count = 16
    """How many bases to end with. Each has as many atoms as a signal has features."""
    sparsity: Count = 8
    """How many coefficients each signal keeps."""
    rounds: Count = 5
    """The rounds of `1onb` that each training or refitting of a basis takes."""
    initial_bases: Count = 5
    """How many bases to start with."""
    initial_share: Share = 0.125
    """The share of the signals that each of the first bases is learned on."""
    worst_share: Share = 0.25
    """The share of the signals, the worst represented, that new bases are learned on."""

    def __post_init__(self) -> None:
        if self.n_bases > MAX_BASES:
            raise dlbench.InputError(f"n_bases is {self.n_bases}, and the limit is {MAX_BASES}.")

    def working_values(self, n_signals: int, n_features: int) -> int:
        return basis_values(self.n_bases, n_features)

    def learn(self, signals: Array, context: Context) -> Iterator[Dictionary]:
        for bases in self.grow(wide_enough(signals), context):
            yield UnionOfBases(primitives.like(bases, signals))

    def grow(self, signals: Array, context: Context) -> Iterator[Array]:
        xp = primitives.namespace(signals)
        bases = self.start(signals, context)
        yield bases
        energy = xp.einsum("ij,ij->i", signals, signals)
        while len(bases) < self.n_bases:
            assignment, kept = self.assign(signals, bases)
            count = min(self.step(), self.n_bases - len(bases))
            worst = xp.argsort(kept - energy)[: _part(self.worst_share, signals, count)]
            added = self.train_new(signals, [worst[k::count] for k in range(count)])
            # The old bases have not moved, so only the new ones can take a signal away.
            rival, rival_kept = self.assign(signals, added)
            assignment = xp.where(rival_kept > kept, len(bases) + rival, assignment)
            order = xp.argsort(assignment * len(signals) + xp.arange(len(signals)))
            bases = self.refine(signals[order], xp.concatenate([bases, added]), assignment[order])
            yield bases

    def step(self) -> int:
        """How many bases are added at a time."""
        return 1

    def start(self, signals: Array, context: Context) -> Array:
        if context.init is not None:
            if len(bases := given_bases(context.init)) > self.n_bases:
                raise dlbench.InputError(
                    f"init holds {len(bases)} bases, but n_bases is {self.n_bases}."
                )
            return bases
        xp, size = primitives.namespace(signals), _part(self.initial_share, signals)
        count = min(self.initial_bases, self.n_bases)
        subsets = [context.rng.choice(len(signals), size, replace=False) for _ in range(count)]
        return self.train_new(signals, [xp.asarray(subset) for subset in subsets])

    def assign(self, signals: Array, bases: Array) -> tuple[Array, Array]:
        """Each signal's best basis (equation 8), and the energy that it keeps there."""
        codes = primitives.select(signals, bases, self.sparsity)
        kept = primitives.namespace(signals).einsum("ij,ij->i", codes.values, codes.values)
        return codes.indices[:, 0].astype(int) // bases.shape[1], kept

    def train_new(self, signals: Array, subsets: list[Array]) -> Array:
        """A new basis for each subset of the signals, by 1ONB."""
        xp, groups = primitives.namespace(signals), [signals[subset] for subset in subsets]
        bases = xp.stack([primitives.principal_axes(group) for group in groups])
        assignment = xp.concatenate([xp.full(len(group), k) for k, group in enumerate(groups)])
        return self.refine(xp.concatenate(groups), bases, assignment)

    def refine(self, signals: Array, bases: Array, assignment: Array) -> Array:
        for _ in range(self.rounds):
            bases = procrustes_round(signals, bases, assignment, self.sparsity)
        return bases


def _part(share: float, signals: Array, at_least: int = 1) -> int:
    return max(at_least, math.floor(share * len(signals)))


@dlbench.hookimpl
def dlbench_learners() -> list[type[dlbench.Learner]]:
    return [Sbo]
