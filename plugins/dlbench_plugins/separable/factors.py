"""What the learners of separable dictionaries share: their sizes and their start."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import dlbench
from dlbench import Array, Context, Count, Dense, Separable, steps


def checked_shape(context: Context, takes_volumes: bool = False) -> tuple[int, ...]:
    """The sides of a patch. A learner that cannot factor such patches is skipped."""
    shape = context.patch_shape
    if shape is None:
        raise dlbench.NotApplicable("it learns from patches, and these signals have no patch_shape")
    if len(shape) != 2 and not (takes_volumes and len(shape) == 3):
        raise dlbench.NotApplicable(f"it needs patches of two dimensions, and not of {len(shape)}")
    return shape


@dataclass(frozen=True)
class SeparableLearner(dlbench.Learner):
    """The base of learners whose atoms are outer products of a left and a right atom."""

    takes_volumes: ClassVar[bool] = False
    """Whether it also learns three factors, from the patches of a volume."""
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
        shape = checked_shape(context, self.takes_volumes)
        counts = steps.factor_sizes(self.n_atoms, shape)
        if self.n_left and self.n_right:
            counts = (self.n_left, *steps.factor_sizes(self.n_right, shape[1:]))
        sizes = zip(counts, shape, strict=True)
        if self.start == "dct":
            return Separable(*(steps.cosines(count, side, signals) for count, side in sizes))
        return Separable(
            *(Dense.random(signals[:, :side], count, context.rng).atoms for count, side in sizes)
        )
