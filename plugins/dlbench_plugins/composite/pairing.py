"""Composite denoisers: a dictionary from clean, external signals beside one from the noisy ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import dlbench
from dlbench import Array, CoderChoice, Context, Count, Dictionary, Learner, steps


@dataclass(frozen=True)
class CompositeDenoiser(Learner):
    """Any learner on clean signals of other images, joined with any learner on the noisy signals.

    The two dictionaries are coded together by OMP. Each half is given those of the sizes below that
    it has a parameter for.
    """

    name = "composite"
    reference = "Irofti, Sparse denoising with learned composite structured dictionaries, 2015"
    uses_external = True
    external_learner: str = "dct"
    """The learner that is trained on the clean signals."""
    internal_learner: str = "ak-svd"
    """The learner that is trained on the noisy signals."""
    sparsity: Count = 8
    """The most atoms that a signal may use while either half is learned."""
    external_atoms: Count = 64
    """The `n_atoms` of the external half."""
    internal_atoms: Count = 64
    """The `n_atoms` of the internal half."""
    external_bases: Count = 16
    """The `n_bases` of the external half, if it is a union of bases."""
    internal_bases: Count = 8
    """The `n_bases` of the internal half, if it is a union of bases."""
    external_params: dict[str, Any] = field(default_factory=dict)
    """Any other parameters of the external half, by name."""
    internal_params: dict[str, Any] = field(default_factory=dict)
    """Any other parameters of the internal half, by name."""
    coder: CoderChoice | None = None
    """The coder that the halves train with, if they take one. By default it is theirs."""
    halves: tuple[Learner, Learner] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        halves = (
            self._half(
                self.external_learner,
                self.external_atoms,
                self.external_bases,
                self.external_params,
            ),
            self._half(
                self.internal_learner,
                self.internal_atoms,
                self.internal_bases,
                self.internal_params,
            ),
        )
        object.__setattr__(self, "halves", halves)

    def _half(self, name: str, n_atoms: int, n_bases: int, params: dict[str, Any]) -> Learner:
        offered: dict[str, Any] = {
            "n_atoms": n_atoms,
            "n_bases": n_bases,
            "sparsity": self.sparsity,
        }
        if self.coder is not None:
            offered["coder"] = self.coder
        if name in ("ak-svd", "pak-svd"):
            offered["start"] = "gaussian"  # as in the paper
        half = dlbench.make_learner(name, offered, **params)
        if half.uses_external:
            raise dlbench.InputError(f"{name} is itself a composite, so it cannot be a half.")
        return half

    def parts(self) -> Sequence[Learner]:
        return self.halves

    def learn(self, signals: Array, context: Context) -> Iterator[Dictionary]:
        external = context.external(self.halves[0])
        half = self.halves[1]
        signals = steps.in_own_precision(half, signals)
        for internal in half.learn(signals, context):
            yield dlbench.Composite(external, internal)
