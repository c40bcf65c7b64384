"""The primitives on Numba. `dlbench.primitives` documents them."""

from .cut_and_paste import cut, paste
from .pursuit.composite_omp import omp_composite
from .pursuit.dense_omp import omp
from .pursuit.general_coding import code
from .pursuit.separable_omp import omp_separable
from .pursuit.shortlist_search import shortlist_omp
from .pursuit.top_s import select, select_assigned
from .row_sums import energies, replace_atoms, usage
from .sparse_products import correlate, decode, usage_gram
from .updates.atom_sweep import sweep
from .updates.coordinate_descent import refit_atoms
from .updates.polar_factor import polar

__all__ = [
    "code",
    "correlate",
    "cut",
    "decode",
    "energies",
    "omp",
    "omp_composite",
    "omp_separable",
    "paste",
    "polar",
    "refit_atoms",
    "replace_atoms",
    "select",
    "select_assigned",
    "shortlist_omp",
    "sweep",
    "usage",
    "usage_gram",
]
