"""What the learners of separable dictionaries share: their sizes and their start."""

from dataclasses import dataclass
from typing import Literal

import dlbench
from dlbench import Array, Context, Count, Dense, Separable, steps


@dataclass(frozen=True)
class SeparableLearner(dlbench.Learner):
    """The base of learners whose atoms are outer products of a left and a right atom."""

    n_atoms: Count = 256
    """How many atoms there are in all: the product of `n_left` and `n_right`."""
    n_left: Count | None = None
    """How many atoms run down a patch. By default it is a factor of `n_atoms`."""
    n_right: Count | None = None
    """How many atoms run across a patch. Give both this and `n_left`, or neither."""
    start: Literal["dct", "gaussian"] = "dct"
    """Whether the two factors start as cosines or as Gaussian noise."""

    def __post_init__(self) -> None:
        if (self.n_left is None) != (self.n_right is None):
            raise dlbench.InputError(f"{self.name}: give both n_left and n_right, or neither.")
        if self.n_left and self.n_right:
            object.__setattr__(self, "n_atoms", self.n_left * self.n_right)

    def working_values(self, n_signals: int, n_features: int) -> int:
        longer = (
            max(self.n_left or 0, self.n_right or 0) or steps.factor_sizes(self.n_atoms, (2, 2))[1]
        )
        return self.n_atoms * n_features + 2 * longer**2  # the atoms, and a factor's Gram matrix

    def first_factors(self, signals: Array, context: Context) -> Separable:
        if context.patch_shape is None:
            raise dlbench.NotApplicable(
                "it learns from patches, and these signals have no patch_shape"
            )
        n_left, n_right = steps.factor_sizes(self.n_atoms, context.patch_shape)
        sizes = zip(
            (self.n_left or n_left, self.n_right or n_right), context.patch_shape, strict=True
        )
        if self.start == "dct":
            return Separable(*(steps.cosines(count, side, signals) for count, side in sizes))
        return Separable(
            *(Dense.random(signals[:, :side], count, context.rng).atoms for count, side in sizes)
        )
