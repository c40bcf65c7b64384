"""The primitives on Numba. `dlbench.primitives` documents them."""

from .bases import select, select_assigned
from .composite import omp_composite
from .dense import omp
from .orthogonal import polar
from .patches import cut, paste
from .products import correlate, decode, usage_gram
from .separable import omp_separable
from .update import sweep

__all__ = [
    "correlate",
    "cut",
    "decode",
    "omp",
    "omp_composite",
    "omp_separable",
    "paste",
    "polar",
    "select",
    "select_assigned",
    "sweep",
    "usage_gram",
]
