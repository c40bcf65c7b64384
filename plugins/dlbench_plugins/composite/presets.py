"""The five composites of Irofti (2015), whose algorithms are cited here by their numbers."""

from dataclasses import dataclass

import dlbench
from dlbench import Learner

from .pairing import CompositeDenoiser


@dataclass(frozen=True)
class SboC1(CompositeDenoiser):
    """Composite: external SBO with internal 1ONB (Algorithm 2)."""

    name = "sbo-c1"
    external_learner: str = "sbo"
    internal_learner: str = "1onb"


@dataclass(frozen=True)
class SboC(CompositeDenoiser):
    """Composite: external SBO with internal SBO (Algorithm 3)."""

    name = "sbo-c"
    external_learner: str = "sbo"
    internal_learner: str = "sbo"


@dataclass(frozen=True)
class AkC(CompositeDenoiser):
    """Composite: external AK-SVD with internal AK-SVD."""

    name = "ak-c"
    external_learner: str = "ak-svd"
    internal_learner: str = "ak-svd"


@dataclass(frozen=True)
class SAk(CompositeDenoiser):
    """Composite: external SBO with internal AK-SVD."""

    name = "s-ak"
    external_learner: str = "sbo"
    internal_learner: str = "ak-svd"


@dataclass(frozen=True)
class AkS(CompositeDenoiser):
    """Composite: external AK-SVD with internal SBO (Algorithm 4)."""

    name = "ak-s"
    external_learner: str = "ak-svd"
    internal_learner: str = "sbo"


@dlbench.hookimpl
def dlbench_learners() -> list[type[Learner]]:
    return [CompositeDenoiser, SboC1, SboC, AkC, SAk, AkS]
