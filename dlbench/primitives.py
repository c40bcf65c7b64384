"""The fast building blocks of learners, for plugin authors.

Signals and atoms are rows. Each primitive runs on the device that holds its first array, in that
array's precision. Shapes and values are not checked: `dlbench.encode` is the checked way in.
"""

from .kernels.arrays import like, namespace, to_host, unit_rows, unit_rows_or
from .kernels.blas import best_blas
from .kernels.dispatch import (
    correlate,
    cut,
    decode,
    lasso,
    omp,
    omp_composite,
    omp_separable,
    paste,
    polar,
    principal_axes,
    pursuit,
    refit_atoms,
    residual,
    select,
    select_assigned,
    shortlist_omp,
    sweep,
    usage_gram,
)
from .kernels.threads import map_batches, serial_blas

__all__ = [
    "best_blas",
    "correlate",
    "cut",
    "decode",
    "lasso",
    "like",
    "map_batches",
    "namespace",
    "omp",
    "omp_composite",
    "omp_separable",
    "paste",
    "polar",
    "principal_axes",
    "pursuit",
    "refit_atoms",
    "residual",
    "select",
    "select_assigned",
    "serial_blas",
    "shortlist_omp",
    "sweep",
    "to_host",
    "unit_rows",
    "unit_rows_or",
    "usage_gram",
]
