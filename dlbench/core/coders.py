"""The interface of a sparse coder, what can be asked of one, and running one safely."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np

from dlbench.kernels.arrays import Array, like, on_gpu, precision, read_only, unit_rows
from dlbench.kernels.codes import Codes

from .dictionary import Dictionary
from .errors import BadOutput, NotApplicable
from .interfaces import Algorithm, Context, Shape
from .outputs import checked_codes
from .structures import Dense


@dataclass(frozen=True)
class Goal:
    """What is asked of a coder. With several limits, coding stops at the first that it reaches."""

    sparsity: int | None = None
    """The most atoms that a signal may use."""
    tolerance: float | None = None
    """The norm of the residual at which a signal is coded well enough."""
    penalty: float | None = None
    """The weight of the l1 norm, in the objective |y - xD|^2 / 2 + penalty |x|_1."""
    positive: bool = False
    """Whether no coefficient may be negative."""
    mask: Array | None = None
    """Booleans of the signals' shape, true where an entry is known.

    Only those entries count in the residual. The others are finite, and mean nothing.
    """

    @property
    def usual_coder(self) -> str:
        """The name of the coder for this goal, where none is chosen."""
        return "omp" if self.penalty is None else "lasso"

    def asked(self) -> list[str]:
        """The names of the fields that are set."""
        return [
            name for name, value in vars(self).items() if value is not None and value is not False
        ]


class Coder(Algorithm):
    """Finds sparse codes over given atoms.

    A coder that only stops at a number of atoms implements `encode`. One that can do more lists
    that in `goals`, and implements `solve`. Either way `dlbench.encode`, learners and tasks can
    use it by name.
    """

    goals: ClassVar[tuple[str, ...]] = ("sparsity",)
    """The fields of a `Goal` that it honours. A goal that sets any other is refused."""
    trusted: ClassVar[bool] = False
    """Whether learners may call `solve` with no conversions or checks around it.

    It must then draw no random numbers, take atoms of any norm, in both precisions, and return
    `Codes` in the signals' precision, with int32 indices and no atom twice in a row. Scores are
    checked in any case.
    """

    @classmethod
    def methods(cls) -> list[str]:
        """The names of the coding methods that this class implements."""
        return [x for x in ("encode", "solve") if getattr(cls, x) is not getattr(Coder, x)]

    def encode(self, signals: Array, atoms: Array, sparsity: int, context: Context) -> Any:
        """Codes with at most `sparsity` of the atoms, which have unit norm.

        The result is `Codes`, or a dense or SciPy sparse matrix of shape (n_signals, n_atoms).
        """
        return self.solve(signals, atoms, Goal(sparsity), context)

    def solve(self, signals: Array, atoms: Array, goal: Goal, context: Context) -> Any:
        """Codes that meet the goal, in any of the forms that `encode` may return.

        The atoms have unit norm, unless there is a penalty, whose effect depends on their norms.
        """
        assert goal.sparsity is not None
        return self.encode(signals, atoms, goal.sparsity, context)

    def check_goal(self, goal: Goal) -> None:
        """Raise `NotApplicable` unless the coder can meet the goal."""
        for name in goal.asked():
            if name not in self.goals:
                raise NotApplicable(
                    f"the coder {self.name} cannot be given {name}=; it takes "
                    f"{', '.join(self.goals)}"
                )


CoderChoice: TypeAlias = str | Coder | type[Coder]
"""The type of a parameter that takes a coder: its name, its class or an instance."""


def code_with(coder: Coder, signals: Array, atoms: Array, goal: Goal, context: Context) -> Codes:
    """The coder's codes, in the one form that the kernels can rely on."""
    coder.check_goal(goal)
    device = "gpu" if on_gpu(signals) else "cpu"
    if device not in coder.devices:
        raise NotApplicable(f"the coder {coder.name} does not run on the {device.upper()}")
    if coder.trusted:
        return coder.solve(signals, atoms, goal, context)
    if not len(signals):
        return Codes.empty(signals, 1, len(atoms))
    given = signals.astype(coder.dtype_for(precision(signals).name), order="C", copy=False)
    unit, factors = unit_rows(like(atoms, given))
    if goal.penalty is not None:
        unit, factors = like(atoms, given), np.ones_like(factors)
    found = coder.solve(read_only(given), read_only(unit), goal, context)
    try:
        codes = checked_codes(found, (len(signals), len(atoms)), goal.sparsity)
    except BadOutput as error:
        raise BadOutput(f"the coder {coder.name} failed: {error}") from None
    codes = Codes.from_matrix(codes.to_scipy()).moved_like(given)  # which joins repeated atoms
    return Codes(codes.indices, like(codes.values * factors[codes.indices], signals), len(atoms))


_UNUSED_RNG = np.random.default_rng(0)


class Recoded(Dense):
    """The atoms and bias of another dictionary, coded by a chosen coder in place of its own."""

    def __init__(
        self, source: Dictionary, chosen: Coder, patch_shape: Shape | None = None, seed: int = 0
    ) -> None:
        super().__init__(source.atoms, source.decoder_bias)
        self._chosen, self._patch_shape, self._seed = chosen, patch_shape, seed

    def encode(self, signals: Array, sparsity: int | None, tolerance: float | None = None) -> Codes:
        return self.solve(signals, Goal(sparsity, tolerance))

    def solve(self, signals: Array, goal: Goal) -> Codes:
        # Seeding a generator takes as long as coding a few signals, and a trusted coder needs none.
        rng = _UNUSED_RNG if self._chosen.trusted else np.random.default_rng(self._seed)
        context = Context(rng, self._patch_shape)
        return code_with(self._chosen, self.without_bias(signals), self.atoms, goal, context)
