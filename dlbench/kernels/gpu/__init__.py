"""The primitives on CuPy. `dlbench.primitives` documents them."""

from .group_sweep import sweep
from .largest_coefficients import select, select_assigned
from .newton_schulz import polar
from .patch_items import cut, paste
from .products import correlate, decode, usage
from .pursuit import omp
from .rows import energies, replace_atoms, total_energies

__all__ = [
    "correlate",
    "cut",
    "decode",
    "energies",
    "omp",
    "paste",
    "polar",
    "replace_atoms",
    "select",
    "select_assigned",
    "sweep",
    "total_energies",
    "usage",
]
